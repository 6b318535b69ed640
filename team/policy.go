package team

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/team/plan"
)

const defaultApprovalTimeout = 30 * time.Minute

var pageNames = []string{"title", "id", "run", "requester"}

// checkPolicy fills in a policy's defaults and refuses one that can never be met.
func (l *loader) checkPolicy(p *plan.Policy, at place, ofTool bool) {
	p.Quorum, p.Timeout.Duration = max(p.Quorum, 1), cmp.Or(p.Timeout.Duration, defaultApprovalTimeout)
	for i, chat := range p.To {
		if p.To[i] = strings.ToLower(chat); p.To[i] != plan.ToApprovers {
			p.To[i] = l.notify(at.key("to").item(i), chat)
		}
	}
	if p.Remind.Duration >= p.Timeout.Duration {
		l.fault(at.key("remind"), "must be shorter than the timeout, %s", p.Timeout)
	}
	if p.Escalate != nil {
		l.checkEscalation(p, at.key("escalate"))
	}
	if p.From == nil {
		p.From = slices.DeleteFunc(slices.Clone(approverRoles), func(role string) bool {
			_, declared := l.team.Roles[role]
			return !l.unchecked && !declared && l.team.holders[role] == nil
		})
		if len(p.From) == 0 && !l.unread["people"] {
			cure := "give a person roles: [approver], or name who may, as in from: [operator]"
			if ofTool {
				cure = "give a person roles: [approver], or write approval: {from: [operator]} to approve at the terminal, or approval: none"
			}
			l.fault(at, "nobody could approve this; %s", cure)
			return
		}
	}
	if l.checkWho(p.From, at.key("from"), Requester, Operator) {
		l.checkEnough(*p, at, "from")
	}
}

func (l *loader) checkEscalation(p *plan.Policy, at place) {
	e := p.Escalate
	if e.After.Duration >= p.Timeout.Duration {
		l.fault(at.key("after"), "must be shorter than the timeout, %s", p.Timeout)
	}
	if len(e.To) == 0 && e.Notify == "" && e.Tool == "" {
		l.fault(at, "needs to, notify or tool")
	}
	l.checkWho(e.To, at.key("to"))
	e.Notify = l.notify(at.key("notify"), e.Notify)
	if e.Tool == "" || !known(l, at.key("tool"), "tool", e.Tool, l.team.Tools) {
		return
	}
	pager := l.team.Tools[e.Tool]
	if !pager.Approval.None || pager.Lock != "" || pager.Roles != nil {
		l.fault(at.key("tool"), "a tool that pages must have approval: none, and no lock or roles")
	}
	l.checkArguments(e.Args, pager.Params, at.key("args"))
	for _, ref := range plan.Placeholders(e.Args) {
		if !slices.Contains(pageNames, ref[0]) {
			l.fault(at.key("args"), "%s", notAmong("name", ref[0], pageNames))
		}
	}
}

// checkAnswerable checks that one of the named people has a way to answer.
func (l *loader) checkAnswerable(names []string, at place, key string) {
	if l.checkWho(names, at.key(key), Requester, Operator) {
		l.checkEnough(plan.Policy{From: names, Quorum: 1}, at, key)
	}
}

func (l *loader) checkEnough(p plan.Policy, at place, key string) {
	t, names := l.team, p.Escalated().From
	if slices.ContainsFunc(names, t.isOpen) {
		return
	}
	able := count(slices.Contains(names, Requester) && !p.FourEyes, slices.Contains(names, Operator))
	members, rotas := t.Members(names), 0
	var unable []string
	for _, name := range names {
		if rota := t.Roles[name].Rota; rota != nil {
			unable = append(unable, slices.DeleteFunc(slices.Clone(rota.People), l.canAnswer)...)
			rotas += count(slices.ContainsFunc(rota.People, func(name string) bool { return l.canAnswer(name) && !slices.Contains(members, name) }))
		}
	}
	for _, name := range members {
		if l.canAnswer(name) {
			able++
		} else {
			unable = append(unable, name)
		}
	}
	switch able += rotas; {
	case able == p.Quorum && p.FourEyes && able >= len(t.People) && !t.hasOtherRequesters():
		l.fault(at, "can never be met: with four_eyes it needs %d besides whoever asks, and only its approvers can ask", p.Quorum)
	case able >= p.Quorum:
	case unable != nil:
		l.fault(at, "can never be met: it needs %d, and there is no chat id or token for %s", p.Quorum, listed(unable))
	default:
		l.fault(at, "can never be met: it needs %d, and %s names %d", p.Quorum, key, able)
	}
}

// hasOtherRequesters reports whether anyone can ask who is not under people.
func (t *Team) hasOtherRequesters() bool {
	open := func(name string) bool { return name == Everyone || t.isOpen(name) }
	return len(t.Cron) > 0 || len(t.Webhooks) > 0 && len(t.People) > 1 ||
		slices.ContainsFunc(t.Channels.Names(), func(channel string) bool { return slices.ContainsFunc(t.Channels.Allow(channel), open) })
}

func (l *loader) canAnswer(name string) bool {
	p, at := l.team.People[name], place("people").key(name)
	unread := func(key string) bool { return l.unread[at] || l.unread[at.key(key)] }
	return p.Telegram+p.Slack+p.Discord != "" || p.Token != "" || slices.ContainsFunc([]string{"telegram", "slack", "discord", "token"}, unread)
}

// isOpen reports whether a platform or a command says who has a role, so that its size is unknown.
func (t *Team) isOpen(name string) bool {
	role := t.Roles[name]
	return role.Slack+role.Discord != "" || len(role.Run) > 0
}

// changesHands reports whether who has a role can change while the file does not.
func (t *Team) changesHands(name string) bool { return t.isOpen(name) || t.Roles[name].Rota != nil }

// AsStrict reports whether whatever meets policy also meets required.
func (t *Team) AsStrict(policy, required plan.Policy) bool {
	within := func(names, wanted []string) bool {
		allowed := t.Members(wanted)
		outsider := func(name string) bool { return !slices.Contains(allowed, name) }
		return !slices.ContainsFunc(names, func(name string) bool {
			changes := slices.Contains(reserved, name) || t.changesHands(name)
			return !slices.Contains(wanted, name) && (changes || slices.ContainsFunc(t.Members([]string{name}), outsider))
		})
	}
	later := required.From
	if e := required.Escalate; e != nil && policy.Escalate != nil && policy.Escalate.After.Duration >= e.After.Duration {
		later = required.Escalated().From
	}
	return policy.Quorum >= required.Quorum && (policy.FourEyes || !required.FourEyes) &&
		within(policy.From, required.From) && within(policy.Escalated().From, later)
}

// Policies lists the approval policies of every tool, agent and step.
func (t *Team) Policies() (policies []plan.Policy) {
	for _, tool := range t.Tools {
		policies = append(policies, tool.Approval.Policy)
	}
	for _, server := range t.MCP {
		policies = append(policies, server.Approval.Policy)
	}
	for _, agent := range t.agents {
		policies = append(policies, agent.Approval.Policy)
		if remote := t.Models[agent.Model].Approval; remote != nil {
			policies = append(policies, remote.Policy)
		}
	}
	for _, p := range slices.AppendSeq(slices.Collect(maps.Values(t.plans)), maps.Values(t.jobPlans)) {
		for _, step := range p.Steps {
			if step.Approval != nil {
				policies = append(policies, step.Approval.Policy)
			}
		}
	}
	return policies
}

// Approvers lists the people and roles that any policy asks.
func (t *Team) Approvers() (names []string) {
	for _, p := range t.Policies() {
		names = append(names, p.Escalated().From...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
