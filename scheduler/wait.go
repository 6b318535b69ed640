package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/scheduler/gate"
	"github.com/tutti/tutti/team/plan"
)

const (
	approvalNode = "approval"
	// patience is how long a wait lasts when nothing says otherwise.
	patience = 24 * time.Hour
)

// wait asks people, and returns their decision once there is one. Silence ends
// in Expired, and a stopped frame in Withdrawn.
func (p *pass) wait(f frame, open func() run.Wait) *run.Decision {
	n := p.state.Node(f.path)
	switch {
	case n.Decision != nil:
	case f.stop != nil && n.Wait == nil:
		return &run.Decision{Choice: run.Withdrawn}
	case f.stop != nil:
		p.decide(n, run.Withdrawn, f.stop.Error)
	case n.Wait == nil:
		p.ask(f, open())
	case !p.now.Before(n.Wait.Expires):
		p.decide(n, run.Expired, "")
	}
	if n.Wait != nil && n.Decision == nil {
		p.wakeAt(n.Wait.Expires)
		p.nudge(f, n)
	}
	if n.Escalated && p.page(f, n) == nil {
		return nil
	}
	return n.Decision
}

func (p *pass) ask(f frame, w run.Wait) {
	req := &p.state.Request
	if len(w.Policy.From) == 0 {
		w.Policy.From = p.crew.Gate.Stewards(req.By)
	}
	found, ok := p.approvers(f, w.Policy)
	if !ok {
		return
	}
	if e := w.Policy.Escalate; e != nil && found.err != nil {
		sooner := *e // Nobody could be asked, so there is no point in waiting for them.
		sooner.After, w.Policy.Escalate = plan.Duration{}, &sooner
	}
	w.People, w.Chats = found.people, p.crew.Gate.Audience(req, w.Policy, found.people)
	w.ID, w.Expires = run.NewCode(), p.now.Add(cmp.Or(w.Policy.Timeout.Duration, patience))
	p.emit(run.Event{Type: run.Asked, Path: f.path, Wait: &w})
}

// unlessObsolete stops a frame that is about to wait, if nobody wants its work any more.
func (p *pass) unlessObsolete(f frame) frame {
	if p.state.Obsolete != "" && f.stop == nil && !f.cleanup {
		f.stop = &run.Result{Status: run.Failed, Error: p.state.Obsolete, Refused: true}
	}
	return f
}

// unlessLate stops a frame that has yet to ask, if its time is up.
func (p *pass) unlessLate(f frame) frame {
	if f.stop == nil && p.state.Node(f.path).Wait == nil {
		f.stop = f.late(p.now)
	}
	return f
}

func (p *pass) decide(n *run.Node, choice run.Choice, why string) {
	p.emit(run.Event{Type: run.Decided, Path: n.Path, Decision: &run.Decision{Choice: choice, Text: why}})
}

// block marks a node as waiting for something other than an answer, or with an
// empty reason as free again.
func (p *pass) block(path, reason string) {
	if n := p.state.Node(path); reason == "" && n.Blocked != "" {
		p.emit(run.Event{Type: run.Freed, Path: path})
	} else if reason != n.Blocked {
		p.emit(run.Event{Type: run.Blocked, Path: path, Text: reason})
	}
}

// refusal is the result of work that a decision did not allow.
func refusal(f frame, d *run.Decision, what string) *run.Result {
	r := &run.Result{Status: run.Failed, Refused: true}
	switch d.Choice {
	case run.Withdrawn:
		return cmp.Or(f.stop, &run.Result{Status: run.Cancelled, Error: d.Text})
	case run.Expired:
		r.Error = fmt.Sprintf("%s expired without an answer, which means no", what)
	default:
		r.Error = fmt.Sprintf("%s was denied by %s", what, d.Names())
		if d.Text != "" {
			r.Error += ", who said: " + d.Text
		}
	}
	return r
}

func (p *pass) question(f frame, open func() run.Wait) *run.Result {
	f = p.unlessLate(f)
	d := p.wait(f, func() run.Wait {
		w := open()
		w.Kind = run.Question
		return w
	})
	switch {
	case d == nil:
		return nil
	case d.Choice == run.Expired:
		return &run.Result{Status: run.Failed, Error: "nobody answered the question in time", Refused: true}
	case d.Choice != run.Reply:
		return refusal(f, d, "the question")
	}
	return completed(d.Text)
}

func (p *pass) questionStep(f frame, t task) *run.Result {
	q := t.Question
	text, err := t.fill(q.Text)
	if err != nil {
		return failed("its question: %s", err)
	}
	return p.question(f.in("question"), func() run.Wait {
		return run.Wait{Text: text, Choices: q.Choices, Multiple: q.Multiple, Policy: plan.Policy{From: q.From, Timeout: cmp.Or(t.Timeout, q.Timeout)}}
	})
}

func (p *pass) approvalStep(f frame, t task) *run.Result {
	f = p.unlessLate(p.unlessObsolete(f.in(approvalNode)))
	w := run.Wait{Kind: run.Approval, Policy: t.Approval.Policy, Pipeline: t.graph.plan.Name, Step: t.ID}
	w.Policy.Timeout = cmp.Or(t.Timeout, w.Policy.Timeout)
	if p.state.Node(f.path).Wait == nil && !p.stopped(f, f.path) {
		var err error
		if w.Text, err = t.fill(t.Approval.Text); err != nil {
			return failed("its text: %s", err)
		}
		var steps []string
		for _, id := range t.Approval.Covers {
			if p.state.Node(t.sibling(t.graph.byID[id]).path).Reused {
				w.Text += "\n\nThe step " + id + " was done in the run " + p.state.Request.Parent + ", and will not run again."
			} else {
				steps = append(steps, id)
			}
		}
		got, ok := p.covered(f, t, steps)
		if !ok {
			return nil
		}
		if w.Calls = got.calls; got.err != nil {
			return cmp.Or(f.stop, failed("%s", got.err))
		}
	}
	d := p.wait(f, func() run.Wait { return w })
	if d == nil {
		if j := p.d.jobs[f.path]; j != nil && p.state.Node(f.path).Wait == nil {
			j.wanted = true // The covered calls keep until the approvers have been looked up.
		}
		return nil
	}
	if d.Choice != run.Approve {
		return refusal(f, d, "the approval")
	}
	return completed("Approved by " + d.Names() + ".")
}

type covered struct {
	calls []run.Call
	err   error
}

// covered puts the later calls that an approval names through the gate, so that
// the card shows them as they will run.
func (p *pass) covered(f frame, t task, steps []string) (covered, bool) {
	g, instant := p.crew.Gate, true
	var requests []gate.Request
	for _, id := range steps {
		later := task{graph: t.graph, vertex: t.graph.byID[id]}
		args, err := later.fillValues(later.Args)
		if err != nil {
			return covered{err: fmt.Errorf("the arguments of %s: %w", id, err)}, true
		}
		requests = append(requests, gate.Request{By: p.state.Request.By, Tool: later.Tool, Args: args})
		instant = instant && g.Instant("", later.Tool)
	}
	return now(p, f, f.path, instant, func(ctx context.Context) (c covered) {
		for i, request := range requests {
			call, err := g.Check(ctx, request)
			if err != nil {
				return covered{err: err}
			}
			call.Step = steps[i]
			c.calls = append(c.calls, call.Call)
		}
		return c
	})
}

// pastWithdrawn returns the place to ask anew if the wait at f has been withdrawn.
func (p *pass) pastWithdrawn(f frame) frame {
	for withdrawn(p.state.Node(f.path)) {
		f.path += "+"
	}
	return f
}

func withdrawn(n *run.Node) bool { return n.Decision != nil && n.Decision.Choice == run.Withdrawn }
