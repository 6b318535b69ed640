package adapter

import (
	"sync"

	"github.com/tutti/tutti/channels"
)

// Health tells a sink of each fault, and once of each recovery.
type Health struct {
	Sink channels.Sink

	mu sync.Mutex
	up bool
}

// Report takes a fault, or nil for a success.
func (h *Health) Report(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err != nil || !h.up {
		h.Sink.Health(err)
	}
	h.up = err == nil
}

// Up reports whether the last report was a success.
func (h *Health) Up() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.up
}
