// Package fakeslack is a strict Slack on loopback: the Web API, Socket Mode and
// signed HTTP events.
package fakeslack

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/fake/fakechat"
)

// The app's credentials and ids.
const (
	BotToken      = "xoxb-fake-token"
	AppToken      = "xapp-fake-token"
	SigningSecret = "fake-signing-secret"
	BotUser       = "UTUTTI"

	botID = "BTUTTI"
	team  = "THOME"
)

type object = fakechat.Object

// Options change the fake from a well set-up app in Socket Mode.
type Options struct {
	// EventsURL, on loopback, gets signed requests in place of Socket Mode.
	EventsURL string
	// Scopes are all that the app has; by default every one that the fake knows.
	Scopes []string
}

// Server is a running fake. Besides fakechat.Send and Edit, its calls go by the
// Web API's names, such as "users.info".
type Server struct {
	fakechat.Transcript
	fakechat.Calls
	URL string

	opts    Options
	http    *httptest.Server
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	state fakechat.Monitor
	clock int64 // the latest ts, in microseconds
	users map[string]*user
	chats map[string]*chat
	files map[string]*file
	deliveries
}

var _ fakechat.Platform = (*Server)(nil)

// Start runs a fake on a free loopback port.
func Start(opts Options) *Server {
	s := &Server{opts: opts, users: map[string]*user{}, chats: map[string]*chat{}, files: map[string]*file{}}
	s.unacked = map[string]*envelope{}
	s.users[BotUser] = &user{ID: BotUser, Name: "tutti", Team: team, IsBot: true}
	if s.opts.Scopes == nil {
		s.opts.Scopes = strings.Fields(`app_mentions:read channels:history channels:read chat:write commands files:read files:write
			groups:history groups:read im:history im:read im:write mpim:history mpim:read usergroups:read users:read`)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/{method}", s.serveAPI)
	mux.HandleFunc("GET /socket", s.serveSocket)
	mux.HandleFunc("POST /upload/{id}", s.serveUpload)
	mux.HandleFunc("GET /files/{id}", s.serveFile)
	mux.HandleFunc("GET /signin", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, "<html>Sign in</html>")
	})
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.http = httptest.NewServer(mux)
	s.URL = s.http.URL
	s.workers.Go(s.deliver)
	return s
}

// Close stops the fake.
func (s *Server) Close() {
	s.stop()
	s.workers.Wait()
	s.http.CloseClientConnections()
	s.http.Close()
}

// Name is "slack".
func (s *Server) Name() string { return "slack" }

// YAML sets up Socket Mode, or signed events if the fake has an EventsURL.
func (s *Server) YAML(allow ...string) string {
	settings := object{"bot_token": BotToken, "api_url": s.URL}
	if s.opts.EventsURL == "" {
		settings["app_token"] = AppToken
	} else {
		settings["signing_secret"] = SigningSecret
	}
	return fakechat.YAML(s.Name(), settings, allow)
}

// method is a call of the Web API. It returns its result or an error's code.
type method struct {
	scope string
	call  func(url.Values) (object, string)
}

func (s *Server) methods() map[string]method {
	return map[string]method{
		"apps.connections.open":        {"", s.openConnection},
		"auth.test":                    {"", s.authTest},
		"chat.postMessage":             {"chat:write", s.inChat(s.postMessage)},
		"chat.postEphemeral":           {"chat:write", s.inChat(s.postEphemeral)},
		"chat.update":                  {"chat:write", s.inChat(s.update)},
		"chat.delete":                  {"chat:write", s.inChat(s.delete)},
		"conversations.history":        {"channels:history", s.inChat(s.history)},
		"conversations.replies":        {"channels:history", s.inChat(s.replies)},
		"conversations.info":           {"channels:read", s.chatInfo},
		"conversations.open":           {"im:write", s.openDirect},
		"users.info":                   {"users:read", s.userInfo},
		"usergroups.list":              {"usergroups:read", s.listGroups},
		"files.getUploadURLExternal":   {"files:write", s.beginUpload},
		"files.completeUploadExternal": {"files:write", s.completeUpload},
		"files.delete":                 {"files:write", s.deleteFile},
		"files.info":                   {"files:read", s.fileInfo},
	}
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("method")
	token := cmp.Or(r.PostFormValue("token"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	fault := s.Begin(r.Context(), cmp.Or(map[string]string{"chat.postMessage": fakechat.Send, "chat.update": fakechat.Edit}[name], name))
	m, known := s.methods()[name]
	result, code, status := object{}, "", http.StatusOK
	switch {
	case fault.Status == http.StatusTooManyRequests:
		w.Header().Set("Retry-After", strconv.Itoa(int((fault.RetryAfter+time.Second-1)/time.Second)))
		code, status = "ratelimited", fault.Status
	case fault.Status >= http.StatusInternalServerError:
		http.Error(w, "<html>Server error</html>", fault.Status)
		return
	case fault.Status != 0: // Slack gives its other refusals with a 200
		code = cmp.Or(fault.Reason, "restricted_action")
	case !known:
		code = "unknown_method"
	case token != BotToken && token != AppToken:
		code = "invalid_auth"
	case (token == AppToken) != (name == "apps.connections.open"):
		code = "not_allowed_token_type"
	case m.scope != "" && !slices.Contains(s.opts.Scopes, m.scope):
		code, result["needed"] = "missing_scope", m.scope
	default:
		w.Header().Set("X-OAuth-Scopes", strings.Join(s.opts.Scopes, ","))
		s.state.Change(func() { result, code = m.call(r.Form) })
	}
	if result == nil {
		result = object{}
	}
	if result["ok"] = code == ""; code != "" {
		result["error"] = code
	}
	fault.Respond(w, status, result)
}

func (s *Server) authTest(url.Values) (object, string) {
	return object{"team": "Home", "team_id": team, "user": "tutti", "user_id": BotUser, "bot_id": botID}, ""
}
