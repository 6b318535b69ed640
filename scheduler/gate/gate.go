// Package gate is the one check that every tool call passes: is it allowed, is
// it valid, and has the right person said yes. It always judges by the
// configuration in force, however old the run.
package gate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/internal/people"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

const (
	// lookTimeout bounds a preview or a recheck.
	lookTimeout = 5 * time.Minute
	// maxPreview is how much of a preview a card shows.
	maxPreview = 12 << 10
)

// Gate is safe for concurrent use.
type Gate struct {
	team   *team.Team
	people *people.Directory
	tools  Toolbox
	mask   func(string) string
	log    zerolog.Logger
}

// New returns the gate before a team's tools.
func New(t *team.Team, directory *people.Directory, tools Toolbox, mask func(string) string, log zerolog.Logger) *Gate {
	return &Gate{team: t, people: directory, tools: tools, mask: mask, log: log}
}

// Request is the wish to call a tool.
type Request struct {
	By run.Caller
	// Agent is empty for a pipeline's own step, which the file has allowed.
	Agent string
	Tool  string
	Args  map[string]any
}

// Offer lists the tools that an agent may call for this caller, in a stable order.
func (g *Gate) Offer(ctx context.Context, a team.Agent, by run.Caller) ([]model.Tool, error) {
	if len(a.Tools.Allow) == 0 {
		return nil, nil
	}
	specs := map[string]tool.Spec{}
	offer := func(t tool.Tool, rules Rules) {
		if spec := t.Spec(); a.Tools.Permits(spec.Name) && g.mayUse(ctx, by, rules) {
			specs[spec.Name] = spec
		}
	}
	for _, tools := range []map[string]Tool{g.tools.Own[a.ID], g.tools.Shared} {
		for _, t := range tools {
			offer(t, t.Rules)
		}
	}
	for name, s := range g.tools.Servers {
		if !a.Tools.Reaches(name) || !g.mayUse(ctx, by, s.Rules) {
			continue
		}
		tools, err := s.Tools(ctx)
		if err != nil {
			return nil, fmt.Errorf("the tools of %s cannot be listed: %w", name, err)
		}
		for _, t := range tools {
			offer(t, Rules{})
		}
	}
	var offered []model.Tool
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		offered = append(offered, model.Tool(specs[name]))
	}
	return offered, nil
}

func (g *Gate) mayUse(ctx context.Context, by run.Caller, rules Rules) bool {
	return len(rules.Roles) == 0 || g.people.May(ctx, by, rules.Roles...)
}

// Instant reports whether Check answers for this tool without waiting on anything.
func (g *Gate) Instant(agent, name string) bool {
	t, ok := g.tools.local(agent, name)
	return ok && t.Preview == nil && t.Recheck == nil && len(t.Roles) == 0
}

// Checked is a call that may go ahead once it is approved, with the tool that makes it.
type Checked struct {
	run.Call
	Tool Tool
}

// Check returns the call exactly as it would run now, or why it may not.
func (g *Gate) Check(ctx context.Context, r Request) (*Checked, error) {
	if a, _ := g.team.Agent(r.Agent); r.Agent != "" && !a.Tools.Permits(r.Tool) {
		return nil, fmt.Errorf("%s has no tool named %q", r.Agent, r.Tool)
	}
	t, err := g.tools.find(ctx, r.Agent, r.Tool)
	if err != nil {
		return nil, err
	}
	if !g.mayUse(ctx, r.By, t.Rules) {
		return nil, fmt.Errorf("%s runs only for %s, and %s asked", r.Tool, strings.Join(t.Roles, " or "), r.By)
	}
	args, err := t.Prepare(r.Args)
	if err != nil {
		return nil, fmt.Errorf("bad arguments for %s: %w", r.Tool, err)
	}
	c := &Checked{Tool: t, Call: run.Call{Tool: r.Tool, Args: args, Definition: t.Definition, Harmless: t.Harmless, Idempotent: t.Idempotent}}
	if c.Lock, err = plan.Fill(t.Lock, func(name string) (any, bool) { return args[name], true }); err != nil {
		return nil, fmt.Errorf("the lock of %s: %w", r.Tool, err)
	}
	if t.Policy == nil || !g.applies(t.When, r.Tool, args) {
		return c, nil
	}
	c.Policy = t.Policy
	preview, err := g.look(ctx, t.Preview, "preview", args)
	if err != nil {
		return nil, err
	}
	recheck, err := g.look(ctx, t.Recheck, "recheck", args)
	if c.Preview = clip.Middle(preview, maxPreview); t.Preview != nil || t.Recheck != nil {
		c.Recheck = run.Hash([]string{preview, recheck}) // It covers what the card leaves out.
	}
	return c, err
}

// applies reports whether a call needs its tool's approval. It does unless the
// condition is plainly false.
func (g *Gate) applies(when, name string, args map[string]any) bool {
	if when == "" {
		return true
	}
	value, err := plan.Eval(when, plan.Params(nil).Scope(map[string]any{"args": args, "tool": name}))
	if err != nil {
		g.log.Warn().Err(err).Str("tool", name).Msg("approval.when has no answer, so the call needs approval")
	}
	return value != false
}

// look runs a command that changes nothing.
func (g *Gate) look(ctx context.Context, command tool.Tool, what string, args map[string]any) (string, error) {
	if command == nil {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	r, err := command.Run(ctx, tool.Call{Key: what + "-" + run.NewCode(), Args: args})
	output := strings.TrimRight(g.mask(strings.ToValidUTF8(r.Output, "\uFFFD")), "\r\n")
	switch name := command.Spec().Name; {
	case err != nil:
		return "", fmt.Errorf("the %s of %s failed, so it was not run: %w", what, name, err)
	case r.Failed:
		return "", fmt.Errorf("the %s of %s failed, so it was not run: %s", what, name, clip.Middle(output, 1000))
	}
	return output, nil
}
