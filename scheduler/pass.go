package scheduler

import (
	"time"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
)

// pass walks a run's plan once. Its methods read as if work were done in line,
// but each returns nil when it must wait, and finds its place again on a later
// pass from the events that it has emitted.
type pass struct {
	*journal
	d     *driver
	locks map[string]*lock
	// hopeful takes every lock to be free, without a look. If one is not, the commit conflicts.
	hopeful bool
	board   *control.Board
	// starts are the jobs to start once the events are safe.
	starts map[string]*job
	// next is when the run must be looked at again, and putOff says that it had
	// work which it was not allowed to start.
	next   time.Time
	putOff bool
	// busy says, after the commit, that jobs are in flight.
	busy bool
}

func (d *driver) begin() *pass {
	for key, j := range d.jobs {
		if j.ready = j.done.Load(); j.ready && j.value == nil {
			delete(d.jobs, key)
		}
	}
	return &pass{journal: newJournal(store.Begin(d.alive, d.Store), d.state, d.Crew()), d: d}
}

// fault winds the run down after a panic, so that the person is told.
func (p *pass) fault(err error) {
	if p.state.Cancel == "" {
		p.emit(run.Event{Type: run.Cancelling, Text: err.Error()})
	}
	p.wakeAt(p.now)
}

func (p *pass) wakeAt(t time.Time) { p.next = earliest(p.next, t) }

// handOver is the pass of a driver whose run another process holds. It gives up
// all its jobs but side effects, whose outcomes nobody else can know.
func (p *pass) handOver() {
	for key, j := range p.d.jobs {
		if j.late == nil {
			j.cancel()
			delete(p.d.jobs, key)
		} else if j.ready {
			j.late(p, j.value)
		}
	}
}

func (p *pass) commit() error {
	d := p.d
	p.busy = len(p.starts) > 0
	for _, j := range d.jobs {
		p.busy = p.busy || !j.ready
	}
	p.saveLocks()
	keep := p.busy || d.Local && p.state.Root.Result == nil
	if len(p.events) > 0 || !p.busy {
		p.flush(d.Observer)
	}
	if p.putOff && !p.busy {
		p.next = p.now
	}
	switch {
	case !d.held && !d.fresh:
		if len(p.events) > 0 {
			p.tx.Task(store.Wake, d.queue.String(), d.id, p.now)
		}
	case !keep:
		p.tx.Task(store.Release, d.queue.String(), d.id, p.next)
	default:
		if d.fresh {
			p.tx.Task(store.Take, d.queue.String(), d.id, time.Time{})
		}
		if !p.busy && !p.next.IsZero() {
			p.tx.Task(store.Wake, d.queue.String(), d.id, p.next)
		}
	}
	if err := p.tx.Commit(); err != nil {
		return err
	}
	d.held = keep && (d.held || d.fresh)
	for key, j := range d.jobs {
		if j.ready && !j.wanted {
			delete(d.jobs, key)
		}
		j.wanted = false
	}
	for key, j := range p.starts {
		d.launch(key, j)
	}
	return nil
}
