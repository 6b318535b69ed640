// Package faketelegram is a strict Telegram Bot API on loopback, for tests and
// benchmarks.
package faketelegram

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"math"
	"mime"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/fake/fakechat"
)

// The bot, and the group whose members SetStanding changes.
const (
	Token     = "4242:fake-telegram-token"
	BotID     = 4242
	BotName   = "tutti_bot"
	HomeGroup = "-1001000000000"
)

type object = fakechat.Object

// Options change the fake from an easy-going Telegram.
type Options struct {
	// RateLimits enforces about 1 message a second in a chat, 20 a minute in a
	// group and 30 a second overall, counting edits.
	RateLimits bool
	// Privacy hides all but commands and replies from the bot in groups.
	Privacy bool
	// MaxPoll ends a long poll early; by default after 50 s.
	MaxPoll time.Duration
}

// Server is a running fake. Besides fakechat.Send and Edit, its calls go by the
// Bot API's names, such as "getUpdates".
type Server struct {
	fakechat.Transcript
	fakechat.Calls
	URL string

	opts    Options
	http    *httptest.Server
	stop    context.CancelFunc
	workers sync.WaitGroup

	state   fakechat.Monitor
	chats   map[string]*chat  // by id; a private chat has its user's
	ids     map[string]string // of users and groups, by name
	files   map[string][]byte
	presses map[string]press
	menu    []string
	overall *rate.Limiter
	queue
}

var _ fakechat.Platform = (*Server)(nil)

// Start runs a fake on a free loopback port.
func Start(opts Options) *Server {
	s := &Server{
		opts: opts, chats: map[string]*chat{}, ids: map[string]string{}, files: map[string][]byte{},
		presses: map[string]press{}, overall: rate.NewLimiter(30, 30),
	}
	s.nextUpdate = 700_000
	s.addChat(HomeGroup, "supergroup", "home")
	s.ids["#home"] = HomeGroup
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = s.http.URL
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.workers.Go(func() { s.pushUpdates(ctx) })
	return s
}

// Close stops the fake.
func (s *Server) Close() {
	s.stop()
	s.state.Change(func() { s.closed = true })
	s.workers.Wait()
	s.http.CloseClientConnections()
	s.http.Close()
}

// Name is "telegram".
func (s *Server) Name() string { return "telegram" }

// YAML sets up polling.
func (s *Server) YAML(allow ...string) string {
	return fakechat.YAML(s.Name(), object{"token": Token, "api_url": s.URL, "group": HomeGroup}, allow)
}

// refusal is an error as the Bot API reports it.
type refusal struct {
	code        int
	description string
	parameters  object
}

func badRequest(why string) *refusal {
	return &refusal{code: http.StatusBadRequest, description: "Bad Request: " + why}
}

func tooMany(wait time.Duration) *refusal {
	seconds := int(math.Ceil(wait.Seconds()))
	return &refusal{http.StatusTooManyRequests, "Too Many Requests: retry after " + strconv.Itoa(seconds), object{"retry_after": seconds}}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if path, ok := strings.CutPrefix(r.URL.Path, "/file/bot"+Token+"/"); ok {
		s.download(w, r, path)
		return
	}
	token, method, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/bot"), "/")
	p, refused := readParams(r)
	var fault fakechat.Fault
	if token != Token {
		refused = &refusal{code: http.StatusUnauthorized, description: "Unauthorized"}
	} else if refused == nil {
		fault = s.Begin(r.Context(), callName(method))
	}
	var result any
	switch {
	case refused != nil:
	case fault.Status == http.StatusTooManyRequests:
		refused = tooMany(fault.RetryAfter)
	case fault.Status != 0:
		refused = &refusal{code: fault.Status, description: cmp.Or(fault.Reason, http.StatusText(fault.Status))}
	case strings.EqualFold(method, "getUpdates"):
		result, refused = s.getUpdates(r.Context(), p)
	default:
		result, refused = s.call(method, p)
	}
	if refused == nil {
		fault.Respond(w, http.StatusOK, struct {
			OK     bool `json:"ok"`
			Result any  `json:"result"`
		}{true, result})
		return
	}
	body := object{"ok": false, "error_code": refused.code, "description": refused.description}
	if refused.parameters != nil {
		body["parameters"] = refused.parameters
	}
	fault.Respond(w, refused.code, body)
}

func callName(method string) string {
	switch method {
	case "sendMessage":
		return fakechat.Send
	case "editMessageText":
		return fakechat.Edit
	}
	return method
}

// params are a call's parameters. As in the real API, all are text, whichever
// way they came.
type params struct {
	values map[string]string
	upload *channels.File
}

func (p params) get(key string) string { return p.values[key] }

func (p params) number(key string) int64 {
	n, _ := strconv.ParseInt(p.values[key], 10, 64)
	return n
}

// decode reports whether a JSON parameter is absent or well-formed.
func (p params) decode(key string, into any) bool {
	return p.values[key] == "" || json.Unmarshal([]byte(p.values[key]), into) == nil
}

func readParams(r *http.Request) (params, *refusal) {
	p := params{values: make(map[string]string, 8)}
	switch kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind {
	case "application/json":
		var fields map[string]json.RawMessage
		if body, _ := io.ReadAll(r.Body); len(body) > 0 && json.Unmarshal(body, &fields) != nil {
			return p, badRequest("can't parse JSON object")
		}
		for key, raw := range fields {
			var text string
			if raw[0] != '"' || json.Unmarshal(raw, &text) != nil {
				text = string(raw)
			}
			p.values[key] = text
		}
		if r.URL.RawQuery == "" {
			return p, nil
		}
	case "multipart/form-data":
		if r.ParseMultipartForm(2*maxUpload) != nil {
			return p, badRequest("can't parse the form")
		}
		for _, headers := range r.MultipartForm.File {
			f, err := headers[0].Open()
			if err != nil {
				return p, badRequest("can't read the file")
			}
			data, _ := io.ReadAll(f)
			p.upload = &channels.File{Name: headers[0].Filename, Data: data}
		}
	}
	if r.ParseForm() != nil {
		return p, badRequest("can't parse the form")
	}
	for key, values := range r.Form {
		p.values[key] = values[0]
	}
	return p, nil
}

func (s *Server) download(w http.ResponseWriter, r *http.Request, path string) {
	s.state.Lock()
	data, ok := s.files[strings.TrimPrefix(path, "documents/")]
	s.state.Unlock()
	if !ok {
		http.NotFound(w, r)
		return
	}
	_, _ = w.Write(data)
}
