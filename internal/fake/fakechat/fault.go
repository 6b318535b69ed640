package fakechat

import (
	"cmp"
	"context"
	"net/http"
	"time"
)

// Send and Edit stand for posting and editing text on any platform.
const (
	Send = "send"
	Edit = "edit"
)

// Fault is a way for calls to fail.
type Fault struct {
	// Call is Send (the default), Edit, or the platform's name for another call.
	Call  string
	After int // calls to let through first
	Times int // calls to fail; 1 by default

	// Status is the HTTP status to refuse with; 429 by default.
	Status     int
	Reason     string        // the platform's words, if they matter
	RetryAfter time.Duration // of a 429; by default a second
	// Drop carries the call out, and cuts the connection in place of answering.
	Drop bool
	// Hold delays the call until the channel is closed, and then carries it out.
	Hold <-chan struct{}
}

// Calls counts the bot's calls and deals out faults.
type Calls struct {
	state  Monitor
	counts map[string]int
	faults []*Fault
}

// Inject queues a fault.
func (c *Calls) Inject(f Fault) {
	f.Call, f.Times = cmp.Or(f.Call, Send), cmp.Or(f.Times, 1)
	if !f.Drop && f.Hold == nil {
		f.Status, f.RetryAfter = cmp.Or(f.Status, http.StatusTooManyRequests), cmp.Or(f.RetryAfter, time.Second)
	}
	c.state.Change(func() { c.faults = append(c.faults, &f) })
}

// Begin counts a call, holds it if need be, and returns its fault: one with a
// Status to refuse with, one to Drop, or the zero Fault.
func (c *Calls) Begin(ctx context.Context, call string) (fault Fault) {
	c.state.Change(func() {
		if c.counts == nil {
			c.counts = map[string]int{}
		}
		c.counts[call]++
		for _, f := range c.faults {
			if f.Call != call || f.Times == 0 {
				continue
			}
			if f.After > 0 {
				f.After--
				continue
			}
			f.Times--
			fault = *f
			break
		}
	})
	if fault.Hold != nil {
		select {
		case <-fault.Hold:
		case <-ctx.Done():
			panic(http.ErrAbortHandler)
		}
	}
	return fault
}

// Count is how often the bot has made a call, named as in a Fault.
func (c *Calls) Count(call string) int {
	c.state.Lock()
	defer c.state.Unlock()
	return c.counts[call]
}

// WaitCount returns once the bot has begun a call n times.
func (c *Calls) WaitCount(ctx context.Context, call string, n int) error {
	return c.state.Until(ctx, func() bool { return c.counts[call] >= n })
}

// Respond writes a JSON answer, unless the fault drops it.
func (f Fault) Respond(w http.ResponseWriter, status int, body any) {
	if f.Drop {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if status != http.StatusNoContent {
		_, _ = w.Write(JSON(body))
	}
}
