package gateway

import (
	"fmt"
	"time"

	"github.com/tutti/tutti/classifier"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/internal/tool/command"
	"github.com/tutti/tutti/scheduler"
	"github.com/tutti/tutti/scheduler/cron"
	"github.com/tutti/tutti/scheduler/gate"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

func (g *Gateway) tools(t *team.Team) (map[string]gate.Tool, error) {
	tools := map[string]gate.Tool{
		classifier.ScheduleTool: {
			Tool: cron.Tool{Name: classifier.ScheduleTool, Store: g.db}, Timeout: time.Minute, Idempotent: true,
			Policy: &plan.Policy{From: []string{team.Requester}, Quorum: 1, Timeout: plan.Duration{Duration: time.Hour}},
		},
	}
	for name, def := range t.Tools {
		built, err := g.command(name, def)
		if err != nil {
			return nil, fmt.Errorf("tool %s: %w", name, err)
		}
		// Secrets marshal as a mask, so rotating one asks nobody again.
		entry := gate.Tool{Tool: built, Definition: run.Hash(def), Timeout: def.Timeout.Duration, Idempotent: def.Idempotent}
		if !def.Approval.None {
			entry.Policy = &def.Approval.Policy
		}
		tools[name] = entry
	}
	return tools, nil
}

func (g *Gateway) command(name string, def team.Tool) (*command.Command, error) {
	var env []string
	for key, value := range def.Env {
		env = append(env, key+"="+value)
	}
	for key, value := range def.Secrets {
		env = append(env, key+"="+string(value))
	}
	return command.New(command.Config{
		Spec: tool.Spec{Name: name, Description: def.Description, Schema: def.Params.Schema()},
		Run:  def.Run, Dir: def.Dir, Env: env, Timeout: def.Timeout.Duration,
		Validate: def.Params.Check, StateDir: scheduler.CommandDir(g.dir),
	})
}
