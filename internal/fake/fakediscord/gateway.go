package fakediscord

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/tutti/tutti/internal/fake/fakechat"
)

const (
	guildMessages  = 1 << 9
	directMessages = 1 << 12
	messageContent = 1 << 15
)

// session outlives its socket, and keeps its events for a resume.
type session struct {
	intents int
	events  [][]byte
	socket  *socket
}

type socket struct {
	conn    *websocket.Conn
	session *session
	silent  bool
}

type frame struct {
	Op   int             `json:"op"`
	Data json.RawMessage `json:"d"`
}

type greeting struct {
	Token    string `json:"token"`
	Intents  int    `json:"intents"`
	Session  string `json:"session_id"`
	Sequence int    `json:"seq"`
}

func (s *Server) socketURL(path string) string {
	return "ws" + strings.TrimPrefix(s.URL, "http") + path
}

func (s *Server) gatewayBot(*http.Request) (any, *refusal) {
	return object{"url": s.socketURL("/gateway"), "shards": 1, "session_start_limit": object{
		"total": 1000, "remaining": 1000 - s.opts.SessionsUsed - s.Count("identify"), "reset_after": time.Hour.Milliseconds(), "max_concurrency": 1,
	}}, nil
}

func (s *Server) write(to *socket, data []byte) {
	if to != nil && !to.silent {
		_ = to.conn.Write(s.ctx, websocket.MessageText, data) // the read loop notices a dead socket
	}
}

func (s *Server) tell(to *session, event string, data any) {
	to.events = append(to.events, fakechat.JSON(object{"op": 0, "s": len(to.events) + 1, "t": event, "d": data}))
	s.write(to.socket, to.events[len(to.events)-1])
}

// dispatch sends an event to the sessions that asked for its intent.
func (s *Server) dispatch(intent int, event string, data any) {
	for _, to := range s.sessions {
		if to.intents&intent == intent {
			s.tell(to, event, data)
		}
	}
}

// Dispatch sends any event, for cases that Say lacks.
func (s *Server) Dispatch(event string, data any) {
	s.state.Change(func() { s.dispatch(0, event, data) })
}

func (s *Server) serveGateway(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	if r.FormValue("v") != "10" {
		conn.Close(4012, "Invalid API version.")
		return
	}
	sock := &socket{conn: conn}
	s.write(sock, fakechat.JSON(object{"op": 10, "d": object{"heartbeat_interval": cmp.Or(s.opts.Heartbeat.Milliseconds(), 41250)}}))
	for {
		_, data, err := conn.Read(s.ctx)
		var code websocket.StatusCode
		s.state.Change(func() {
			if err == nil {
				code = s.onFrame(sock, data, r.URL.Path == "/resume")
			}
			if err != nil || code != 0 {
				s.detach(sock, websocket.CloseStatus(err))
			}
		})
		if code != 0 {
			conn.Close(code, "")
		}
		if err != nil || code != 0 {
			return
		}
	}
}

// detach ends the session too if the bot closed its socket normally.
func (s *Server) detach(sock *socket, code websocket.StatusCode) {
	for id, session := range s.sessions {
		if session.socket != sock {
			continue
		}
		if session.socket = nil; code == websocket.StatusNormalClosure || code == websocket.StatusGoingAway {
			delete(s.sessions, id)
		}
	}
}

// onFrame returns a close code, or 0.
func (s *Server) onFrame(sock *socket, data []byte, atResumeURL bool) websocket.StatusCode {
	var f frame
	var g greeting
	if json.Unmarshal(data, &f) != nil || f.Op != 1 && json.Unmarshal(f.Data, &g) != nil {
		return 4002
	}
	switch {
	case f.Op == 1:
		s.Begin(s.ctx, "heartbeat")
		s.write(sock, []byte(`{"op":11}`))
	case f.Op != 2 && f.Op != 6:
		return 4001
	case sock.session != nil:
		return 4005
	case g.Token != Token:
		return 4004
	case f.Op == 2:
		return s.identify(sock, g)
	default:
		return s.resume(sock, g, atResumeURL)
	}
	return 0
}

// identify answers an injected fault with op 7 in place of READY. No GUILD_CREATE
// follows, since Discord may send it at any time later.
func (s *Server) identify(sock *socket, g greeting) websocket.StatusCode {
	if s.Begin(s.ctx, "identify").Status != 0 {
		s.write(sock, []byte(`{"op":7,"d":null}`))
		return 0
	}
	if g.Intents&messageContent != 0 && s.opts.NoContentIntent {
		return 4014
	}
	id := s.newID()
	sock.session = &session{intents: g.Intents, socket: sock}
	s.sessions[id] = sock.session
	s.tell(sock.session, "READY", object{
		"session_id": id, "resume_gateway_url": s.socketURL("/resume"), "user": s.users[BotID], "application": object{"id": BotID},
	})
	return 0
}

func (s *Server) resume(sock *socket, g greeting, atResumeURL bool) websocket.StatusCode {
	s.Begin(s.ctx, "resume")
	session := s.sessions[g.Session]
	switch {
	case session == nil || !atResumeURL:
		s.write(sock, []byte(`{"op":9,"d":false}`))
		return 0
	case g.Sequence > len(session.events):
		return 4007
	}
	sock.session, session.socket = session, sock
	for _, event := range session.events[g.Sequence:] {
		s.write(sock, event)
	}
	s.tell(session, "RESUMED", nil)
	return 0
}

func (s *Server) sockets() (open []*socket) {
	for _, session := range s.sessions {
		if session.socket != nil && !session.socket.silent {
			open = append(open, session.socket)
		}
	}
	return open
}

// WaitListening returns once a session has a socket.
func (s *Server) WaitListening(ctx context.Context) error {
	return s.state.Until(ctx, func() bool { return len(s.sockets()) > 0 })
}

// Silence keeps the open sockets open, but lets nothing more through.
func (s *Server) Silence() { s.cut(func(*socket) {}) }

// Reconnect asks the bot to resume on a new socket.
func (s *Server) Reconnect() {
	s.cut(func(sock *socket) { s.write(sock, []byte(`{"op":7,"d":null}`)) })
}

// Disconnect closes the open sockets with a code. After 4007 and 4009, their
// sessions are gone.
func (s *Server) Disconnect(code int) {
	s.cut(func(sock *socket) {
		if code == 4007 || code == 4009 {
			s.detach(sock, websocket.StatusNormalClosure)
		}
		go sock.conn.Close(websocket.StatusCode(code), "")
	})
}

// ForgetSessions makes the next resume fail.
func (s *Server) ForgetSessions() { s.state.Change(func() { clear(s.sessions) }) }

func (s *Server) cut(last func(*socket)) {
	s.state.Change(func() {
		for _, sock := range s.sockets() {
			last(sock)
			sock.silent = true
		}
	})
}
