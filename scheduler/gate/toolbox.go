package gate

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

// Rules say how a tool may be used.
type Rules struct {
	// Policy is nil if it needs no approval. When, if set, says which calls do.
	Policy *plan.Policy
	When   string
	// Roles, if any, are the only ones for whom it runs.
	Roles []string
	// Lock is a template over its arguments.
	Lock string
	// Preview and Recheck, which may be nil, take the same arguments.
	Preview, Recheck tool.Tool
	// Definition changes whenever the tool would do something else.
	Definition string
	Timeout    time.Duration
	Harmless   bool
	Idempotent bool
}

// Tool is a tool with the rules for its use.
type Tool struct {
	tool.Tool
	Rules
}

// Server is a source of tools that are known only once it has been asked.
type Server struct {
	Tools func(context.Context) ([]tool.Tool, error)
	Rules
	// Exempt holds globs for the tools that need no approval.
	Exempt []string
}

// Toolbox is all of a team's tools.
type Toolbox struct {
	Shared map[string]Tool
	// Own holds the built-in tools of each agent.
	Own     map[string]map[string]Tool
	Servers map[string]Server
}

func (b Toolbox) local(agent, name string) (Tool, bool) {
	t, ok := b.Shared[name]
	if !ok {
		t, ok = b.Own[agent][name]
	}
	return t, ok
}

func (b Toolbox) server(name string) (Server, bool) {
	prefix, _, ofServer := strings.Cut(name, team.ServerSeparator)
	s, ok := b.Servers[prefix]
	return s, ok && ofServer
}

// rules needs no answer from a server.
func (b Toolbox) rules(agent, name string) (Rules, bool) {
	s, ok := b.server(name)
	if !ok {
		t, ok := b.local(agent, name)
		return t.Rules, ok
	}
	if _, bare, _ := strings.Cut(name, team.ServerSeparator); team.Matches(s.Exempt, bare) || team.Matches(s.Exempt, name) {
		s.Policy = nil
	}
	return s.Rules, true
}

func (b Toolbox) find(ctx context.Context, agent, name string) (Tool, error) {
	if t, ok := b.local(agent, name); ok {
		return t, nil
	}
	if s, ok := b.server(name); ok {
		tools, err := s.Tools(ctx)
		if err != nil {
			return Tool{}, err
		}
		for _, t := range tools {
			if spec := t.Spec(); spec.Name == name {
				rules, _ := b.rules(agent, name)
				rules.Definition = run.Hash([]any{rules.Definition, spec})
				return Tool{t, rules}, nil
			}
		}
	}
	return Tool{}, fmt.Errorf("there is no tool named %q", name)
}
