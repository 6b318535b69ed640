package scheduler

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/scheduler/gate"
	"github.com/tutti/tutti/team/plan"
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
	// lock is the path of the node that holds the tool's lock.
	lock string
	// urgent marks a page, which nothing holds up.
	urgent bool
}

// call takes a tool call through the gate, and then gives up its lock.
func (p *pass) call(f frame, c call) *run.Result {
	c.lock = f.in(lockNode).path
	r := p.rounds(f, c)
	if r != nil {
		p.unlock(c.lock)
	}
	return r
}

// rounds each have at most one approval and at most one start. Whatever needs
// another start needs another round.
func (p *pass) rounds(f frame, c call) *run.Result {
	for c.round = 1; c.round <= maxRounds; c.round++ {
		here := f.nth("start", c.round)
		n := p.state.Node(here.path)
		if n.Void == "" {
			if r := p.round(here, n, c); n.Void == "" {
				if r != nil {
					p.withdraw(here, r.Error)
				}
				return r
			}
			p.withdraw(here, n.Void)
		}
		c.again, c.grant, c.step = n.Void, nil, ""
		if outcome := p.state.Node(here.in(outcomeNode).path); outcome.Decision != nil {
			c.grant = outcome
			f = f.timedFrom(p.state.Node(f.nth("start", c.round+1).path))
		} else if n.Launch != nil && n.Launch.Grant != "" {
			c.grant = p.state.Node(n.Launch.Grant) // An idempotent call runs again unasked.
		}
	}
	return failed("%s was given up after %d tries: %s", c.tool, maxRounds, c.again)
}

// withdraw closes whatever still waits at or below a frame.
func (p *pass) withdraw(f frame, why string) {
	for _, n := range slices.Clone(p.state.Open) {
		switch {
		case !strings.HasPrefix(n.Path+"/", f.path+"/"):
		case n.Wait != nil:
			p.decide(n, run.Withdrawn, why)
		default:
			p.block(n.Path, "")
		}
	}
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
	var current *gate.Checked
	var r *run.Result
	if n.Call == nil {
		if current, r = p.propose(f, c); current == nil {
			return r, false
		}
	}
	if !n.Call.Harmless && n.Began.Before(p.controls().Restored) {
		p.void(n, restored)
		return nil, false
	}
	if r, ok := p.permitted(f, n, c); !ok {
		return r, false
	}
	grant, r := p.approval(f, n, c)
	if grant == nil {
		return r, false
	}
	if r, ok := p.unpaused(f, n); !ok {
		return r, false
	}
	if current == nil {
		if current, r = p.check(f, c); current == nil {
			return r, false
		}
	}
	switch why := n.Call.Differs(&current.Call); {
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
		p.launch(f, n, current.Tool, grant.Path)
	}
	return nil, n.Launch != nil
}

const restored = "the store was restored from a backup, so this may already have run"

// propose journals the call that is to be approved. Its lock comes first, so that
// people judge a preview of what they would really get.
func (p *pass) propose(f frame, c call) (*gate.Checked, *run.Result) {
	if lock := p.state.Node(c.lock); lock.Lock != "" && !lock.Holds {
		if r, ok := p.hold(f, c.lock, lock.Lock); !ok {
			return nil, r
		}
	}
	current, r := p.check(f, c)
	if current == nil {
		return nil, r
	}
	if c.agent != "" && p.state.Refused[current.Intent()] {
		return nil, &run.Result{Status: run.Failed, Error: "this call has already been refused", Refused: true}
	}
	if held := p.state.Node(c.lock).Lock; held != "" && held != lockName(current.Lock) {
		p.unlock(c.lock) // A reload has changed the tool's lock.
	}
	if r, ok := p.hold(f, c.lock, current.Lock); !ok {
		return nil, r
	}
	proposed := current.Call
	proposed.Step, proposed.Harmless = c.step, proposed.Harmless || c.urgent
	if proposed.Policy == nil && !proposed.Harmless && p.state.Root.Began.Before(p.controls().Restored) {
		proposed.Policy = &plan.Policy{Quorum: 1}
	}
	p.emit(run.Event{Type: run.Proposed, Path: f.path, Call: &proposed})
	return current, nil
}

func (p *pass) void(n *run.Node, why string) {
	p.emit(run.Event{Type: run.Voided, Path: n.Path, Text: why})
}

// check returns the call if the gate lets it through, or else the result so far.
func (p *pass) check(f frame, c call) (*gate.Checked, *run.Result) {
	key := f.path + "/check"
	if p.stopped(f, key) {
		return nil, f.stop
	}
	args, err := c.args()
	if err != nil {
		return nil, failed("%s", err)
	}
	type checked struct {
		call *gate.Checked
		err  error
	}
	g, request := p.crew.Gate, gate.Request{By: p.state.Request.By, Agent: c.agent, Tool: c.tool, Args: args}
	got, ok := now(p, f, key, g.Instant(c.agent, c.tool), func(ctx context.Context) (c checked) {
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
	here := p.unlessLate(p.unlessObsolete(f.in(approvalNode)))
	own := p.state.Node(here.path)
	if own.Wait == nil && p.granted(f, n.Call, c) {
		return c.grant, nil
	}
	d := p.wait(here, func() run.Wait {
		w := run.Wait{Kind: run.Approval, Agent: c.agent, Reason: c.reason, Calls: []run.Call{*n.Call}, Policy: *n.Call.Policy}
		if c.again != "" {
			w.Text = "Asking again, since " + c.again + "."
		} else if p.state.Root.Began.Before(p.controls().Restored) {
			w.Text = "Asking, since " + restored + "."
		}
		return w
	})
	if d == nil {
		return nil, nil
	}
	if d.Choice != run.Approve {
		return nil, refusal(here, d, "the call to "+c.tool)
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
	if g.Began.Before(p.controls().Restored) || c.step != "" && (slices.Contains(g.Used, c.step) || !p.crew.Gate.Meets(g.Wait, *proposed.Policy)) {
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
