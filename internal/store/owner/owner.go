// Package owner gives a piece of work to one process at a time, with the store's
// task leases. A process that was paused may overlap with its successor for a
// moment, so the work must bear that.
package owner

import (
	"context"
	"errors"
	"time"

	"github.com/tutti/tutti/internal/store"
)

const (
	task       = "owner"
	checkEvery = time.Second
	// doubtLimit is short of the time in which a silent holder's lease lapses.
	doubtLimit = 4 * time.Second
)

// Role is work that one process does for all.
type Role struct {
	Store store.Store
	Name  string
	// Stubborn keeps the work going while the store is out of reach. Otherwise it
	// stops before another process can take over.
	Stubborn bool
	// Standby, if set, is called each time that another process is found to have the role.
	Standby func()
}

func (r Role) queue() string { return "role/" + r.Name }

// Play runs work whenever this process has the role, and ends work's context when
// it loses it. It returns when ctx ends, or work does by itself.
func (r Role) Play(ctx context.Context, work func(context.Context)) {
	defer r.resign()
	for ctx.Err() == nil {
		if lease, err := r.take(ctx, false); lease.Taken {
			if finished := r.hold(ctx, lease, work); finished {
				return
			}
		} else if err == nil && r.Standby != nil {
			r.Standby()
		}
		select {
		case <-r.Store.Due(r.queue()):
		case <-time.After(checkEvery):
		case <-ctx.Done():
		}
	}
}

// Filled reports whether another process has the role. This one must not Play it.
func (r Role) Filled(ctx context.Context) (bool, error) {
	lease, err := r.take(ctx, true)
	return err == nil && !lease.Taken, err
}

func (r Role) take(ctx context.Context, giveBack bool) (*store.Task, error) {
	var b store.Batch
	lease := b.Task(store.Take, r.queue(), task, time.Time{})
	if giveBack {
		b.Task(store.Release, r.queue(), task, time.Time{})
	}
	// This claims nothing, but lets the store forget the holders that have gone.
	if _, err := r.Store.Claim(ctx, r.queue(), 0); err != nil {
		return lease, err
	}
	return lease, r.Store.Commit(ctx, &b)
}

func (r Role) hold(ctx context.Context, lease *store.Task, work func(context.Context)) (finished bool) {
	ctx, lose := context.WithCancel(ctx)
	defer lose()
	doubt := time.AfterFunc(doubtLimit, func() {
		if !r.Stubborn {
			lose()
		}
	})
	defer doubt.Stop()
	go func() {
		for tick := time.Tick(checkEvery); ; {
			select {
			case <-tick:
			case <-ctx.Done():
				return
			}
			if err := r.Store.Commit(ctx, &store.Batch{Leases: []*store.Task{lease}}); err == nil {
				doubt.Reset(doubtLimit)
			} else if errors.Is(err, store.ErrConflict) {
				lose()
			}
		}
	}()
	work(ctx)
	return ctx.Err() == nil
}

// resign keeps trying, as a process that is draining may live on for a long time.
func (r Role) resign() {
	var b store.Batch
	b.Task(store.Release, r.queue(), task, time.Now())
	if err := r.Store.Commit(context.Background(), &b); err != nil && !errors.Is(err, store.ErrClosed) {
		time.AfterFunc(checkEvery, r.resign)
	}
}
