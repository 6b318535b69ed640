package scheduler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
)

var (
	// ErrBusy is wrapped when there is too much work waiting to take more.
	ErrBusy = errors.New("too many requests are waiting")
	// ErrStopping means that the scheduler takes no more work.
	ErrStopping = errors.New("the gateway is stopping")
)

// Submission is a request with what must be stored along with it.
type Submission struct {
	run.Request
	// Keys de-duplicate: if the first has been seen, nothing starts.
	Keys []string
	// Seed holds events carried over from a parent run.
	Seed []run.Event
	// With adds to the batch that accepts the run. Its conflicts are retried.
	With func(tx *store.Tx, id string)
}

// Seen is the record of a de-duplication key.
type Seen struct {
	Run string    `json:"run,omitempty"`
	At  time.Time `json:"at"`
}

// SeenPrefix starts the key of every Seen.
const SeenPrefix = "seen/"

// MarkSeen makes the batch conflict if key has been seen before.
func MarkSeen(tx *store.Tx, key, id string) {
	tx.Replace(store.Record{Key: SeenPrefix + key}, tx.Encode(Seen{Run: id, At: time.Now()}))
}

// Submit stores a request and starts on it. Once it returns nil, the run will
// end even if this process does not. For a repeat it returns the first run's id.
func (s *Scheduler) Submit(ctx context.Context, sub Submission) (id string, repeat bool, err error) {
	s.mu.Lock()
	sub.Flood = s.floods(sub.By)
	s.mu.Unlock()
	for conflicts := 0; ; conflicts++ {
		if id, err = s.accept(ctx, sub, conflicts == 0); err == nil {
			return id, false, nil
		}
		if len(sub.Keys) > 0 {
			var seen Seen
			if r, _ := store.Load(ctx, s.Store, SeenPrefix+sub.Keys[0], &seen); r.Version != 0 {
				return seen.Run, true, nil
			}
		}
		if !errors.Is(err, store.ErrConflict) {
			return "", false, err
		}
		if err := store.Yield(ctx, conflicts); err != nil {
			return "", false, err
		}
	}
}

// accept makes a run's first pass, so that one commit both stores the request
// and sets its first job going.
func (s *Scheduler) accept(ctx context.Context, sub Submission, hopeful bool) (string, error) {
	if err := s.Store.Room(ctx); err != nil {
		return "", err
	}
	d, err := s.admit(queueOf(&sub.Request))
	if err != nil {
		return "", err
	}
	d.state, d.fresh = run.NewState(d.id), true
	p := d.begin()
	p.hopeful = hopeful
	for i, key := range sub.Keys {
		if i == 0 {
			MarkSeen(p.tx, key, d.id)
		} else {
			p.tx.Save(SeenPrefix+key, Seen{Run: d.id, At: p.now})
		}
	}
	if sub.With != nil {
		sub.With(p.tx, d.id)
	}
	p.emit(run.Event{Type: run.Accepted, Request: &sub.Request})
	for _, e := range sub.Seed {
		p.emit(e)
	}
	p.advance()
	if err := p.commit(); err != nil {
		d.stale.Store(false)
		s.retire(d)
		return "", err
	}
	d.fresh = false
	if p.busy || !s.retire(d) {
		go d.carryOn(p)
	}
	return d.id, nil
}

// admit gives a new run its driver. With no room, the driver only stores it.
func (s *Scheduler) admit(q queue) (*driver, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining.Load() {
		return nil, ErrStopping
	}
	deferred := !s.Local && s.room(q) == 0
	if limit := s.Crew().Team.Limits.Backlog; deferred && s.backlog[q] >= limit {
		return nil, fmt.Errorf("%w (the limit is %d)", ErrBusy, limit)
	}
	d := s.register(q, run.NewID(time.Now()))
	if d.deferred = deferred; deferred {
		s.backlog[q]++
	} else {
		s.busy++
	}
	return d, nil
}

// Room returns why no work would be taken now, if so.
func (s *Scheduler) Room(ctx context.Context) error {
	if s.draining.Load() {
		return ErrStopping
	}
	return s.Store.Room(ctx)
}
