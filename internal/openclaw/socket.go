package openclaw

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"github.com/tutti/tutti/internal/clip"
)

const (
	protocol      = 4
	maxFrame      = 32 << 20
	handshakeTime = 20 * time.Second
	writeTime     = 10 * time.Second
)

// errAway is wrapped by the failures that asking again may mend.
var errAway = errors.New("OpenClaw cannot be reached")

// refusal is OpenClaw's own no.
type refusal struct{ gjson.Result }

func (r refusal) Error() string {
	text := "OpenClaw says: " + clip.Line(r.Get("message").Str, 300)
	if r.Get("details.code").Str == "PAIRING_REQUIRED" {
		text += "; on its host, run: openclaw devices approve " + cmp.Or(r.Get("details.requestId").Str, "REQUEST")
	}
	return text
}

func (r refusal) Is(target error) bool { return target == errAway && r.Get("retryable").Bool() }

// socket is one signed-in connection. Any fault ends it for good.
type socket struct {
	conn *websocket.Conn
	// ended is done once the connection is, and its cause says why.
	ended context.Context
	end   context.CancelCauseFunc
	// boot differs after OpenClaw restarts, and skew is how far its clock is ahead.
	boot string
	skew time.Duration

	mu      sync.Mutex
	lastID  int
	waiting map[string]chan gjson.Result
}

// identity is who a connection signs in as.
type identity struct {
	token  string
	key    ed25519.PrivateKey
	scopes []string
}

func dial(ctx context.Context, url string, as identity, onEvent func(name string, payload gjson.Result)) (*socket, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	conn, response, err := websocket.Dial(ctx, url, nil) //nolint:bodyclose // Dial closes it.
	if err != nil && response != nil && response.StatusCode < 500 {
		return nil, fmt.Errorf("what answers at base_url is no OpenClaw gateway: %s", response.Status)
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", errAway, err)
	}
	conn.SetReadLimit(maxFrame)
	s := &socket{conn: conn, waiting: map[string]chan gjson.Result{}}
	s.ended, s.end = context.WithCancelCause(context.Background())
	context.AfterFunc(s.ended, func() { _ = conn.CloseNow() })
	hello, err := s.signIn(ctx, as)
	if err != nil {
		s.end(err)
		return nil, err
	}
	s.boot = hello.Get("server.bootId").Str
	tick := time.Duration(cmp.Or(hello.Get("policy.tickIntervalMs").Int(), 30_000)) * time.Millisecond
	go s.listen(3*tick, onEvent)
	return s, nil
}

func (s *socket) signIn(ctx context.Context, as identity) (hello gjson.Result, err error) {
	frame, err := s.read(ctx)
	if err != nil {
		return hello, err
	}
	if frame.Get("event").Str != "connect.challenge" {
		return hello, errors.New("what answers at base_url is no OpenClaw gateway: it sent no challenge")
	}
	nonce, now := frame.Get("payload.nonce").Str, frame.Get("payload.ts").Int()
	s.skew = time.Until(time.UnixMilli(now))
	public := as.key.Public().(ed25519.PublicKey)
	digest := sha256.Sum256(public)
	device, encode := hex.EncodeToString(digest[:]), base64.RawURLEncoding.EncodeToString
	// Client ids and modes are closed lists, of which cli is the nearest.
	signed := strings.Join([]string{"v3", device, "cli", "cli", "operator", strings.Join(as.scopes, ","), strconv.FormatInt(now, 10), as.token, nonce, runtime.GOOS, ""}, "|")
	err = s.write("connect", "connect", object{
		"minProtocol": protocol, "maxProtocol": protocol, "role": "operator", "scopes": as.scopes, "caps": []string{"exec-approvals"},
		"client": object{"id": "cli", "mode": "cli", "displayName": "Tutti", "version": "1", "platform": runtime.GOOS},
		"auth":   object{"token": as.token},
		"device": object{"id": device, "publicKey": encode(public), "signature": encode(ed25519.Sign(as.key, []byte(signed))), "signedAt": now, "nonce": nonce},
	})
	for err == nil && frame.Get("id").Str != "connect" {
		frame, err = s.read(ctx)
	}
	if err != nil {
		return hello, err
	}
	return payload(frame)
}

type object = map[string]any

func payload(response gjson.Result) (gjson.Result, error) {
	if !response.Get("ok").Bool() {
		return gjson.Result{}, refusal{response.Get("error")}
	}
	return response.Get("payload"), nil
}

func (s *socket) read(ctx context.Context) (gjson.Result, error) {
	_, data, err := s.conn.Read(ctx)
	return gjson.ParseBytes(data), s.broken(err)
}

func (s *socket) write(id, method string, params object) error {
	data, err := json.Marshal(object{"type": "req", "id": id, "method": method, "params": params})
	if err != nil {
		return err
	}
	// A write that is given up closes the connection, so no caller's context may reach it.
	ctx, cancel := context.WithTimeout(s.ended, writeTime)
	defer cancel()
	return s.broken(s.conn.Write(ctx, websocket.MessageText, data))
}

func (s *socket) broken(err error) error {
	if err == nil {
		return nil
	}
	s.end(fmt.Errorf("%w: %w", errAway, err))
	return context.Cause(s.ended)
}

// listen hands out frames until the connection breaks, or its ticks stop.
func (s *socket) listen(patience time.Duration, onEvent func(string, gjson.Result)) {
	for {
		ctx, cancel := context.WithTimeout(s.ended, patience)
		frame, err := s.read(ctx)
		if cancel(); err != nil {
			return
		}
		if frame.Get("type").Str == "event" {
			onEvent(frame.Get("event").Str, frame.Get("payload"))
			continue
		}
		s.mu.Lock()
		select {
		case s.waiting[frame.Get("id").Str] <- frame:
		default:
		}
		s.mu.Unlock()
	}
}

// call returns the first response to a request.
func (s *socket) call(ctx context.Context, method string, params object) (gjson.Result, error) {
	response := make(chan gjson.Result, 1)
	s.mu.Lock()
	s.lastID++
	id := strconv.Itoa(s.lastID)
	s.waiting[id] = response
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, id)
	}()
	if err := s.write(id, method, params); err != nil {
		return gjson.Result{}, err
	}
	select {
	case frame := <-response:
		return payload(frame)
	case <-s.ended.Done():
		return gjson.Result{}, context.Cause(s.ended)
	case <-ctx.Done():
		return gjson.Result{}, ctx.Err()
	}
}
