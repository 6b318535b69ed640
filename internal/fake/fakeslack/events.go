package fakeslack

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/tutti/tutti/internal/fake/fakechat"
)

const ackWithin = 3 * time.Second

// retries are the waits before an unacknowledged event is sent again.
var retries = []time.Duration{ackWithin, time.Minute, 5 * time.Minute}

type deliveries struct {
	queue   []*envelope
	unacked map[string]*envelope
	last    *envelope
	sent    int
	sockets []*socket
}

// envelope is an event, a press or a slash command on its way to the bot.
type envelope struct {
	ID      string          `json:"envelope_id"`
	Type    string          `json:"type"`
	Payload json.RawMessage `json:"payload"`
	Retry   int             `json:"retry_attempt"`

	user string // who sees the answer to a slash command
	at   time.Time
}

type socket struct {
	conn   *websocket.Conn
	silent bool
}

// announce sends a new message's events: for a mention in a channel, two.
func (s *Server) announce(c *chat, m message) {
	if m.Chat, m.ChatType = c.id, "channel"; c.with != "" {
		m.ChatType = "im"
	}
	if m.Edited == nil {
		s.emit(m)
	}
	if c.with == "" && strings.Contains(m.Text, "<@"+BotUser+">") {
		m.Type, m.ChatType = "app_mention", ""
		s.emit(m)
	}
}

func (s *Server) change(c *chat, m *message, text string) {
	m.Text, m.Edited = text, object{"user": m.User, "ts": s.now()}
	s.emit(object{"type": "message", "subtype": "message_changed", "channel": c.id, "ts": s.now(), "message": m})
	s.announce(c, *m)
}

// Emit sends any event, for cases that Say lacks.
func (s *Server) Emit(event any) { s.state.Change(func() { s.emit(event) }) }

func (s *Server) emit(event any) {
	s.last = s.enqueue("events_api", "", object{"type": "event_callback", "team_id": team, "event_id": fmt.Sprint("Ev", s.sent), "event": event})
}

func (s *Server) enqueue(kind, user string, payload any) *envelope {
	s.sent++
	e := &envelope{ID: fmt.Sprint("envelope-", s.sent), Type: kind, Payload: fakechat.JSON(payload), user: user}
	s.queue, s.unacked[e.ID] = append(s.queue, e), e
	return e
}

// Repeat sends the last event again, as if its acknowledgement had been lost.
func (s *Server) Repeat() { s.state.Change(func() { s.retry(s.last) }) }

func (s *Server) retry(e *envelope) {
	e.Retry++
	s.queue, s.unacked[e.ID] = append(s.queue, e), e
}

// Unacknowledged counts what the bot has not acknowledged within three seconds.
func (s *Server) Unacknowledged() int {
	s.state.Lock()
	defer s.state.Unlock()
	return len(s.unacked)
}

// WaitAcknowledged returns once the bot has acknowledged everything.
func (s *Server) WaitAcknowledged(ctx context.Context) error {
	return s.state.Until(ctx, func() bool { return len(s.unacked) == 0 })
}

// deliver sends envelopes one by one. Only events are ever sent again.
func (s *Server) deliver() {
	for {
		var e envelope
		var to *websocket.Conn
		if s.state.Until(s.ctx, func() bool {
			if len(s.queue) == 0 {
				return false
			}
			s.queue[0].at = time.Now()
			e, s.queue = *s.queue[0], s.queue[1:]
			if n := len(s.sockets); n > 0 && !s.sockets[n-1].silent {
				to = s.sockets[n-1].conn
			}
			return true
		}) != nil {
			return
		}
		if e.Type == "events_api" && e.Retry < len(retries) {
			time.AfterFunc(retries[e.Retry], func() {
				s.state.Change(func() {
					if waiting := s.unacked[e.ID]; waiting != nil {
						s.retry(waiting)
					}
				})
			})
		}
		if to != nil {
			_ = to.Write(s.ctx, websocket.MessageText, fakechat.JSON(e)) // unacknowledged, if it fails
		} else if answer, ok := s.post(e); ok {
			s.acknowledge(e.ID, answer)
		}
	}
}

func (s *Server) acknowledge(id string, answer []byte) {
	s.state.Change(func() {
		e := s.unacked[id]
		if e == nil || time.Since(e.at) > ackWithin {
			return
		}
		delete(s.unacked, id)
		if text := as[struct{ Text string }](answer).Text; text != "" && e.user != "" {
			s.RecordNotice(e.user, text)
		}
	})
}

// Sign adds Slack's signature, made at a time, to a request.
func Sign(header http.Header, body []byte, at time.Time) {
	mac := hmac.New(sha256.New, []byte(SigningSecret))
	fmt.Fprintf(mac, "v0:%d:%s", at.Unix(), body)
	header.Set("X-Slack-Request-Timestamp", strconv.FormatInt(at.Unix(), 10))
	header.Set("X-Slack-Signature", fmt.Sprintf("v0=%x", mac.Sum(nil)))
}

func (s *Server) post(e envelope) (answer []byte, ok bool) {
	if s.opts.EventsURL == "" {
		return nil, false
	}
	body, kind, form := []byte(e.Payload), "application/json", url.Values{}
	switch e.Type {
	case "interactive":
		form.Set("payload", string(e.Payload))
	case "slash_commands":
		for key, value := range as[map[string]string](e.Payload) {
			form.Set(key, value)
		}
	}
	if len(form) > 0 {
		body, kind = []byte(form.Encode()), "application/x-www-form-urlencoded"
	}
	ctx, cancel := context.WithTimeout(s.ctx, ackWithin)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.opts.EventsURL, bytes.NewReader(body))
	if err != nil {
		return nil, false
	}
	req.Header.Set("Content-Type", kind)
	if e.Retry > 0 {
		req.Header.Set("X-Slack-Retry-Num", strconv.Itoa(e.Retry))
	}
	Sign(req.Header, body, time.Now())
	resp, err := s.http.Client().Do(req)
	if err != nil {
		return nil, false
	}
	defer resp.Body.Close()
	answer, err = io.ReadAll(resp.Body)
	return answer, err == nil && resp.StatusCode == http.StatusOK
}

// WaitListening returns once a socket is open, or the EventsURL takes a request.
func (s *Server) WaitListening(ctx context.Context) error {
	if s.opts.EventsURL == "" {
		return s.state.Until(ctx, func() bool { return len(s.sockets) > 0 })
	}
	for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
		if _, ok := s.post(envelope{Type: "slash_commands", Payload: []byte(`{"ssl_check":"1"}`)}); ok {
			return nil
		}
	}
	return ctx.Err()
}

func (s *Server) openConnection(url.Values) (object, string) {
	return object{"url": "ws" + strings.TrimPrefix(s.URL, "http") + "/socket?ticket=one-time-token"}, ""
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	sock := new(socket)
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		OriginPatterns: []string{"api.slack.com"},
		OnPingReceived: func(context.Context, []byte) bool {
			s.Begin(s.ctx, "ping")
			s.state.Lock()
			defer s.state.Unlock()
			return !sock.silent
		},
	})
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	s.state.Change(func() {
		sock.conn, s.sockets = conn, append(s.sockets, sock)
		err = conn.Write(s.ctx, websocket.MessageText, []byte(`{"type":"hello","num_connections":1}`))
	})
	defer s.state.Change(func() { s.sockets = slices.DeleteFunc(s.sockets, func(other *socket) bool { return other == sock }) })
	for err == nil {
		var frame []byte
		_, frame, err = conn.Read(s.ctx)
		ack := as[envelope](frame)
		s.acknowledge(ack.ID, ack.Payload)
	}
}

// Silence keeps the open sockets open, but lets nothing more through.
func (s *Server) Silence() {
	s.state.Change(func() {
		for _, sock := range s.sockets {
			sock.silent = true
		}
	})
}

// Refresh asks the bot for a new connection, as Slack does every few hours.
func (s *Server) Refresh() {
	s.state.Change(func() {
		for _, sock := range s.sockets {
			sock.silent = true
			_ = sock.conn.Write(s.ctx, websocket.MessageText, []byte(`{"type":"disconnect","reason":"refresh_requested"}`)) // it may be gone already
		}
	})
}
