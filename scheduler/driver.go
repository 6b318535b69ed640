package scheduler

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/internal/conversation"
	"github.com/tutti/tutti/internal/poke"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/stack"
	"github.com/tutti/tutti/internal/store"
)

const (
	// A run shows its progress after showAfter, at most every showEvery, and at
	// least every showAgain.
	showAfter = time.Second
	showEvery = 250 * time.Millisecond
	showAgain = 5 * time.Second
	// storePause is the time between tries while the store is failing.
	storePause = 500 * time.Millisecond
)

// driver owns a run's state while the run has work in flight. A run that only
// waits has no driver.
type driver struct {
	*Scheduler
	id    string
	queue queue
	since time.Time
	poke  chan struct{}
	// stale says that someone else may have written to the journal.
	stale atomic.Bool

	held     bool // this process has the run's lease
	fresh    bool // the run is not stored yet
	deferred bool // there was no room for it to work
	jobs     map[string]*job

	// These are derived from the journal, and dropped when a commit fails.
	state  *run.State
	graphs map[string]*graph
	fans   map[string]*fan
	window *conversation.Window

	shownAt     time.Time
	shownLength int
}

func (d *driver) wake() { poke.Send(d.poke) }

func (d *driver) drive() { d.carryOn(nil) }

// carryOn makes passes, after the last one if there was one, until the run has
// ended or only waits.
func (d *driver) carryOn(last *pass) {
	stack.Grow()
	for conflicts := 0; ; {
		if last != nil && last.busy {
			d.sleep(earliest(last.next, d.show()))
		}
		p, err := d.step()
		last = p
		switch {
		case d.alive.Err() != nil, errors.Is(err, run.ErrNotFound):
		case errors.Is(err, store.ErrConflict):
			conflicts++
			_ = store.Yield(d.alive, conflicts) // The next step notices an abort.
			continue
		case err != nil && (len(d.jobs) > 0 || !d.draining.Load()):
			d.Log.Error().Err(err).Str("run", d.id).Msg("cannot carry on with the run; trying again")
			d.sleep(time.Now().Add(storePause))
			continue
		case p != nil && p.busy:
			conflicts = 0
			continue
		case p != nil && d.state.Root.Result == nil:
			d.Observer.Progress(d.state, time.Since(d.since) < showAfter)
		}
		if d.retire(d) {
			return
		}
	}
}

func (d *driver) sleep(until time.Time) {
	var timeout <-chan time.Time
	if !until.IsZero() {
		timer := time.NewTimer(time.Until(until))
		defer timer.Stop()
		timeout = timer.C
	}
	select {
	case <-d.poke:
	case <-timeout:
	case <-d.alive.Done():
	}
}

// show reports progress if it is time to, and returns when to look again.
func (d *driver) show() time.Time {
	if d.state == nil {
		return time.Time{}
	}
	due := d.shownAt.Add(showAgain)
	if d.shownAt.IsZero() {
		due = d.since.Add(showAfter)
	} else if d.shownLength != d.state.Length {
		due = d.shownAt.Add(showEvery)
	}
	if time.Now().Before(due) {
		return due
	}
	d.Observer.Progress(d.state, false)
	d.shownAt, d.shownLength = time.Now(), d.state.Length
	return d.shownAt.Add(showAgain)
}

// step makes and commits one pass.
func (d *driver) step() (_ *pass, err error) {
	defer func() {
		if err != nil {
			d.state, d.graphs, d.fans, d.window, d.held = nil, nil, nil, nil, false
		}
	}()
	if err := d.refresh(); err != nil {
		return nil, err
	}
	p := d.begin()
	if d.held {
		p.advance()
	} else {
		p.handOver()
	}
	if err := p.commit(); err != nil {
		return nil, err
	}
	return p, nil
}

// refresh takes the lease if it can, and catches up with the journal.
func (d *driver) refresh() error {
	stale := d.stale.Swap(false)
	if !d.held {
		var b store.Batch
		task := b.Task(store.Take, d.queue.String(), d.id, time.Time{})
		if err := d.Store.Commit(d.alive, &b); err != nil {
			return err
		}
		d.held, stale = task.Taken, true
	}
	var err error
	if d.state == nil {
		d.state, err = run.Load(d.alive, d.Store, d.id)
	} else if stale {
		_, err = d.state.CatchUp(d.alive, d.Store)
	}
	if errors.Is(err, run.ErrNotFound) {
		var b store.Batch
		b.Task(store.Release, d.queue.String(), d.id, time.Time{})
		err = errors.Join(err, d.Store.Commit(d.alive, &b))
	}
	return err
}

// recovered turns a panic into an error, so that one run's fault stops no other.
func (d *driver) recovered(value any) error {
	d.Log.Error().Str("run", d.id).Bytes("stack", debug.Stack()).Msgf("panic: %v", value)
	return fmt.Errorf("a fault in Tutti: %v", value)
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
