package fakemodel

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"
)

const maxBody = 32 << 20

// Options may be left zero.
type Options struct {
	// APIKey, if set, is the only key accepted.
	APIKey string
	// CountOnly keeps no requests, for benchmarks.
	CountOnly bool
}

// Server is a running fake.
type Server struct {
	// URL is the base_url for every provider. It ends in /v1.
	URL string

	opts        Options
	handler     Handler
	http        http.Server
	count       atomic.Int64
	connections atomic.Int64

	mu       sync.Mutex
	requests []*Request
	rejected []string
}

// wire is one format.
type wire interface {
	key(http.Header) string
	// parse fills in the request, and notes what is wrong with it.
	parse(p *parser, body gjson.Result)
	errorBody(status int, message string) string
	tooLong() string
	stream(*answer)
	whole(*answer) string
}

// Start serves on a free loopback port until Close.
func Start(opts Options, handler Handler) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{URL: "http://" + listener.Addr().String() + "/v1", opts: opts, handler: handler}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/messages", s.serve(Anthropic, messagesWire{}))
	mux.Handle("POST /v1/responses", s.serve(Responses, responsesWire{}))
	mux.Handle("POST /v1/chat/completions", s.serve(Chat, chatWire{}))
	s.http.Handler = mux
	s.http.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	go func() { _ = s.http.Serve(listener) }()
	return s, nil
}

// Close drops every connection.
func (s *Server) Close() { s.http.Close() }

// Count returns how many requests have reached the handler.
func (s *Server) Count() int { return int(s.count.Load()) }

// Connections returns how many connections clients have opened.
func (s *Server) Connections() int { return int(s.connections.Load()) }

// Requests returns the requests that have reached the handler, oldest first.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Rejected returns why each of the other requests was refused.
func (s *Server) Rejected() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.rejected)
}

func (s *Server) serve(format Format, wire wire) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req := &Request{Format: format, Header: r.Header}
		if status, err := s.read(req, wire, r); err != nil {
			if r.Context().Err() == nil {
				s.mu.Lock()
				s.rejected = append(s.rejected, err.Error())
				s.mu.Unlock()
			}
			sendJSON(w, status, wire.errorBody(status, err.Error()))
			return
		}
		if !s.opts.CountOnly {
			s.mu.Lock()
			s.requests = append(s.requests, req)
			s.mu.Unlock()
		}
		serial := s.count.Add(1)
		respond(wire, newAnswer(w, req, s.handler(r.Context(), req), serial))
	}
}

func (s *Server) read(req *Request, wire wire, r *http.Request) (status int, err error) {
	if key := wire.key(r.Header); s.opts.APIKey != "" && key != s.opts.APIKey {
		return http.StatusUnauthorized, fmt.Errorf("incorrect API key provided: %s", key)
	}
	body := bytes.NewBuffer(make([]byte, 0, min(r.ContentLength, maxBody)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(nil, r.Body, maxBody)); err != nil {
		return http.StatusRequestEntityTooLarge, err
	}
	req.Body, req.Size = body.Bytes(), body.Len()
	if !gjson.ValidBytes(req.Body) {
		return http.StatusBadRequest, errors.New("the body is not JSON")
	}
	p := &parser{Request: req}
	wire.parse(p, gjson.ParseBytes(req.Body))
	p.checkConversation()
	return http.StatusBadRequest, p.err
}

func respond(wire wire, a *answer) {
	if a.RetryAfter > 0 {
		a.w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(a.RetryAfter.Seconds()))))
	}
	switch {
	case a.TooLong:
		sendJSON(a.w, http.StatusBadRequest, wire.tooLong())
	case a.Status != 0, a.Error != "" && !a.req.Stream:
		status := cmp.Or(a.Status, http.StatusInternalServerError)
		sendJSON(a.w, status, wire.errorBody(status, cmp.Or(a.Error, http.StatusText(status))))
	case a.req.Stream:
		a.w.Header().Set("Content-Type", "text/event-stream")
		wire.stream(a)
		a.send(a.Drop)
	case !a.Cut && !a.Drop:
		sendJSON(a.w, http.StatusOK, wire.whole(a))
	}
	if a.Drop || a.Cut && !a.req.Stream {
		panic(http.ErrAbortHandler)
	}
}

func sendJSON(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(body))
}
