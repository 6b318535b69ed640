package scheduler

import (
	"context"
	"sync/atomic"

	"github.com/tutti/tutti/internal/stack"
)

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

// now runs work in line if it is instant, and as a job otherwise.
func now[T any](p *pass, f frame, key string, instant bool, work func(context.Context) T) (T, bool) {
	if instant && !p.running(key) {
		return work(p.d.alive), true
	}
	return await(p, f, key, func() func(context.Context) T { return work })
}

// stopped reports whether a frame is stopped and has no job under key to wait for.
func (p *pass) stopped(f frame, key string) bool { return f.stop != nil && !p.running(key) }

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
