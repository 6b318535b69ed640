// Package mcp offers the tools of Model Context Protocol servers.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"
	"golang.org/x/sync/singleflight"

	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/internal/tool/web"
)

const (
	defaultTimeout = 5 * time.Minute
	// startTimeout leaves time for a launcher such as npx to download the server.
	startTimeout = time.Minute
	// pause is how long a server that failed to start is left alone.
	pause = 5 * time.Second
)

var errClosed = errors.New("it has been shut down")

// Config describes one server. It has either Run or URL.
type Config struct {
	Name string
	// Run is a program that speaks on its standard input and output.
	Run []string
	Dir string
	Env map[string]string // beside PATH and HOME
	// URL is an endpoint for streamable HTTP.
	URL     string
	Headers map[string]string
	Timeout time.Duration // of one call; 0 means 5 minutes
	Log     zerolog.Logger
}

// Server is started when first needed, and again when it has died. It is safe for concurrent use.
type Server struct {
	cfg     Config
	life    context.Context
	end     context.CancelCauseFunc
	flights singleflight.Group
	open    sync.WaitGroup // sessions, and tries to start one

	mu      sync.Mutex
	current listing
	failure error
	retryAt time.Time
	users   int // calls and listings under way
	retired bool
}

// listing is what a session last said that it offers.
type listing struct {
	session *session
	tools   []tool.Tool
	changes int64 // the session's count when it was asked
}

func (l listing) fresh() bool {
	return l.session != nil && l.session.alive() && l.session.changes.Load() == l.changes
}

// New starts nothing.
func New(cfg Config) *Server {
	cfg.Log = cfg.Log.With().Str("mcp", cfg.Name).Logger()
	life, end := context.WithCancelCause(context.Background())
	return &Server{cfg: cfg, life: life, end: end}
}

// Tools returns the server's tools, by name. It asks the server only when that has restarted or announced a change.
func (s *Server) Tools(ctx context.Context) (_ []tool.Tool, err error) {
	s.mu.Lock()
	l := s.current
	s.mu.Unlock()
	if !l.fresh() {
		defer s.use()()
		l, err = s.list(ctx)
	}
	return slices.Clone(l.tools), err
}

// Retire stops the server as soon as nothing uses it. A late call starts it again,
// for that call alone.
func (s *Server) Retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = true
	s.stopIfRetired()
}

// use keeps a retired server going until done is called.
func (s *Server) use() (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.users--
		s.stopIfRetired()
	}
}

// stopIfRetired needs mu held.
func (s *Server) stopIfRetired() {
	if s.retired && s.users == 0 && s.current.session != nil {
		s.current.session.retire()
	}
}

// Close cuts off running calls, stops the server and waits for that.
func (s *Server) Close() {
	s.mu.Lock()
	s.end(errClosed)
	s.mu.Unlock()
	s.open.Wait()
}

// list asks the server for its tools. Callers share one try, and one who gives up does not end it.
func (s *Server) list(ctx context.Context) (listing, error) {
	select {
	case <-ctx.Done():
		return listing{}, fmt.Errorf("MCP server %s has not answered: %w", s.cfg.Name, context.Cause(ctx))
	case r := <-s.flights.DoChan("", func() (any, error) { return s.refresh() }):
		if r.Err != nil {
			return listing{}, fmt.Errorf("MCP server %s: %w", s.cfg.Name, r.Err)
		}
		return r.Val.(listing), nil
	}
}

func (s *Server) refresh() (l listing, err error) {
	s.mu.Lock()
	if err = context.Cause(s.life); err == nil && time.Now().Before(s.retryAt) {
		err = s.failure
	}
	if err != nil {
		s.mu.Unlock()
		return l, err
	}
	session := s.current.session
	s.open.Add(1)
	defer s.open.Done()
	s.mu.Unlock()

	if session != nil && session.alive() {
		l, err = s.ask(session)
	}
	if l.session == nil {
		if session, err = s.connect(); err == nil {
			l, err = s.ask(session)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current, s.failure = l, err; err != nil {
		s.retryAt = time.Now().Add(pause)
	}
	s.stopIfRetired() // Whoever asked may have given up.
	return l, err
}

// ask lists a session's tools, and retires a session that cannot.
func (s *Server) ask(session *session) (listing, error) {
	const maxTools = 1000
	ctx, cancel := context.WithTimeout(s.life, startTimeout)
	defer cancel()
	changes := session.changes.Load()
	var offered []*sdk.Tool
	for def, err := range session.Tools(ctx, nil) {
		if err == nil && len(offered) == maxTools {
			err = fmt.Errorf("it has more than %d", maxTools)
		}
		if err != nil {
			session.retire()
			return listing{}, fmt.Errorf("cannot list its tools: %w", web.WithoutURL(err))
		}
		offered = append(offered, def)
	}
	return listing{session, s.wrap(offered), changes}, nil
}
