// Package notify keeps the channels behind a store's Due and Watch methods.
package notify

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/poke"
)

// longestSleep bounds how late a timer can be after the clock jumps or the
// machine wakes from sleep.
const longestSleep = time.Minute

// Hub is ready to use as it is. None of its methods blocks.
type Hub struct {
	mu       sync.Mutex
	queues   map[string]*queue
	watchers map[string]map[chan struct{}]struct{}
}

type queue struct {
	due   chan struct{}
	timer *time.Timer
	at    time.Time // when timer fires; zero if it is not set
}

// Due returns the queue's channel. It starts out ready, since tasks may be
// waiting from before.
func (h *Hub) Due(name string) <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	q := h.queues[name]
	if q == nil {
		if h.queues == nil {
			h.queues = map[string]*queue{}
		}
		q = &queue{due: make(chan struct{}, 1)}
		h.queues[name] = q
		poke.Send(q.due)
	}
	return q.due
}

// DueAt fires the queue's channel at a time. Only the earliest time is kept, so
// each Claim must pass on the next one.
func (h *Hub) DueAt(name string, at time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	q := h.queues[name]
	if q == nil {
		return
	}
	wait := min(time.Until(at), longestSleep)
	if wait <= 0 {
		poke.Send(q.due)
		return
	}
	at = time.Now().Add(wait)
	if !q.at.IsZero() && !at.Before(q.at) {
		return
	}
	q.at = at
	if q.timer != nil {
		q.timer.Reset(wait)
		return
	}
	q.timer = time.AfterFunc(wait, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		q.at = time.Time{}
		poke.Send(q.due)
	})
}

// Watch returns a channel that fires on Appended.
func (h *Hub) Watch(stream string) (changed <-chan struct{}, stop func()) {
	c := make(chan struct{}, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers == nil {
		h.watchers = map[string]map[chan struct{}]struct{}{}
	}
	if h.watchers[stream] == nil {
		h.watchers[stream] = map[chan struct{}]struct{}{}
	}
	h.watchers[stream][c] = struct{}{}
	return c, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.watchers[stream], c)
		if len(h.watchers[stream]) == 0 {
			delete(h.watchers, stream)
		}
	}
}

// Appended fires the stream's watchers.
func (h *Hub) Appended(stream string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for c := range h.watchers[stream] {
		poke.Send(c)
	}
}

// Everything fires every channel, for when it is not known what changed.
func (h *Hub) Everything() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, q := range h.queues {
		poke.Send(q.due)
	}
	for _, watchers := range h.watchers {
		for c := range watchers {
			poke.Send(c)
		}
	}
}

// Queues returns the names that Due has been asked for.
func (h *Hub) Queues() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.queues))
}

// Stop stops the timers.
func (h *Hub) Stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, q := range h.queues {
		if q.timer != nil {
			q.timer.Stop()
		}
	}
}
