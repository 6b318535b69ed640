package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/tutti/tutti/internal/secret"
	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/internal/tool/files"
	"github.com/tutti/tutti/internal/tool/knowledge"
	"github.com/tutti/tutti/internal/tool/shell"
	"github.com/tutti/tutti/internal/tool/web"
	"github.com/tutti/tutti/internal/workspace"
	"github.com/tutti/tutti/scheduler"
	"github.com/tutti/tutti/scheduler/gate"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

const (
	builtinTimeout = 2 * time.Minute
	maxChoices     = 20
)

// builtins returns the built-in tools that an agent's rules permit.
func (g *Gateway) builtins(t *team.Team, a team.Agent, base *knowledge.Base) (map[string]gate.Tool, error) {
	if len(a.Tools.Allow) == 0 {
		return nil, nil
	}
	hidden := []string{cmp.Or(t.File, filepath.Join(t.Dir, "tutti.yaml")), filepath.Join(t.Dir, ".env"), g.dir}
	var all []tool.Tool
	for _, built := range files.Tools(files.Config{Dir: a.Workspace, Hidden: hidden}) {
		all = append(all, g.roaming(t, a, built))
	}
	if len(t.Fetch.Hosts) > 0 {
		all = append(all, web.Fetch(web.Config{Hosts: t.Fetch.Hosts}))
	}
	if len(t.Knowledge) > 0 {
		all = append(all, base.Tools()...)
	}
	box := a.Sandbox
	timeout := cmp.Or(box.Timeout.Duration, shell.DefaultTimeout)
	if _, replaced := t.Tools["shell"]; a.Tools.Permits("shell") && !replaced {
		sh, err := shell.New(shell.Config{
			Dir: a.Workspace, Hidden: hidden, Read: box.Read, Network: box.Network, Env: box.Env,
			Timeout: timeout, StateDir: scheduler.CommandDir(g.dir),
		})
		if err != nil {
			return nil, err
		}
		all = append(all, g.roaming(t, a, sh))
	}
	own := map[string]gate.Tool{}
	for _, built := range all {
		name := built.Spec().Name
		approval := a.Approval
		if !a.NeedsApproval(name) {
			approval = team.Approval{None: true}
		}
		r := rules(approval, builtinTimeout, a.Workspace, a.Sandbox)
		if r.Harmless = !a.ReachesOut(name); name == "shell" {
			r.Timeout = timeout
		}
		own[name] = gate.Tool{Tool: g.wrapped(built), Rules: r}
	}
	for _, spoken := range conversing(a) {
		own[spoken.Name] = gate.Tool{Tool: spoken, Harmless: true}
	}
	return own, nil
}

// roaming makes the conversation's workspace follow a tool's calls between replicas.
func (g *Gateway) roaming(t *team.Team, a team.Agent, built tool.Tool) tool.Tool {
	if !isShared(t.Store) || a.Workspace != "" {
		return built
	}
	mask := func() *secret.Masker { return g.current.Load().crew.Mask }
	return workspace.Tool{Tool: built, Store: g.db, Mask: mask, ReadOnly: files.ReadOnly(built.Spec().Name)}
}

// conversing describes the tools that the scheduler carries out itself.
func conversing(a team.Agent) []tool.Typed {
	tools := []tool.Typed{{
		Name: team.AskTool, Description: "Ask the person a question and wait for the answer. Use it only when you cannot go on without.",
		Params: plan.Params{"question": {Type: "string"}, "choices": {Type: "array", Optional: true, Description: "Answers to pick from."}},
		Check: func(args map[string]any) error {
			if choices, _ := args["choices"].([]any); len(choices) > maxChoices {
				return fmt.Errorf("give at most %d choices", maxChoices)
			}
			if args["question"] == "" {
				return errors.New("the question is empty")
			}
			return nil
		},
	}}
	var others []any
	for _, id := range a.CanDelegateTo {
		if id != a.ID {
			others = append(others, id)
		}
	}
	if len(others) == 0 {
		return tools
	}
	return append(tools, tool.Typed{
		Name: team.DelegateTool, Description: "Give a task to another agent and get its answer.",
		Params: plan.Params{"agent": {Type: "string", Enum: others}, "task": {Type: "string", Description: "All that it needs to know."}},
	})
}
