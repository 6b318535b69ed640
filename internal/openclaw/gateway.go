// Package openclaw runs agents on an OpenClaw gateway, and writes a team as a
// configuration for one.
package openclaw

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"

	"github.com/tutti/tutti/internal/poke"
)

// Provider is the provider of a model that is an OpenClaw agent.
const Provider = "openclaw"

var errClosed = errors.New("the connection to OpenClaw has been closed")

// Gateway is the way to one OpenClaw gateway. It connects when first needed, and
// again after a break. It is safe for concurrent use.
type Gateway struct {
	url, token string
	seed       func() ([]byte, error)
	log        zerolog.Logger
	// Only an admin is shown approvals, but a turn that an admin starts has the
	// rights of OpenClaw's owner. So each has a connection, and a device, of its own.
	turns, approvals link

	mu       sync.Mutex
	watchers map[string]*watcher // by OpenClaw's run id
}

// link is a connection that is made anew when it has ended.
type link struct {
	name   string
	scopes []string
	// held is a lock that can be given up waiting for. It guards socket and closed.
	held   chan struct{}
	socket *socket
	closed bool
}

// watcher holds the latest news of a run.
type watcher struct {
	news chan struct{}

	mu             sync.Mutex
	text, preamble string
	asked          bool
}

// NewGateway does no I/O. seed gives the secret from which the devices' keys are
// made; OpenClaw pairs with those, so it should stay the same.
func NewGateway(url, token string, seed func() ([]byte, error), log zerolog.Logger) *Gateway {
	return &Gateway{
		url: url, token: token, seed: seed, log: log, watchers: map[string]*watcher{},
		// A run cannot ask for an approval unless its own connection has that scope.
		turns:     link{name: "turns", scopes: []string{"operator.read", "operator.write", "operator.approvals"}, held: make(chan struct{}, 1)},
		approvals: link{name: "approvals", scopes: []string{"operator.admin"}, held: make(chan struct{}, 1)},
	}
}

// Close ends the connections. Runs on OpenClaw carry on.
func (g *Gateway) Close() {
	for _, l := range []*link{&g.turns, &g.approvals} {
		l.held <- struct{}{}
		if l.closed = true; l.socket != nil {
			l.socket.end(errClosed)
		}
		<-l.held
	}
}

func (g *Gateway) connect(ctx context.Context, l *link) (*socket, error) {
	select {
	case l.held <- struct{}{}:
		defer func() { <-l.held }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if l.closed {
		return nil, errClosed
	}
	if l.socket != nil && l.socket.ended.Err() == nil {
		return l.socket, nil
	}
	seed, err := g.seed()
	if err != nil {
		return nil, fmt.Errorf("its device key: %w", err)
	}
	own := sha256.Sum256(append([]byte(l.name), seed...))
	s, err := dial(ctx, g.url, identity{g.token, ed25519.NewKeyFromSeed(own[:]), l.scopes}, func(name string, payload gjson.Result) {
		// Both connections are told of text.
		if l == &g.turns || name != "agent" {
			g.hear(name, payload)
		}
	})
	if err != nil {
		return nil, err
	}
	g.log.Info().Str("link", l.name).Msg("OpenClaw connected")
	context.AfterFunc(s.ended, func() {
		if why := context.Cause(s.ended); !errors.Is(why, errClosed) {
			g.log.Warn().Err(why).Str("link", l.name).Msg("OpenClaw disconnected")
		}
	})
	l.socket = s
	return s, nil
}

func (g *Gateway) call(ctx context.Context, l *link, method string, params object) (gjson.Result, error) {
	s, err := g.connect(ctx, l)
	if err != nil {
		return gjson.Result{}, err
	}
	return s.call(ctx, method, params)
}

// persist tries again for as long as OpenClaw is away.
func persist(ctx context.Context, try func() error) error {
	var away error
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		switch err := try(); {
		case err != nil && ctx.Err() != nil:
			return errors.Join(context.Cause(ctx), away)
		case !errors.Is(err, errAway):
			return err
		default:
			away = err
		}
		if sleep(ctx, pause) != nil {
			return fmt.Errorf("%w; %w", context.Cause(ctx), away)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (g *Gateway) watch(runID string) (_ *watcher, stop func()) {
	w := &watcher{news: make(chan struct{}, 1)}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.watchers[runID] = w
	return w, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.watchers[runID] == w {
			delete(g.watchers, runID)
		}
	}
}

func (g *Gateway) hear(name string, event gjson.Result) {
	runID, asks := event.Get("runId").Str, name == "exec.approval.requested"
	if asks {
		runID = event.Get("request.runId").Str
	}
	g.mu.Lock()
	w := g.watchers[runID]
	g.mu.Unlock()
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case asks:
		w.asked = true
	case name == "agent" && event.Get("stream").Str == "assistant":
		w.text = event.Get("data.text").Str
	case name == "agent" && event.Get("data.kind").Str == "preamble":
		w.preamble = event.Get("data.progressText").Str
	default:
		return
	}
	poke.Send(w.news)
}

// take returns the text so far, what was said before a command, and whether an
// approval has been asked for since the last time.
func (w *watcher) take() (text, preamble string, asked bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	asked, w.asked = w.asked, false
	return w.text, w.preamble, asked
}
