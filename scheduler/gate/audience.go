package gate

import (
	"slices"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

// Audience lists the chats for a wait's card: the run's own, those that the
// policy names, and the private chats of approvers who could see none of these.
func (g *Gate) Audience(req *run.Request, policy plan.Policy, approvers []string) []string {
	var chats, shared []string
	for _, chat := range append([]string{req.Chat}, policy.To...) {
		if chat == "" || chat == plan.ToApprovers || slices.Contains(chats, chat) {
			continue
		}
		if chats = append(chats, chat); chat != req.Chat || !req.Private {
			shared = append(shared, channels.ParseAddress(chat).Channel)
		}
	}
	always := slices.Contains(policy.To, plan.ToApprovers)
	if !always && g.selfService(req, policy, approvers) {
		return chats
	}
	for _, name := range approvers {
		person := g.team.People[name]
		sees := slices.ContainsFunc(shared, func(channel string) bool { return person.ID(channel) != "" })
		if sees && !always || (req.Private || policy.FourEyes) && name == req.By.Person {
			continue
		}
		for _, channel := range g.team.Channels.Names() {
			if chat := channel + ":@" + person.ID(channel); person.ID(channel) != "" && !slices.Contains(chats, chat) {
				chats = append(chats, chat)
			}
		}
	}
	return chats
}

// selfService reports whether the person who asked can settle it alone, so that
// nobody else need be disturbed.
func (g *Gate) selfService(req *run.Request, policy plan.Policy, approvers []string) bool {
	if req.By.IsTrigger() || policy.Quorum > 1 || policy.FourEyes {
		return false
	}
	return slices.Contains(policy.From, team.Requester) || slices.Contains(approvers, req.By.Person) ||
		req.By.Person == team.Operator && slices.Contains(policy.From, team.Operator)
}
