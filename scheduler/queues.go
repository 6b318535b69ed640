package scheduler

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/tutti/tutti/internal/poke"
	"github.com/tutti/tutti/internal/run"
)

// queue is where runs wait for a place. Each leaves a share of the places to those
// before it, so that triggers cannot starve people, nor one flooding sender the rest.
type queue int

const (
	peopleQueue queue = iota
	triggerQueue
	floodQueue
	queues
)

// String is the queue's name in the store.
func (q queue) String() string { return [queues]string{"runs", "triggered", "flood"}[q] }

func queueOf(r *run.Request) queue {
	switch {
	case r.Flood:
		return floodQueue
	case r.By.IsTrigger():
		return triggerQueue
	}
	return peopleQueue
}

// A sender floods once it has used up a burst, and sends faster than this.
const floodBurst, floodPace = 16, 3 * time.Second

// floods counts a request against its sender. A chat cannot flood, since its runs
// take turns. The caller holds mu.
func (s *Scheduler) floods(by run.Caller) bool {
	sender := by.Via // All jobs count as one, since they fall due together.
	switch by.Via {
	case run.ViaWebhook:
		sender = by.ID
	case run.ViaAPI:
		sender += ":" + by.Person
	case run.ViaCron:
	default:
		return false
	}
	if s.senders[sender] == nil {
		s.senders[sender] = rate.NewLimiter(rate.Every(floodPace), floodBurst)
	}
	return !s.senders[sender].Allow()
}

// room is how many more runs of a queue may work at once. The caller holds mu.
func (s *Scheduler) room(q queue) int {
	if s.draining.Load() {
		return 0
	}
	limit := s.Crew().Team.Limits.Concurrency
	return max(limit-int(q)*(limit/16)-s.busy, 0)
}

// waiting is about how many runs wait for a place. The caller holds mu.
func (s *Scheduler) waiting() (n int) {
	for _, count := range s.backlog {
		n += count
	}
	return n
}

func (s *Scheduler) claimLoop() {
	for {
		var retry <-chan time.Time
		for q := range queues {
			if err := s.claim(q); err != nil && s.alive.Err() == nil {
				s.Log.Warn().Err(err).Msg("cannot look for work")
				retry = time.After(time.Second)
			}
		}
		select {
		case <-s.Store.Due(peopleQueue.String()):
		case <-s.Store.Due(triggerQueue.String()):
		case <-s.Store.Due(floodQueue.String()):
		case <-s.freed:
		case <-retry:
		case <-s.alive.Done():
			return
		}
	}
}

func (s *Scheduler) claim(q queue) error {
	s.mu.Lock()
	room := s.room(q)
	s.mu.Unlock()
	if s.Local {
		room = 0
	}
	ids, err := s.Store.Claim(s.alive, q.String(), room)
	for _, id := range ids {
		s.resume(q, id)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A claim that filled its room may have left more behind.
	if s.backlog[q] = max(s.backlog[q]-len(ids), 1); len(ids) < room || s.Local {
		s.backlog[q] = 0
	} else if s.room(q) > 0 {
		poke.Send(s.freed)
	}
	return err
}
