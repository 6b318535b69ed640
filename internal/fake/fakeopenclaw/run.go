package fakeopenclaw

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Agent does a run's work and returns its answer. It should stop when the run's context ends.
type Agent func(*Run) (string, error)

// Run is one turn of an agent.
type Run struct {
	context.Context
	ID, Session, Message, System string
	// Owner says that an admin started it.
	Owner bool

	server *Server
	by     *client
	cancel context.CancelFunc
	done   chan struct{}
	// result and summary are the end as a start and a wait report it.
	result, summary object
}

type approval struct {
	id, decision string
	request      object
	decided      chan struct{}
}

// Started lists every run that has started.
func (s *Server) Started() []*Run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.started)
}

func (s *Server) start(c *client, id string, p gjson.Result) {
	key, name := p.Get("idempotencyKey").Str, p.Get("agentId").Str
	agent, known := s.agents[name]
	switch r := s.runs[key]; {
	case !known:
		c.refuse(id, "INVALID_REQUEST", fmt.Sprintf("invalid agent params: unknown agent id %q", name), nil)
	case !strings.HasPrefix(p.Get("sessionKey").Str, "agent:"+name+":"):
		c.refuse(id, "INVALID_REQUEST", "invalid agent params: agent does not match session key", nil)
	case r != nil && r.result != nil:
		c.answer(id, r.result)
	case r != nil:
		c.answer(id, object{"runId": key, "status": "in_flight"})
	default:
		r = &Run{
			ID: key, Session: p.Get("sessionKey").Str, Message: p.Get("message").Str, System: p.Get("extraSystemPrompt").Str,
			Owner: c.has("operator.admin"), server: s, by: c, done: make(chan struct{}),
		}
		r.Context, r.cancel = context.WithCancel(context.Background())
		s.runs[key], s.started = r, append(s.started, r)
		c.answer(id, object{"runId": key, "status": "accepted"})
		go func() { c.answer(id, r.finish(agent(r))) }()
	}
}

func (r *Run) finish(text string, err error) object {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	defer close(r.done)
	const replyLimit = 4096
	status := "ok"
	if err != nil {
		status, text = "error", err.Error()
	}
	usage := object{"input": 100, "output": 7, "cacheRead": 20, "cacheWrite": 0, "cost": object{"total": 0}}
	r.result = object{"runId": r.ID, "status": status, "result": object{"payloads": []object{{"text": text}}, "meta": object{"agentMeta": object{"usage": usage}}}}
	r.summary = object{"runId": r.ID, "status": status, "endedAt": time.Now().UnixMilli(), "terminalReply": object{"text": text[:min(len(text), replyLimit)]}}
	if r.Err() != nil {
		r.result = object{"runId": r.ID, "status": "timeout", "summary": "aborted", "stopReason": "rpc"}
		r.summary = object{"runId": r.ID, "status": "error", "endedAt": time.Now().UnixMilli(), "stopReason": "rpc"}
	}
	return r.result
}

func (s *Server) wait(c *client, id string, p gjson.Result) {
	r := s.runs[p.Get("runId").Str]
	if r == nil { // Waiting for a run that is not there is no error.
		r = &Run{}
	}
	go func() {
		select {
		case <-r.done:
			c.answer(id, r.summary)
		case <-time.After(time.Duration(p.Get("timeoutMs").Int()) * time.Millisecond):
			c.answer(id, object{"runId": p.Get("runId").Str, "status": "timeout"})
		}
	}()
}

func (s *Server) abort(c *client, id string, p gjson.Result) {
	r := s.runs[p.Get("runId").Str]
	going := r != nil && r.result == nil && r.Session == p.Get("sessionKey").Str
	if going {
		r.cancel()
	}
	c.answer(id, object{"ok": true, "aborted": going})
}

// Write streams the answer so far.
func (r *Run) Write(text string) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	for c := range r.server.clients {
		c.send(object{"type": "event", "event": "agent", "payload": object{"runId": r.ID, "stream": "assistant", "data": object{"text": text}}})
	}
}

// Ask reports whether a command may run. Only admins that take approvals are
// asked, and without one the answer is no.
func (r *Run) Ask(command string) bool {
	s := r.server
	a := &approval{id: rand.Text(), decided: make(chan struct{}), request: object{"command": command, "cwd": "/srv", "host": "gateway", "nodeId": nil, "runId": r.ID}}
	s.mu.Lock()
	heard := false
	for c := range s.clients {
		if c.has("operator.admin") && slices.Contains(c.caps, "exec-approvals") && r.by.has("operator.approvals") {
			heard = true
			c.send(object{"type": "event", "event": "exec.approval.requested", "payload": object{"id": a.id, "request": a.request}})
		}
	}
	if heard {
		s.pending = append(s.pending, a)
	}
	if s.mu.Unlock(); !heard {
		return false
	}
	select {
	case <-a.decided:
		return a.decision == "allow-once"
	case <-r.Done():
		return false
	}
}

func (s *Server) approvals(c *client, id string, _ gjson.Result) {
	open := []object{}
	for _, a := range s.pending {
		if a.decision == "" && c.has("operator.admin") {
			open = append(open, object{"id": a.id, "request": a.request})
		}
	}
	c.answer(id, open)
}

func (s *Server) resolve(c *client, id string, p gjson.Result) {
	i, decision := slices.IndexFunc(s.pending, func(a *approval) bool { return a.id == p.Get("id").Str }), p.Get("decision").Str
	switch {
	case decision != "allow-once" && decision != "deny":
		c.refuse(id, "INVALID_REQUEST", "invalid decision", nil)
	case i < 0 || !c.has("operator.admin"):
		c.refuse(id, "INVALID_REQUEST", "unknown or expired approval id", object{"reason": "APPROVAL_NOT_FOUND"})
	case s.pending[i].decision == "":
		s.pending[i].decision = decision
		close(s.pending[i].decided)
		fallthrough
	case s.pending[i].decision == decision:
		c.answer(id, object{"ok": true})
	default:
		c.refuse(id, "INVALID_REQUEST", "approval already resolved", object{"reason": "APPROVAL_ALREADY_RESOLVED"})
	}
}
