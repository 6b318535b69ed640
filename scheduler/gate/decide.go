package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/people"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

// Refusal says, in words for the person, why their answer does not count.
type Refusal struct {
	Reason string
	// Forbidden means that they have no right to answer.
	Forbidden bool
}

func (r *Refusal) Error() string { return r.Reason }

// Judge checks an answer to an open wait. It returns the decision that the
// answer brings about, or nil if the wait stays open.
func (g *Gate) Judge(ctx context.Context, s *run.State, n *run.Node, a run.Answer, now time.Time) (*run.Decision, error) {
	w, policy := n.Wait, g.Asks(s, n)
	switch {
	case !now.Before(w.Expires):
		return nil, &Refusal{Reason: "That has expired."}
	case s.Cancel != "":
		return nil, &Refusal{Reason: "That run has been cancelled."}
	case !g.MayAnswer(ctx, s.Request.By, policy, a.By):
		return nil, &Refusal{Reason: "Only " + Describe(policy, s.Request.By) + " can answer this.", Forbidden: true}
	case !slices.Contains(w.Options(), a.Choice):
		return nil, &Refusal{Reason: fmt.Sprintf("That is no answer to this. It takes: %s.", strings.ReplaceAll(strings.Trim(fmt.Sprint(w.Options()), "[]"), " ", " or "))}
	}
	decision := &run.Decision{Choice: a.Choice, By: []run.Caller{a.By}, Text: a.Text}
	switch a.Choice {
	case run.Deny, run.Abort:
		return decision, nil
	case run.Toggle:
		_, err := pick(w, a.Text)
		return nil, err
	case run.Reply:
		var err error
		decision.Text, err = reply(n, a.Text)
		return decision, err
	}
	if policy.FourEyes && g.people.Same(a.By, s.Request.By) {
		return nil, &Refusal{Reason: "You asked for this, so someone else must approve it.", Forbidden: true}
	}
	// An earlier yes counts only while its giver still has the right to it.
	earlier := slices.DeleteFunc(n.Chose(a.Choice), func(c run.Caller) bool {
		return !g.MayAnswer(ctx, s.Request.By, policy, c) || policy.FourEyes && g.people.Same(c, s.Request.By)
	})
	if slices.ContainsFunc(earlier, func(c run.Caller) bool { return g.people.Same(c, a.By) }) {
		return nil, &Refusal{Reason: "You have already answered. It needs someone else too."}
	}
	if decision.By = append(earlier, a.By); len(decision.By) < policy.Quorum {
		return nil, nil
	}
	return decision, nil
}

// reply checks a reply against a question's choices. Several come as a JSON list.
func reply(n *run.Node, text string) (string, error) {
	w := n.Wait
	if text = strings.TrimSpace(text); text == "" && !w.Multiple {
		return "", &Refusal{Reason: "The answer is empty."}
	}
	if len(w.Choices) == 0 {
		return text, nil
	}
	one, err := pick(w, text)
	if !w.Multiple {
		return one, err
	}
	picked := n.Picked()
	if err == nil {
		picked = []string{one}
	} else if text != "" {
		picked = nil
		for word := range strings.SplitSeq(text, ",") {
			if one, err = pick(w, word); err != nil {
				return "", err
			}
			if !slices.Contains(picked, one) {
				picked = append(picked, one)
			}
		}
	}
	if len(picked) == 0 {
		return "", &Refusal{Reason: "Pick at least one first."}
	}
	return run.JSON(picked), nil
}

func pick(w *run.Wait, text string) (string, error) {
	for _, choice := range w.Choices {
		if strings.EqualFold(choice, strings.TrimSpace(text)) {
			return choice, nil
		}
	}
	return "", &Refusal{Reason: "Choose from: " + strings.Join(w.Choices, ", ") + "."}
}

// Asks is a wait's Policy as it applies now, to this run.
func (g *Gate) Asks(s *run.State, n *run.Node) plan.Policy {
	policy := g.Policy(n.Wait)
	if n.Escalated {
		policy = policy.Escalated()
	}
	policy.Quorum = Quorum(policy, s.Request.By)
	return policy
}

// Quorum is how many must say yes. Under four eyes, a requester who is not known
// could be any one of them.
func Quorum(policy plan.Policy, by run.Caller) int {
	if policy.FourEyes && (by.Via == run.ViaWebhook && by.Person == "" || by.Person == team.Operator) {
		return max(policy.Quorum, 2)
	}
	return max(policy.Quorum, 1)
}

// Policy is who may answer a wait today. The file may have changed since it opened.
func (g *Gate) Policy(w *run.Wait) plan.Policy {
	switch {
	case w.Kind == run.Budget && g.team.HasBudget():
		return g.team.Budgets.Policy
	case w.Kind == run.Override && g.team.Admin.Override != nil:
		return *g.team.Admin.Override
	case w.Kind == run.Override:
	case w.Step != "":
		if p := cmp.Or(first(g.team.Plan(w.Pipeline)), g.team.JobPlan(w.Pipeline)); p != nil {
			if i := slices.IndexFunc(p.Steps, func(s plan.Step) bool { return s.ID == w.Step && s.Approval != nil }); i >= 0 {
				return p.Steps[i].Approval.Policy
			}
		}
	case len(w.Calls) == 1 && w.Calls[0].Policy != nil:
		if rules, ok := g.tools.rules(w.Agent, w.Calls[0].Tool); ok && rules.Policy != nil {
			return *rules.Policy
		}
	}
	return w.Policy
}

func first[T any](value T, _ bool) T { return value }

// Overriders is whose yes lets a call through a freeze: those whom the file names,
// or else the admins, or else the call's own approvers.
func (g *Gate) Overriders(c *run.Call) plan.Policy {
	policy := *cmp.Or(g.team.Admin.Override, c.Policy, &plan.Policy{})
	if g.team.Admin.Override == nil && g.team.HasAdmins() {
		policy = plan.Policy{From: []string{people.Admin}, Timeout: policy.Timeout, To: policy.To}
	}
	return policy
}

// MayAnswer reports whether c is one of the people that a policy asks.
func (g *Gate) MayAnswer(ctx context.Context, requester run.Caller, policy plan.Policy, c run.Caller) bool {
	if c.IsTrigger() {
		return false
	}
	if slices.Contains(policy.From, team.Requester) && g.people.Same(c, requester) && g.people.Current(ctx, c) {
		return true
	}
	return g.people.Is(ctx, c, policy.From...)
}

// Stewards answer for a run when no policy names anyone: whoever asked, the
// local terminal and the admins. A trigger in a team without admins has everyone.
func (g *Gate) Stewards(requester run.Caller) []string {
	from := []string{team.Requester, team.Operator}
	if g.team.HasAdmins() {
		return append(from, people.Admin)
	}
	if requester.IsTrigger() {
		from = append(from, slices.Sorted(maps.Keys(g.team.People))...)
	}
	return from
}

// Describe says in words whom a policy asks.
func Describe(policy plan.Policy, requester run.Caller) string {
	var names []string
	for _, name := range policy.From {
		switch {
		case name == team.Operator && len(policy.From) > 1: // It goes without saying in a chat.
		case name == team.Operator:
			names = append(names, "someone at the terminal")
		case name != team.Requester:
			names = append(names, name)
		case !requester.IsTrigger():
			names = append(names, requester.String())
		case requester.Person != "":
			names = append(names, requester.Person)
		}
	}
	return strings.Join(slices.Compact(names), " or ")
}

// Meets reports whether an approval step's card asked for all that a tool's policy does.
// Answers are judged by the step's policy of today, so that must too.
func (g *Gate) Meets(card *run.Wait, required plan.Policy) bool {
	return g.team.AsStrict(card.Policy, required) && g.team.AsStrict(g.Policy(card), required)
}
