package adapter

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/coder/websocket"
)

const (
	maxFrame     = 32 << 20 // Discord describes a whole server in one
	dialTimeout  = 30 * time.Second
	writeTimeout = 10 * time.Second
)

// ErrSilent is why a socket that answers no heartbeat is given up.
var ErrSilent = errors.New("no answer to a heartbeat")

// Socket is a WebSocket that carries JSON. Any fault ends it, and Read says which.
type Socket struct {
	conn *websocket.Conn
	ctx  context.Context
	// Fail ends the socket for a reason.
	Fail context.CancelCauseFunc
}

// Dial opens a socket that lasts no longer than ctx.
func Dial(ctx context.Context, client *http.Client, address string) (*Socket, error) {
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, _, err := websocket.Dial(dialing, address, &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // Dial closes it
	if err != nil {
		return nil, Redact(err)
	}
	conn.SetReadLimit(maxFrame)
	s := &Socket{conn: conn}
	s.ctx, s.Fail = context.WithCancelCause(ctx)
	return s, nil
}

// Close sends no close frame, since a normal one would end a Discord session.
func (s *Socket) Close() {
	s.Fail(nil)
	_ = s.conn.CloseNow()
}

// Read returns the next frame.
func (s *Socket) Read() ([]byte, error) {
	_, frame, err := s.conn.Read(s.ctx)
	if err != nil && s.ctx.Err() != nil && websocket.CloseStatus(err) < 0 {
		err = context.Cause(s.ctx)
	}
	return frame, err
}

// Write sends a frame.
func (s *Socket) Write(v any) {
	ctx, cancel := context.WithTimeout(s.ctx, writeTimeout)
	defer cancel()
	frame, err := json.Marshal(v)
	if err == nil {
		err = s.conn.Write(ctx, websocket.MessageText, frame)
	}
	if err != nil {
		s.Fail(err)
	}
}

// Ping ends the socket unless the other side answers in time.
func (s *Socket) Ping(within time.Duration) {
	ctx, cancel := context.WithTimeout(s.ctx, within)
	defer cancel()
	if s.conn.Ping(ctx) != nil {
		s.Fail(ErrSilent)
	}
}

// Sleep waits, and reports whether the socket is still open.
func (s *Socket) Sleep(d time.Duration) bool { return sleep(s.ctx, d) }
