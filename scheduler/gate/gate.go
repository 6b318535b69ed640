// Package gate is the one check that every tool call passes: is it allowed, is
// it valid, and has the right person said yes. It always judges by the
// configuration in force, however old the run.
package gate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/internal/people"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

// Tool is a tool with the rules for its use.
type Tool struct {
	tool.Tool
	// Policy is nil if it needs no approval.
	Policy *plan.Policy
	// Definition changes whenever the tool would do something else.
	Definition string
	Timeout    time.Duration
	Harmless   bool
	Idempotent bool
}

// Gate is safe for concurrent use.
type Gate struct {
	team   *team.Team
	people *people.Directory
	tools  map[string]Tool
}

// New returns the gate before a team's tools.
func New(t *team.Team, directory *people.Directory, tools map[string]Tool) *Gate {
	return &Gate{team: t, people: directory, tools: tools}
}

// Request is the wish to call a tool.
type Request struct {
	By run.Caller
	// Agent is empty for a pipeline's own step, which the file has allowed.
	Agent string
	Tool  string
	Args  map[string]any
}

// Offer lists the tools that an agent may call for this caller.
func (g *Gate) Offer(_ context.Context, a team.Agent, _ run.Caller) ([]model.Tool, error) {
	if len(a.Tools.Allow) == 0 {
		return nil, nil
	}
	var offered []model.Tool
	for _, name := range slices.Sorted(maps.Keys(g.tools)) {
		if a.Tools.Permits(name) {
			offered = append(offered, model.Tool(g.tools[name].Spec()))
		}
	}
	return offered, nil
}

// Instant reports whether Check answers for this tool without waiting on anything.
func (g *Gate) Instant(string) bool { return true }

// Check returns the call exactly as it would run now, or why it may not.
func (g *Gate) Check(_ context.Context, r Request) (*run.Call, error) {
	t, ok := g.tools[r.Tool]
	if a, _ := g.team.Agent(r.Agent); r.Agent != "" && (!ok || !a.Tools.Permits(r.Tool)) {
		return nil, fmt.Errorf("%s has no tool named %q", r.Agent, r.Tool)
	}
	if !ok {
		return nil, fmt.Errorf("the tool %q is no longer configured", r.Tool)
	}
	args, err := t.Prepare(r.Args)
	if err != nil {
		return nil, fmt.Errorf("bad arguments for %s: %w", r.Tool, err)
	}
	return &run.Call{
		Tool: r.Tool, Args: args, Definition: t.Definition, Policy: t.Policy,
		Harmless: t.Harmless, Idempotent: t.Idempotent,
	}, nil
}

// Tool returns the tool behind a call that has just passed Check.
func (g *Gate) Tool(name string) Tool { return g.tools[name] }
