// Package fakeopenclaw is an OpenClaw gateway for tests. It is as strict as
// version 2026.9.6 about the handshake, scopes and parameters.
package fakeopenclaw

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/tidwall/gjson"
)

// Token is the gateway's shared secret.
const Token = "fake-openclaw-token-0123456789"

type object = map[string]any

// Server serves on loopback until its test ends.
type Server struct {
	URL    string
	agents map[string]Agent

	mu       sync.Mutex
	boot     string
	starting int
	clients  map[*client]bool
	devices  map[string]string // the scopes that each is paired with
	runs     map[string]*Run
	pending  []*approval
	started  []*Run
}

type client struct {
	conn         *websocket.Conn
	scopes, caps []string
}

func (c *client) has(scope string) bool {
	return slices.Contains(c.scopes, scope) || slices.Contains(c.scopes, "operator.admin")
}

func (c *client) send(frame object) { _ = wsjson.Write(context.Background(), c.conn, frame) }

func (c *client) answer(id string, payload any) {
	c.send(object{"type": "res", "id": id, "ok": true, "payload": payload})
}

func (c *client) refuse(id, code, message string, details object) {
	c.send(object{"type": "res", "id": id, "ok": false, "error": object{"code": code, "message": message, "details": details, "retryable": code == "UNAVAILABLE"}})
}

// New starts a gateway with the agents, by id.
func New(t testing.TB, agents map[string]Agent) *Server {
	s := &Server{agents: agents, boot: rand.Text(), clients: map[*client]bool{}, devices: map[string]string{}, runs: map[string]*Run{}}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		s.Restart()
		server.Close()
	})
	s.URL = "ws" + strings.TrimPrefix(server.URL, "http")
	return s
}

// Drop breaks every connection. Runs carry on.
func (s *Server) Drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop()
}

func (s *Server) drop() {
	for c := range s.clients {
		_ = c.conn.CloseNow()
	}
	clear(s.clients)
}

// Restart loses all runs and approvals, and turns the next connection away as too early.
func (s *Server) Restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop()
	for _, r := range s.runs {
		r.cancel()
	}
	s.boot, s.starting, s.runs, s.pending = rand.Text(), 1, map[string]*Run{}, nil
}

// Devices counts the devices that have been paired.
func (s *Server) Devices() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.devices)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(25 << 20)
	c, nonce := &client{conn: conn}, rand.Text()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.clients, c)
	}()
	c.send(object{"type": "event", "event": "connect.challenge", "payload": object{"nonce": nonce, "ts": time.Now().UnixMilli()}})
	for first := true; ; first = false {
		_, data, err := conn.Read(r.Context())
		frame := gjson.ParseBytes(data)
		if err != nil || frame.Get("type").Str != "req" || first != (frame.Get("method").Str == "connect") {
			return
		}
		if !first {
			s.handle(c, frame.Get("id").Str, frame.Get("method").Str, frame.Get("params"))
		} else if !s.admit(c, frame.Get("id").Str, nonce, frame.Get("params")) {
			_ = conn.Close(websocket.StatusPolicyViolation, "connect failed")
			return
		}
	}
}

func texts(list gjson.Result) (all []string) {
	for _, item := range list.Array() {
		all = append(all, item.Str)
	}
	return all
}

func (s *Server) admit(c *client, id, nonce string, p gjson.Result) bool {
	c.scopes, c.caps = texts(p.Get("scopes")), texts(p.Get("caps"))
	get := func(path string) string { return p.Get(path).String() }
	key, _ := base64.RawURLEncoding.DecodeString(get("device.publicKey"))
	signature, _ := base64.RawURLEncoding.DecodeString(get("device.signature"))
	device, scopes := fmt.Sprintf("%x", sha256.Sum256(key)), strings.Join(c.scopes, ",")
	signed := strings.Join([]string{"v3", device, get("client.id"), get("client.mode"), get("role"), scopes, get("device.signedAt"), get("auth.token"), nonce, get("client.platform"), ""}, "|")
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.starting > 0:
		s.starting--
		c.refuse(id, "UNAVAILABLE", "gateway starting; retry shortly", nil)
	case p.Get("minProtocol").Int() > 4 || p.Get("maxProtocol").Int() < 4:
		c.refuse(id, "INVALID_REQUEST", "protocol mismatch", nil)
	case get("client.id") != "cli" || get("client.mode") != "cli" || get("client.version") == "" || get("role") != "operator":
		c.refuse(id, "INVALID_REQUEST", "invalid connect params", nil)
	case get("auth.token") != Token:
		c.refuse(id, "INVALID_REQUEST", "unauthorized: gateway token mismatch", object{"code": "AUTH_TOKEN_MISMATCH"})
	case get("device.id") != device || get("device.nonce") != nonce || len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, []byte(signed), signature):
		c.refuse(id, "INVALID_REQUEST", "device signature invalid", object{"code": "DEVICE_AUTH_SIGNATURE_INVALID"})
	case cmp.Or(s.devices[device], scopes) != scopes:
		c.refuse(id, "NOT_PAIRED", "pairing required", object{"code": "PAIRING_REQUIRED", "requestId": rand.Text()})
	default:
		s.devices[device], s.clients[c] = scopes, true
		c.answer(id, object{"type": "hello-ok", "server": object{"bootId": s.boot}, "policy": object{"tickIntervalMs": 30_000}})
		return true
	}
	return false
}

// methods give each one's scope and parameters, of which those with ! are required.
var methods = map[string]struct {
	scope  string
	params []string
	do     func(s *Server, c *client, id string, params gjson.Result)
}{
	"agent":                 {"operator.write", []string{"message!", "idempotencyKey!", "agentId", "sessionKey", "extraSystemPrompt"}, (*Server).start},
	"agent.wait":            {"operator.write", []string{"runId!", "timeoutMs"}, (*Server).wait},
	"chat.abort":            {"operator.write", []string{"sessionKey!", "runId"}, (*Server).abort},
	"agents.list":           {"operator.read", nil, (*Server).list},
	"exec.approval.list":    {"operator.approvals", nil, (*Server).approvals},
	"exec.approval.resolve": {"operator.approvals", []string{"id!", "decision!"}, (*Server).resolve},
}

func (s *Server) handle(c *client, id, name string, params gjson.Result) {
	method, known := methods[name]
	valid := known
	for key := range params.Map() {
		valid = valid && (slices.Contains(method.params, key) || slices.Contains(method.params, key+"!"))
	}
	for _, key := range method.params {
		key, required := strings.CutSuffix(key, "!")
		valid = valid && (!required || params.Get(key).Str != "")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.clients[c]: // It was dropped while this waited.
	case !valid:
		c.refuse(id, "INVALID_REQUEST", "invalid "+name+" params", nil)
	case !c.has(method.scope):
		c.refuse(id, "FORBIDDEN", "missing scope: "+method.scope, object{"code": "MISSING_SCOPE"})
	default:
		method.do(s, c, id, params)
	}
}

func (s *Server) list(c *client, id string, _ gjson.Result) {
	var agents []object
	for name := range s.agents {
		agents = append(agents, object{"id": name})
	}
	c.answer(id, object{"agents": agents})
}
