package redis

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-redsync/redsync/v4"
	redsyncpool "github.com/go-redsync/redsync/v4/redis/goredis/v9"
	goredis "github.com/redis/go-redis/v9"
)

// Role is work that one process does for all, under a redsync lock. A process that
// was paused may overlap with its successor for a moment, so the work must bear that.
type Role struct {
	Name string
	// Stubborn keeps the work going while Redis is out of reach. Otherwise it stops
	// before another process can take over.
	Stubborn bool
	// Standby, if set, is called each time that another process is found to have the role.
	Standby func()
}

func roleKey(name string) string { return prefix + "role:" + name }

// lock is a role's lock, as a holder takes it.
func (s *Store) lock(role, holder string) *redsync.Mutex {
	return redsync.New(redsyncpool.NewPool(s.client)).NewMutex(roleKey(role),
		redsync.WithExpiry(s.lease), redsync.WithTimeoutFactor(1.0/3),
		redsync.WithValue(holder), redsync.WithGenValueFunc(func() (string, error) { return holder, nil }),
		// After an outage of Redis, the owner carries on unless another came first.
		redsync.WithSetNXOnExtend())
}

// Play runs work whenever this process has the role, and ends work's context when
// it loses it. It returns when ctx ends, or work does by itself.
func (s *Store) Play(ctx context.Context, r Role, work func(context.Context)) {
	lock := s.lock(r.Name, s.holder)
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, _ = lock.UnlockContext(ctx) // If this fails, it expires.
	}()
	for ctx.Err() == nil {
		switch filled, err := s.Filled(ctx, r.Name); {
		case filled && r.Standby != nil:
			r.Standby()
		case !filled && err == nil && lock.TryLockContext(ctx) == nil:
			if finished := s.hold(ctx, r, lock, work); finished {
				return
			}
		}
		select {
		case <-s.hub.Due(roleKey(r.Name)): // A holder has gone.
		case <-time.After(s.lease / beatsPerLease):
		case <-ctx.Done():
		}
	}
}

// Filled reports whether another process has a role. The lock of one that is known
// to have gone is not left to expire.
func (s *Store) Filled(ctx context.Context, role string) (bool, error) {
	owner, err := s.client.Get(ctx, roleKey(role)).Result()
	if errors.Is(err, goredis.Nil) || owner == s.holder {
		return false, nil
	}
	if err == nil {
		err = s.client.ZScore(ctx, prefix+"holders", owner).Err()
	}
	if errors.Is(err, goredis.Nil) {
		_, _ = s.lock(role, owner).UnlockContext(ctx) // If this fails, it expires.
		return false, nil
	}
	return err == nil, explain(err)
}

func (s *Store) hold(ctx context.Context, r Role, lock *redsync.Mutex, work func(context.Context)) (finished bool) {
	ctx, lose := context.WithCancel(ctx)
	beat := s.lease / beatsPerLease
	safeFor := func() time.Duration { return time.Until(lock.Until()) - beat }
	doubt := time.AfterFunc(safeFor(), func() {
		if !r.Stubborn {
			lose()
		}
	})
	defer doubt.Stop()
	var extending sync.WaitGroup
	defer extending.Wait()
	defer lose()
	extending.Go(func() {
		for tick := time.Tick(beat); ; {
			select {
			case <-tick:
			case <-ctx.Done():
				return
			}
			attempt, cancel := context.WithTimeout(ctx, s.lease/3)
			extended, err := lock.ExtendContext(attempt)
			cancel()
			if extended {
				doubt.Reset(safeFor())
			} else if errors.As(err, new(*redsync.ErrTaken)) {
				lose()
			}
		}
	})
	work(ctx)
	return ctx.Err() == nil
}
