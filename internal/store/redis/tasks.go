package redis

import (
	"context"
	"strconv"
	"sync"
	"time"
)

const beatsPerLease = 6

// claimCount numbers a queue's Claims. One that failed is asked for again under the
// same number, or tasks leased in a lost reply would be held and never worked on.
type claimCount struct {
	sync.Mutex
	answered int
	failed   bool
}

// Claim implements [store.Store].
func (s *Store) Claim(ctx context.Context, queue string, limit int) ([]string, error) {
	stored, _ := s.claims.LoadOrStore(queue, &claimCount{})
	c := stored.(*claimCount)
	c.Lock()
	defer c.Unlock()
	reply, err := s.call(ctx, "claim", queue, max(limit, 0), c.answered+1, c.failed).StringSlice()
	if c.failed = err != nil; c.failed {
		s.hub.DueAt(queue, time.Now().Add(s.lease/beatsPerLease))
		return nil, explain(err)
	}
	c.answered++
	s.dueAt(queue, reply[0])
	return reply[1:], nil
}

// dueAt takes a time in Unix microseconds, or "" for never.
func (s *Store) dueAt(queue, at string) {
	if micros, err := strconv.ParseFloat(at, 64); err == nil {
		s.hub.DueAt(queue, time.UnixMicro(int64(micros)))
	}
}

func (s *Store) beat(ctx context.Context) error {
	if err := s.checkRoom(ctx); err != nil {
		return err
	}
	return s.call(ctx, "beat").Err()
}

// review makes due every task that Redis says this Store holds. After a lost reply
// or a failover, that may include some that nobody here is working on.
func (s *Store) review(ctx context.Context, doubts int64) error {
	args := []any{doubts}
	for _, queue := range s.hub.Queues() {
		args = append(args, queue)
	}
	return s.call(ctx, "review", args...).Err()
}

func (s *Store) keepAlive(ctx context.Context) {
	ticker := time.NewTicker(s.lease / beatsPerLease)
	defer ticker.Stop()
	away, reviewed := false, int64(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// One dead connection must not use up the whole lease.
		attempt, cancel := context.WithTimeout(ctx, s.lease/3)
		err := s.beat(attempt)
		if err == nil {
			_ = s.news.Ping(attempt) // listen misses the answer.
		}
		if doubts := s.doubts.Load(); err == nil && doubts != reviewed {
			if err = s.review(attempt, doubts); err == nil {
				reviewed = doubts
			}
		}
		cancel()
		if away && err == nil {
			s.hub.Everything()
		}
		away = err != nil
	}
}
