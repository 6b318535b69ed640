package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tutti/tutti/classifier"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/people"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/internal/tool/command"
	"github.com/tutti/tutti/internal/tool/mcp"
	"github.com/tutti/tutti/internal/tool/web"
	"github.com/tutti/tutti/scheduler"
	"github.com/tutti/tutti/scheduler/cron"
	"github.com/tutti/tutti/scheduler/gate"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

func (g *Gateway) toolbox(t *team.Team, a, old *assembly) (box gate.Toolbox, err error) {
	box = gate.Toolbox{Shared: map[string]gate.Tool{}, Own: map[string]map[string]gate.Tool{}, Servers: map[string]gate.Server{}}
	for name, def := range t.Tools {
		if box.Shared[name], err = g.declared(name, def); err != nil {
			return box, fmt.Errorf("tool %s: %w", name, err)
		}
	}
	// It is for the classifier's plans, whose steps have no agent.
	box.Own[""] = map[string]gate.Tool{classifier.ScheduleTool: {Tool: cron.Tool{Name: classifier.ScheduleTool, Store: g.db}, Rules: gate.Rules{
		Timeout: time.Minute, Idempotent: true,
		Policy: &plan.Policy{From: []string{team.Requester}, Quorum: 1, Timeout: plan.Duration{Duration: time.Hour}},
	}}}
	for _, agent := range t.Agents() {
		if box.Own[agent.ID], err = g.builtins(t, agent, a.knowledge); err != nil {
			return box, fmt.Errorf("agent %s: %w", agent.ID, err)
		}
		g.addOpenClawTool(t, agent, box.Own[agent.ID])
	}
	for name, def := range t.MCP {
		box.Servers[name] = g.toolServer(name, def, a, old)
	}
	return box, nil
}

func (g *Gateway) wrapped(t tool.Tool) tool.Tool {
	if g.options.wrap == nil {
		return t
	}
	return g.options.wrap(t)
}

// rules takes the definition from all that is given. Secrets marshal as a mask,
// so rotating one asks nobody again.
func rules(approval team.Approval, timeout time.Duration, definition ...any) gate.Rules {
	r := gate.Rules{When: approval.When, Timeout: timeout, Definition: run.Hash(append(definition, approval))}
	if !approval.None {
		r.Policy = &approval.Policy
	}
	return r
}

func (g *Gateway) declared(name string, def team.Tool) (t gate.Tool, err error) {
	t.Rules = rules(def.Approval, def.Timeout.Duration, def)
	t.Roles, t.Lock, t.Idempotent = def.Roles, def.Lock, def.Idempotent
	switch h := def.HTTP; {
	case def.Func != nil:
		t.Tool = function(name, def)
	case h != nil:
		t.Idempotent = t.Idempotent || h.Method == http.MethodGet || h.Method == http.MethodHead
		t.Tool, err = web.Request(web.RequestConfig{
			Name: name, Description: def.Description, Params: def.Params, Timeout: def.Timeout.Duration,
			Method: h.Method, URL: h.URL, Headers: h.Headers, Body: h.Body,
		})
	default:
		t.Tool, err = g.command(name, def, def.Run)
	}
	if err != nil {
		return t, err
	}
	t.Tool = g.wrapped(t.Tool)
	for target, line := range map[*tool.Tool][]string{&t.Preview: def.Preview, &t.Recheck: def.Recheck} {
		if len(line) == 0 {
			continue
		}
		built, err := g.command(name, def, line)
		if err != nil {
			return t, err
		}
		*target = g.wrapped(built)
	}
	return t, nil
}

func function(name string, def team.Tool) tool.Tool {
	return tool.Typed{Name: name, Description: def.Description, Params: def.Params, Do: func(ctx context.Context, call tool.Call) (tool.Result, error) {
		output, err := def.Func(ctx, call.Key, call.Args)
		switch {
		case err == nil:
			return tool.Result{Output: output}, nil
		case ctx.Err() != nil:
			return tool.Result{Output: output}, fmt.Errorf("%w, so %w", context.Cause(ctx), tool.ErrUnknownOutcome)
		}
		return tool.Result{Output: strings.TrimSpace(output + "\n" + err.Error()), Failed: true}, nil
	}}
}

func (g *Gateway) command(name string, def team.Tool, line []string) (*command.Command, error) {
	return command.New(command.Config{
		Spec: tool.Spec{Name: name, Description: def.Description, Schema: def.Params.Schema()},
		Run:  line, Dir: def.Dir, Env: command.Environ(def.Environment()), Timeout: def.Timeout.Duration,
		Validate: def.Params.Check, StateDir: scheduler.CommandDir(g.dir),
	})
}

// roleCommands returns the commands that say who is on call.
func (g *Gateway) roleCommands(t *team.Team) (map[string]people.Command, error) {
	commands := map[string]people.Command{}
	for name, role := range t.Roles {
		if len(role.Run) == 0 {
			continue
		}
		built, err := g.command(name, team.Tool{Process: role.Process, Timeout: role.Timeout}, role.Run)
		if err != nil {
			return nil, fmt.Errorf("role %s: %w", name, err)
		}
		commands[name] = func(ctx context.Context) (string, error) {
			r, err := built.Run(ctx, tool.Call{Key: "role-" + run.NewCode()})
			if err == nil && r.Failed {
				err = fmt.Errorf("its command failed: %s", clip.Line(g.current.Load().crew.Mask.Text(r.Output), 200))
			}
			return r.Output, err
		}
	}
	return commands, nil
}

// toolServer keeps a running MCP server through a reload that leaves it unchanged.
func (g *Gateway) toolServer(name string, def team.MCPServer, a, old *assembly) gate.Server {
	cfg := mcp.Config{Name: name, Run: def.Run, Dir: def.Dir, Env: def.Environment(), URL: def.URL, Headers: def.Headers, Timeout: def.Timeout.Duration}
	server := old.servers[name]
	if settings := run.Hash(cfg); server.settings != settings {
		cfg.Log = g.log
		server = mcpServer{mcp.New(cfg), settings}
	}
	a.servers[name] = server
	s := gate.Server{Rules: rules(def.Approval, def.Timeout.Duration, def), Exempt: def.Exempt}
	s.Roles = def.Roles
	s.Tools = func(ctx context.Context) (wrapped []tool.Tool, _ error) {
		tools, err := server.Tools(ctx)
		for _, t := range tools {
			wrapped = append(wrapped, g.wrapped(t))
		}
		return wrapped, err
	}
	return s
}
