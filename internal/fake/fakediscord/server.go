// Package fakediscord is a strict Discord on loopback: the REST API and the gateway.
package fakediscord

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/fake/fakechat"
)

// The bot, its own role and its server.
const (
	Token   = "fake-discord-token"
	BotID   = "900000000000000001"
	BotRole = "900000000000000002"
	Guild   = "900000000000000003"
)

type object = fakechat.Object

// Options change the fake from a well set-up Discord.
type Options struct {
	Heartbeat time.Duration // by default 41.25 s
	// NoContentIntent leaves Message Content Intent off in the portal.
	NoContentIntent bool
	// SessionsUsed is how many of the day's 1,000 have been started already.
	SessionsUsed int
}

// Server is a running fake. Besides fakechat.Send and Edit, its calls are
// "identify", "resume", "heartbeat", "history", "member", "callback" and the
// other names in routes.
type Server struct {
	fakechat.Transcript
	fakechat.Calls
	URL string

	opts Options
	http *httptest.Server
	ctx  context.Context
	stop context.CancelFunc

	state        fakechat.Monitor
	lastID       uint64
	ids          map[string]string // of users, channels and roles, by name
	users        map[string]*user
	rooms        map[string]*room
	files        map[string][]byte
	nonces       map[string]*message
	interactions map[string]*interaction // by token
	commands     map[string]string       // the name of each one's option
	sessions     map[string]*session
}

var _ fakechat.Platform = (*Server)(nil)

// Start runs a fake on a free loopback port.
func Start(opts Options) *Server {
	s := &Server{
		opts: opts, ids: map[string]string{}, users: map[string]*user{}, rooms: map[string]*room{}, files: map[string][]byte{},
		nonces: map[string]*message{}, interactions: map[string]*interaction{}, sessions: map[string]*session{},
	}
	s.users[BotID] = &user{ID: BotID, Name: "tutti", Bot: true}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.http = httptest.NewServer(s.routes())
	s.URL = s.http.URL
	return s
}

// Close stops the fake.
func (s *Server) Close() {
	s.stop()
	s.http.CloseClientConnections()
	s.http.Close()
}

// Name is "discord".
func (s *Server) Name() string { return "discord" }

// YAML names the fake's server.
func (s *Server) YAML(allow ...string) string {
	return fakechat.YAML(s.Name(), object{"token": Token, "api_url": s.URL, "server": Guild}, allow)
}

// newID returns a snowflake.
func (s *Server) newID() string {
	s.lastID = max(s.lastID+1, uint64(time.Now().UnixMilli()-1420070400000)<<22)
	return strconv.FormatUint(s.lastID, 10)
}

// refusal is an error as the REST API reports it.
type refusal struct {
	status  int
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func unknown(code int, what string) *refusal {
	return &refusal{http.StatusNotFound, code, "Unknown " + what}
}

func invalid(why string) *refusal {
	return &refusal{http.StatusBadRequest, 50035, "Invalid Form Body: " + why}
}

// handler runs under the lock. It returns nil, nil for an answer without content.
type handler func(*http.Request) (any, *refusal)

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	route := func(name, method, path string, h handler) { mux.Handle(method+" /api/v10"+path, s.serve(name, h)) }
	route("gateway", "GET", "/gateway/bot", s.gatewayBot)
	route("self", "GET", "/users/@me", func(*http.Request) (any, *refusal) { return *s.users[BotID], nil })
	route("guilds", "GET", "/users/@me/guilds", func(*http.Request) (any, *refusal) { return []object{{"id": Guild, "name": "Home"}}, nil })
	route("application", "GET", "/applications/@me", s.application)
	route("commands", "PUT", "/applications/"+BotID+"/commands", s.setCommands)
	route("direct", "POST", "/users/@me/channels", s.openDirect)
	route("member", "GET", "/guilds/{guild}/members/{user}", s.member)
	route("roles", "GET", "/guilds/"+Guild+"/roles", func(*http.Request) (any, *refusal) { return s.roles(), nil })
	route("channel", "GET", "/channels/{room}", s.inRoom(func(c *room, _ *http.Request) (any, *refusal) { return *c, nil }))
	route("history", "GET", "/channels/{room}/messages", s.inRoom(s.history))
	route("message", "GET", "/channels/{room}/messages/{id}", s.inRoom(s.getMessage))
	route(fakechat.Send, "POST", "/channels/{room}/messages", s.inRoom(s.post))
	route(fakechat.Edit, "PATCH", "/channels/{room}/messages/{id}", s.inRoom(s.edit))
	route("delete", "DELETE", "/channels/{room}/messages/{id}", s.inRoom(s.delete))
	route("callback", "POST", "/interactions/{id}/{token}/callback", s.callback)
	route("follow-up", "POST", "/webhooks/"+BotID+"/{token}", s.followUp)
	mux.HandleFunc("GET /gateway", s.serveGateway)
	mux.HandleFunc("GET /resume", s.serveGateway)
	mux.HandleFunc("GET /cdn/{id}", s.serveFile)
	return mux
}

func (s *Server) serve(name string, h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		fault := s.Begin(r.Context(), name)
		switch {
		case r.Header.Get("Authorization") != "Bot "+Token && r.PathValue("token") == "":
			fault.Respond(w, http.StatusUnauthorized, refusal{Message: "401: Unauthorized"})
		case !strings.HasPrefix(r.UserAgent(), "DiscordBot ("):
			http.Error(w, "blocked", http.StatusForbidden)
		case fault.Status == http.StatusTooManyRequests:
			w.Header().Set("X-RateLimit-Remaining", "0")
			w.Header().Set("X-RateLimit-Reset-After", fmt.Sprint(fault.RetryAfter.Seconds()))
			fault.Respond(w, fault.Status, object{"message": "You are being rate limited.", "retry_after": fault.RetryAfter.Seconds(), "global": false})
		case fault.Status != 0:
			fault.Respond(w, fault.Status, refusal{Message: cmp.Or(fault.Reason, http.StatusText(fault.Status))})
		default:
			s.state.Lock()
			defer s.state.Unlock()
			defer s.state.Notify()
			switch result, refused := h(r); {
			case refused != nil:
				fault.Respond(w, refused.status, refused)
			case result == nil:
				fault.Respond(w, http.StatusNoContent, nil)
			default:
				fault.Respond(w, http.StatusOK, result)
			}
		}
	}
}

func (s *Server) application(*http.Request) (any, *refusal) {
	flags := 1 << 19
	if s.opts.NoContentIntent {
		flags = 0
	}
	return object{"id": BotID, "name": "Tutti", "flags": flags}, nil
}

func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) {
	s.state.Lock()
	defer s.state.Unlock()
	if data, ok := s.files[r.PathValue("id")]; ok && r.FormValue("hm") != "" {
		_, _ = w.Write(data)
		return
	}
	http.NotFound(w, r)
}
