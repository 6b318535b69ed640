package openclaw

import (
	"context"
	"errors"
	"fmt"

	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

// pending returns a call for each approval that a run waits for.
func pending(ctx context.Context, admin *socket, runID string) (calls []model.Call, err error) {
	list, err := admin.call(ctx, "exec.approval.list", object{})
	for _, approval := range list.Array() {
		id, request := approval.Get("id").Str, approval.Get("request")
		if request.Get("runId").Str != runID {
			continue
		}
		args := object{"id": id}
		for name, field := range map[string]string{"command": "command", "cwd": "cwd", "host": "host", "node": "nodeId", "env": "envKeys", "warning": "warningText"} {
			if value := request.Get(field).String(); value != "" {
				args[name] = value
			}
		}
		calls = append(calls, model.Call{ID: id, Name: team.OpenClawTool, Args: run.JSON(args)})
	}
	return calls, err
}

// denyRest says no to whatever ExecTool has not allowed. The first answer to an
// approval stands, so OpenClaw refuses a no to the others.
func denyRest(ctx context.Context, admin *socket, results []model.Result) error {
	for _, r := range results {
		_, err := admin.call(ctx, "exec.approval.resolve", object{"id": r.ID, "decision": "deny"})
		if err != nil && !noLongerOpen(err) {
			return err
		}
	}
	return nil
}

// noLongerOpen reports whether an approval could not be answered because it is settled or has expired.
func noLongerOpen(err error) bool {
	no, _ := errors.AsType[refusal](err)
	reason := no.Get("details.reason").Str
	return reason == "APPROVAL_ALREADY_RESOLVED" || reason == "APPROVAL_NOT_FOUND"
}

// ExecTool lets OpenClaw run one command that it has asked about, once. Running
// it again changes nothing.
func (g *Gateway) ExecTool() tool.Tool {
	text, optional := plan.Param{Type: "string"}, plan.Param{Type: "string", Optional: true}
	return tool.Typed{
		Name: team.OpenClawTool, Description: "Let OpenClaw run a command.",
		Params: plan.Params{"id": text, "command": text, "cwd": optional, "host": optional, "node": optional, "env": optional, "warning": optional},
		Do: func(ctx context.Context, call tool.Call) (tool.Result, error) {
			err := persist(ctx, func() error {
				_, err := g.call(ctx, &g.approvals, "exec.approval.resolve", object{"id": call.Args["id"], "decision": "allow-once"})
				return err
			})
			if err != nil && ctx.Err() != nil {
				err = fmt.Errorf("%w, so %w", err, tool.ErrUnknownOutcome)
			}
			return tool.Result{Output: "OpenClaw may run it once."}, err
		},
	}
}
