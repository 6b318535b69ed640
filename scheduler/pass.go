package scheduler

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/stack"
	"github.com/tutti/tutti/internal/store"
)

// pass walks a run's plan once. Its methods read as if work were done in line,
// but each returns nil when it must wait, and finds its place again on a later
// pass from the events that it has emitted.
type pass struct {
	*journal
	d     *driver
	locks map[string]*lock
	board *control.Board
	// starts are the jobs to start once the events are safe.
	starts map[string]*job
	// next is when the run must be looked at again, and putOff says that it had
	// work which it was not allowed to start.
	next   time.Time
	putOff bool
	// busy says, after the commit, that jobs are in flight.
	busy bool
}

// job is work that takes time. Its outcome lives in memory until a pass has
// turned it into events and they are committed.
type job struct {
	work   func(ctx context.Context) any
	cancel context.CancelFunc
	// effect marks a side effect, which only a cancel may interrupt. late records
	// its outcome even when the run has passed to another process.
	effect bool
	late   func(p *pass, value any)
	pid    atomic.Int64

	done  atomic.Bool
	value any // an error if it panicked; nil if it was interrupted by a stop
	// ready is done as it was when this pass began.
	ready bool
	// wanted keeps its outcome for one more pass.
	wanted bool
}

func (d *driver) begin() *pass {
	for key, j := range d.jobs {
		if j.ready = j.done.Load(); j.ready && j.value == nil {
			delete(d.jobs, key)
		}
	}
	return &pass{journal: newJournal(store.Begin(d.alive, d.Store), d.state, d.Crew()), d: d}
}

// mayStart reports whether new jobs may start. If not, the run stays due.
func (p *pass) mayStart() bool {
	p.putOff = p.putOff || p.d.deferred || p.d.draining.Load()
	return !p.putOff
}

// running reports whether this process has a job under key, ended or not.
func (p *pass) running(key string) bool { return p.d.jobs[key] != nil || p.starts[key] != nil }

func (p *pass) start(key string, j *job) {
	if p.starts == nil {
		p.starts = map[string]*job{}
	}
	p.starts[key] = j
}

// await returns the outcome of the job under key, and starts that job if there is
// none. prepare runs at once and may read the state; the work that it returns
// may not. A stopped frame interrupts the job.
func await[T any](p *pass, f frame, key string, prepare func() func(context.Context) T) (_ T, ok bool) {
	var none T
	j := p.d.jobs[key]
	switch {
	case j != nil && j.ready:
		value, ok := j.value.(T)
		if !ok {
			p.fault(j.value.(error))
		}
		return value, ok
	case j != nil && f.stop != nil:
		j.cancel()
	case !p.running(key) && p.mayStart():
		work := prepare()
		p.start(key, &job{work: func(ctx context.Context) any { return work(ctx) }})
	}
	return none, false
}

// stopped reports whether a frame is stopped and has no job under key to wait for.
func (p *pass) stopped(f frame, key string) bool { return f.stop != nil && !p.running(key) }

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

func (d *driver) launch(key string, j *job) {
	if d.jobs == nil {
		d.jobs = map[string]*job{}
	}
	d.jobs[key] = j
	parent := d.thinking
	if j.effect {
		parent = context.Background()
	}
	ctx, cancel := context.WithCancel(parent)
	j.cancel = cancel
	go func() {
		stack.Grow()
		defer func() {
			if value := recover(); value != nil {
				j.value = d.recovered(value)
			}
			cancel()
			j.done.Store(true)
			d.wake()
		}()
		if value := j.work(ctx); parent.Err() == nil {
			j.value = value
		}
	}()
}
