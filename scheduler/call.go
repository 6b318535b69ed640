package scheduler

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/scheduler/gate"
)

// maxRounds bounds how often one call is put up anew.
const maxRounds = 10

// call is the wish of an agent or a step to use a tool.
type call struct {
	agent, reason string
	tool          string
	args          func() (map[string]any, error)
	// grant is an earlier wait whose yes may serve. If step is set, it is an
	// approval that covers that step.
	grant *run.Node
	step  string
	// again says why the last round did not settle it.
	again string
	round int
}

// call takes a tool call through the gate. Each round has at most one approval
// and at most one start; whatever needs another start needs another round.
func (p *pass) call(f frame, c call) *run.Result {
	for c.round = 1; c.round <= maxRounds; c.round++ {
		here := f.nth("start", c.round)
		n := p.state.Node(here.path)
		if n.Void == "" {
			if r := p.round(here, n, c); n.Void == "" {
				return r
			}
		}
		c.again, c.grant, c.step = n.Void, nil, ""
		if outcome := p.state.Node(here.in(outcomeNode).path); outcome.Decision != nil {
			c.grant = outcome
		} else if n.Launch != nil && n.Launch.Grant != "" {
			c.grant = p.state.Node(n.Launch.Grant) // An idempotent call runs again unasked.
		}
	}
	return failed("%s was given up after %d tries: %s", c.tool, maxRounds, c.again)
}

func (p *pass) round(f frame, n *run.Node, c call) *run.Result {
	if n.Launch == nil {
		if r, launched := p.clear(f, n, c); !launched {
			return r
		}
	}
	if !p.collect(n) {
		return nil
	}
	if n.Result.Status == run.Unknown {
		return p.unknown(f, n, c)
	}
	if asked := p.state.Node(f.in(outcomeNode).path); asked.Wait != nil && asked.Decision == nil {
		p.decide(asked, run.Withdrawn, "its outcome has come in after all")
	}
	return n.Result
}

// clear gets a call checked and approved, and launches it.
func (p *pass) clear(f frame, n *run.Node, c call) (_ *run.Result, launched bool) {
	// current is the call as the gate sees it in this very pass.
	var current *run.Call
	if n.Call == nil {
		var r *run.Result
		if current, r = p.check(f, c); current == nil {
			return r, false
		}
		if c.agent != "" && p.state.Refused[current.Intent()] {
			return &run.Result{Status: run.Failed, Error: "this call has already been refused", Refused: true}, false
		}
		current.Step = c.step
		p.emit(run.Event{Type: run.Proposed, Path: f.path, Call: current})
	}
	grant, r := p.approval(f, n, c)
	if grant == nil {
		return r, false
	}
	if current == nil {
		if current, r = p.check(f, c); current == nil {
			return r, false
		}
	}
	switch why := n.Call.Differs(current); {
	case f.stop != nil:
		return f.stop, false
	case n.Call.Intent() != current.Intent() && p.crew.Mask.Text(run.JSON(current.Args)) != run.JSON(current.Args):
		return failed("an argument of %s holds a secret; give it to the tool under secrets instead", c.tool), false
	case why != "":
		p.void(n, why)
	case n.Call.Policy != nil && p.lapsed(f, grant, c):
		p.void(n, "its approval was not used in time")
	case f.late(p.now) != nil:
		return f.late(p.now), false
	case p.mayStart():
		p.launch(f, n, grant.Path)
	}
	return nil, n.Launch != nil
}

func (p *pass) void(n *run.Node, why string) {
	p.emit(run.Event{Type: run.Voided, Path: n.Path, Text: why})
}

// check returns the call if the gate lets it through, or else the result so far.
func (p *pass) check(f frame, c call) (*run.Call, *run.Result) {
	key := f.path + "/check"
	if p.stopped(f, key) {
		return nil, f.stop
	}
	args, err := c.args()
	if err != nil {
		return nil, failed("%s", err)
	}
	type checked struct {
		call *run.Call
		err  error
	}
	g, request := p.crew.Gate, gate.Request{By: p.state.Request.By, Agent: c.agent, Tool: c.tool, Args: args}
	got, ok := now(p, f, key, g.Instant(c.tool), func(ctx context.Context) (c checked) {
		c.call, c.err = g.Check(ctx, request)
		return c
	})
	if ok && got.err != nil {
		return nil, cmp.Or(f.stop, failed("%s", got.err))
	}
	return got.call, nil
}

// approval returns the wait whose yes lets the call start, or the run's own node
// if it needs none. Otherwise it returns the result so far.
func (p *pass) approval(f frame, n *run.Node, c call) (*run.Node, *run.Result) {
	if n.Call.Policy == nil {
		return p.state.Root, nil
	}
	here := f.in(approvalNode)
	own := p.state.Node(here.path)
	if own.Wait == nil && p.granted(f, n.Call, c) {
		return c.grant, nil
	}
	d := p.wait(here, func() run.Wait {
		w := run.Wait{Kind: run.Approval, Agent: c.agent, Reason: c.reason, Calls: []run.Call{*n.Call}, Policy: *n.Call.Policy}
		if c.again != "" {
			w.Text = "Asking again, since " + c.again + "."
		}
		return w
	})
	if d == nil {
		return nil, nil
	}
	if d.Choice != run.Approve {
		return nil, refusal(f, d, "the call to "+c.tool)
	}
	return own, nil
}

// granted reports whether an earlier yes was given for exactly this call, and is
// still good.
func (p *pass) granted(f frame, proposed *run.Call, c call) bool {
	g := c.grant
	if g == nil || g.Decision == nil || g.Decision.Choice != run.Approve && g.Decision.Choice != run.Retry || p.lapsed(f, g, c) {
		return false
	}
	if c.step != "" && (slices.Contains(g.Used, c.step) || !p.crew.Gate.Meets(g.Wait, *proposed.Policy)) {
		return false
	}
	return slices.ContainsFunc(g.Wait.Calls, func(approved run.Call) bool {
		if f.cleanup { // The failure that it undoes has changed what these say.
			approved.Preview, approved.Recheck = proposed.Preview, proposed.Recheck
		}
		return (c.step == "" || approved.Step == c.step) && approved.Differs(proposed) == ""
	})
}

// minGrant is the least time that an approval stays good for.
const minGrant = 5 * time.Minute

// lapsed reports whether a yes has lain unused for as long as it was waited for.
// One that covers a clean-up step lasts as long as the run.
func (p *pass) lapsed(f frame, grant *run.Node, c call) bool {
	if f.cleanup && c.step != "" && grant == c.grant {
		return false
	}
	return p.now.After(grant.LastUsed.Add(max(grant.Wait.Expires.Sub(grant.Began), minGrant)))
}
