package scheduler

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/team/plan"
)

const (
	maxReminders = 10
	// pageTimeout is short, since the run goes on only once the page has ended.
	pageTimeout = 20 * time.Second
)

// approvers are the people that a policy names now, as far as could be found out.
type approvers struct {
	people []string
	err    error
}

func (p *pass) approvers(f frame, policy plan.Policy) (approvers, bool) {
	directory := p.crew.People
	n := p.state.Node(f.path)
	key := fmt.Sprint(f.path, "/~who", n.Wait != nil, n.Reminders)
	return now(p, f, key, !directory.RunsCommand(policy.From), func(ctx context.Context) (a approvers) {
		a.people, a.err = directory.Members(ctx, policy.From)
		return a
	})
}

// nudge sends a wait's reminders and its escalation when they are due. Each is a
// new card, so that a phone rings.
func (p *pass) nudge(f frame, n *run.Node) {
	policy := n.Wait.Policy
	for {
		var due time.Time
		kind := run.Reminder
		if policy.Remind.Duration > 0 && n.Reminders < maxReminders {
			due = n.Reminded.Add(policy.Remind.Duration)
		}
		if e := policy.Escalate; e != nil && !n.Escalated {
			if at := n.Began.Add(e.After.Duration); !at.After(p.now) || earliest(due, at).Equal(at) {
				due, kind = at, run.Escalation
			}
		}
		if due.IsZero() || due.After(p.now) {
			p.wakeAt(due)
			return
		}
		asked := policy
		if n.Escalated || kind == run.Escalation {
			asked = policy.Escalated()
			asked.To = append(slices.Clip(asked.To), policy.Escalate.Notify)
			asked.Quorum = 2 // Whoever asked has not settled it alone, so the others hear of it.
		}
		found, ok := p.approvers(f, asked)
		if !ok {
			return
		}
		cards := &run.Wait{People: found.people, Chats: p.crew.Gate.Audience(&p.state.Request, asked, found.people)}
		p.emit(run.Event{Type: run.Nudged, Path: f.path, Text: kind, Wait: cards})
	}
}

// page runs an escalation's tool, if it has one. Its failure changes nothing.
func (p *pass) page(f frame, n *run.Node) *run.Result {
	e := n.Wait.Policy.Escalate
	if e.Tool == "" {
		return completed("")
	}
	f = frame{path: f.in("page").path, stop: f.stop}
	return p.node(f, as(run.KindCall, e.Tool), func(own *run.Node) *run.Result {
		names := map[string]any{"title": n.Wait.Title(), "id": n.Wait.ID, "run": p.d.id, "requester": p.state.Request.By.String()}
		args := func() (map[string]any, error) { return plan.FillValues(e.Args, plan.Params(nil).Scope(names)) }
		return p.call(f.bounded(bound{node: own, timeout: pageTimeout}), call{tool: e.Tool, args: args, urgent: true})
	})
}
