package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/classifier"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

const (
	lockNode = "~lock"
	// NamedLock comes before the name of a tool's or pipeline's lock.
	NamedLock = "named "
)

func (p *pass) controls() *control.Board {
	if p.board == nil {
		p.board = control.Read(p.tx)
	}
	return p.board
}

// pipeline runs a plan under its lock, if it has one.
func (p *pass) pipeline(f frame, pl *plan.Plan, vars map[string]any) (r *run.Result) {
	if pl.Lock == "" {
		return p.graph(f, pl, vars)
	}
	name, err := plan.Fill(pl.Lock, pl.Inputs.Scope(vars))
	if err != nil {
		return failed("its lock: %s", err)
	}
	path := f.in(lockNode).path
	if pl.Supersede && !f.cleanup {
		p.supersede(path, lockName(name), pl.Name)
	}
	r, ok := p.hold(f, path, name)
	if ok {
		f.locks, f.guard = append(slices.Clip(f.locks), lockName(name)), cmp.Or(f.guard, "/"+f.path)
		r = p.graph(f, pl, vars)
	}
	if r != nil {
		p.unlock(path)
	}
	return r
}

// lockName is the same however a name is spelt.
func lockName(name string) string {
	return NamedLock + strings.ToLower(strings.TrimSpace(strings.TrimPrefix(name, NamedLock)))
}

// hold reports whether the node at path has the named lock, and queues it if not.
func (p *pass) hold(f frame, path, name string) (_ *run.Result, ok bool) {
	n := p.state.Node(path)
	if name == "" || n.Holds || slices.Contains(f.locks, lockName(name)) {
		return nil, true
	}
	if f = p.unlessObsolete(f); f.stop != nil {
		return f.stop, false
	}
	name = lockName(name)
	l := p.lock(name)
	if limit := p.crew.Team.Limits.Queue; p.d.fresh && len(l.queue) > limit {
		p.tx.Fail(fmt.Errorf("%w for the lock %s (the limit is %d)", ErrBusy, plain(name), limit))
	}
	if p.acquire(path, name) {
		p.block(path, "")
		return nil, true
	}
	// Two runs that each hold what the other wants would otherwise wait for ever.
	if !p.now.Before(n.Began.Add(patience)) {
		return &run.Result{Status: run.Failed, Error: "the lock " + plain(name) + " was not free within a day", Refused: true}, false
	}
	p.wakeAt(n.Began.Add(patience))
	p.block(path, fmt.Sprintf("Waiting for the lock %s, which %s holds in the run %s.", plain(name), l.queue[0].Who, l.queue[0].Run))
	return nil, false
}

func plain(lock string) string { return strings.TrimPrefix(lock, NamedLock) }

func (p *pass) unlock(path string) {
	p.block(path, "")
	p.release(path)
}

// supersede tells the older runs of a pipeline that a newer one has come for their
// lock, and gives this run up if it has been told so before it has changed anything.
func (p *pass) supersede(path, name, pipeline string) {
	l := p.lock(name)
	i := p.place(l, path)
	if i < 0 && p.state.Node(path).Began.IsZero() && p.state.Cancel == "" {
		isNews := p.state.Request.Parent == "" // A retry or a fork is of older work, and takes its turn.
		for j := range l.queue {
			if older := &l.queue[j]; isNews && older.Pipeline == pipeline && older.Newer == "" && older.Run != p.d.id {
				older.Newer = p.d.id
				p.tx.Task(store.Wake, older.Queue, older.Run, p.now)
			}
		}
		p.acquire(path, name)
		l.queue[len(l.queue)-1].Pipeline = pipeline
		return
	}
	changed := func(n *run.Node) bool {
		ofAgent := withinCall.MatchString(n.Path)
		return n.Launch.Grant != "" || !n.Call.Harmless && !n.Call.Idempotent && !ofAgent
	}
	if i >= 0 && l.queue[i].Newer != "" && p.state.Obsolete == "" && !slices.ContainsFunc(p.state.Starts, changed) {
		p.emit(run.Event{Type: run.Obsoleted, Text: "superseded by the newer run " + l.queue[i].Newer})
	}
}

// permitted reports whether no lock that a person has set, and no freeze, stands in
// a call's way. Neither holds up a clean-up.
func (p *pass) permitted(f frame, n *run.Node, c call) (_ *run.Result, ok bool) {
	if n.Call.Harmless || f.cleanup || n.Call.Policy == nil && n.Call.Lock == "" && f.guard == "" || c.tool == classifier.ScheduleTool {
		return nil, true
	}
	names := []string{c.tool}
	for _, lock := range append(slices.Clip(f.locks), lockName(n.Call.Lock)) {
		if plain(lock) != "" {
			names = append(names, plain(lock))
		}
	}
	covers := func(globs ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return team.Matches(globs, name) })
	}
	f, board := p.unlessObsolete(f), p.controls()
	for _, glob := range slices.Sorted(maps.Keys(board.Locks)) {
		if covers(glob) {
			return p.heldUp(f, f.in("~locked").path, glob+" is locked "+board.Locks[glob].String()), false
		}
	}
	p.block(f.in("~locked").path, "")
	var freezes []freeze
	if h := board.Freeze; h != nil {
		freezes = append(freezes, freeze{why: "Frozen " + h.String(), since: h.Since})
	}
	for i := range p.crew.Team.Freezes {
		window := &p.crew.Team.Freezes[i]
		if until, open := window.At(p.now); open && (len(window.Only) == 0 || covers(window.Only...)) {
			freezes = append(freezes, freeze{why: "Frozen until " + until.Format("Mon 2 Jan 15:04 MST") + ": " + window.Reason, until: until})
		}
	}
	return p.override(f, n, freezes)
}

type freeze struct {
	why          string
	since, until time.Time
}

// override reports whether each freeze has been overridden: for this call, or for
// the whole of a locked pipeline, whose steps the file has fixed.
func (p *pass) override(f frame, n *run.Node, freezes []freeze) (_ *run.Result, ok bool) {
	if f.guard != "" {
		f.path = f.guard[1:]
	}
	var current []string
	for _, frozen := range freezes {
		here := f.in("~override-" + run.Hash([]any{frozen.why, frozen.since})[:8])
		current = append(current, here.path)
		d := p.wait(here, func() run.Wait {
			return run.Wait{Kind: run.Override, Text: frozen.why, Calls: []run.Call{*n.Call}, Policy: p.crew.Gate.Overriders(n.Call)}
		})
		if d == nil {
			control.WakeOnChange(p.tx, p.d.queue.String(), p.d.id)
			p.wakeAt(frozen.until)
			return nil, false
		}
		if d.Choice != run.Approve {
			return refusal(here, d, "overriding the freeze"), false
		}
	}
	for _, open := range slices.Clone(p.state.Open) {
		if strings.HasPrefix(open.Path, f.in("~override-").path) && !slices.Contains(current, open.Path) && slices.ContainsFunc(open.Wait.Calls, func(c run.Call) bool { return c.Intent() == n.Call.Intent() }) {
			p.decide(open, run.Withdrawn, "the freeze is over")
		}
	}
	return nil, true
}

// unpaused reports whether side effects may start at all.
func (p *pass) unpaused(f frame, n *run.Node) (_ *run.Result, ok bool) {
	path := f.in("~paused").path
	if n.Call.Harmless || p.controls().Pause == nil {
		p.block(path, "")
		return nil, true
	}
	return p.heldUp(p.unlessObsolete(f), path, n.Call.Tool+" waits for /resume. Tutti is paused "+p.controls().Pause.String()), false
}

// heldUp leaves a node waiting until someone changes the controls.
func (p *pass) heldUp(f frame, path, why string) *run.Result {
	if f.stop == nil {
		control.WakeOnChange(p.tx, p.d.queue.String(), p.d.id)
		p.block(path, why)
	}
	return f.stop
}
