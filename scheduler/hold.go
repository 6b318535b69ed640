package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/team/plan"
)

const (
	lockNode = "~lock"
	// NamedLock comes before the name of a tool's or pipeline's lock.
	NamedLock = "named "
)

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
