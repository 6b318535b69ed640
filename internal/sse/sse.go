// Package sse writes server-sent events, and ends long requests whose caller has
// lost the right to them.
package sse

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"
)

const (
	// heartbeat keeps proxies from closing a quiet stream.
	heartbeat = 15 * time.Second
	// patience is how long a reader may leave an event unread.
	patience = 30 * time.Second
	recheck  = 2 * time.Second
)

// Stream is one response. Close it before the handler returns.
type Stream struct {
	mu    sync.Mutex
	w     http.ResponseWriter // nil once closed
	pulse *time.Timer
}

// Open sends the headers.
func Open(w http.ResponseWriter) *Stream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no") // nginx would hold events back.
	Linger(w)
	s := &Stream{w: w}
	s.mu.Lock()
	s.pulse = time.AfterFunc(heartbeat, func() { _ = s.write([]byte(":\n\n")) }) // The handler learns of a failure by itself.
	s.mu.Unlock()
	_ = s.write(nil)
	return s
}

// Linger lifts the server's read timeout, which would end the request's context.
func Linger(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{}) // Without support there is no timeout.
}

// Send writes data as JSON. The id and the name are left out if they are zero.
func (s *Stream) Send(id int, name string, data any) error {
	var frame bytes.Buffer
	if id != 0 {
		fmt.Fprintf(&frame, "id: %d\n", id)
	}
	if name != "" {
		frame.WriteString("event: " + name + "\n")
	}
	frame.WriteString("data: ")
	enc := json.NewEncoder(&frame)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(data); err != nil {
		return err
	}
	return s.write(append(frame.Bytes(), '\n'))
}

func (s *Stream) write(frame []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.w == nil {
		return http.ErrAbortHandler
	}
	s.pulse.Reset(heartbeat)
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(patience)) // As in Linger.
	if _, err := s.w.Write(frame); err != nil {
		return err
	}
	return control.Flush()
}

// Close stops the heartbeat.
func (s *Stream) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pulse.Stop()
	s.w = nil
}

// While returns a request whose context ends soon after allowed turns false.
func While(r *http.Request, allowed func() bool) (_ *http.Request, done func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var check func()
	check = func() {
		if ctx.Err() == nil && allowed() {
			time.AfterFunc(recheck, check)
		} else {
			cancel()
		}
	}
	first := time.AfterFunc(recheck, check)
	return r.WithContext(ctx), func() {
		first.Stop()
		cancel()
	}
}
