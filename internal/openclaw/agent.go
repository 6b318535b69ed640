package openclaw

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/internal/run"
)

const (
	// abortTime bounds the telling of OpenClaw that a run is no longer wanted.
	abortTime = 5 * time.Second
	// While OpenClaw mends its sessions after a restart, it can accept a run and then fail it, not
	// begun, with this code. It remembers that under the run's key, so each start has its own.
	notBegun, starts = "SESSION_WORK_START_CHANGED", 8
)

// Agent is an OpenClaw agent as a model. One OpenClaw run spans several of our
// turns: each command that needs approval ends a turn with a call to ExecTool,
// and the next turn follows the same run on.
type Agent struct {
	*Gateway
	// Name is what errors call it. ID is the agent on OpenClaw, or empty for the
	// one with the caller's own id.
	Name, ID string
	// Gated says that its approvals go through our gate.
	Gated bool
	// Timeout bounds a turn, with any wait for OpenClaw to come back.
	Timeout time.Duration
	Price   *model.Price
}

var _ model.Client = Agent{}

// place is a run on OpenClaw. It is journalled with each turn that calls ExecTool.
type place struct {
	Agent   string `json:"agent"`
	Session string `json:"session"`
	Run     string `json:"run"`
	// Boot is set once the run is known to have started.
	Boot string `json:"boot"`
}

func (a Agent) place(req model.Request, start int) place {
	id := cmp.Or(a.ID, req.Caller)
	return place{Agent: id, Session: "agent:" + id + ":tutti-" + run.Hash([]string{req.Conversation, req.Caller}), Run: fmt.Sprint("tutti-", run.Hash(req.Key), "-", start)}
}

// Generate implements model.Client. When ctx is cancelled the run carries on,
// since Tutti may only be restarting; see Abort.
func (a Agent) Generate(ctx context.Context, req model.Request, onText func(string)) (res model.Response, err error) {
	if req.Key == "" {
		return res, fmt.Errorf("model %s is an OpenClaw agent, which can work on tasks but cannot classify, summarise or judge", a.Name)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, a.Timeout, fmt.Errorf("no answer within %s", a.Timeout))
	defer cancel()
	if n := len(req.Messages); len(req.Messages[n-1].Results) > 0 {
		var p place
		native := req.Messages[n-2].Native
		if native == nil || native.Source != Provider || json.Unmarshal(native.Data, &p) != nil {
			return res, fmt.Errorf("model %s cannot carry on from another model's tool calls", a.Name)
		}
		return a.takeTurn(ctx, p, req, onText)
	}
	for start := range starts {
		if res, err = a.takeTurn(ctx, a.place(req, start), req, onText); err == nil || !strings.HasSuffix(err.Error(), notBegun) {
			break
		}
	}
	return res, err
}

// Abort stops the run that a request started, if it is still going.
func (a Agent) Abort(ctx context.Context, req model.Request) error {
	for start := range starts {
		if err := a.abort(ctx, a.place(req, start)); err != nil {
			return err
		}
	}
	return nil
}

func (a Agent) abort(ctx context.Context, p place) error {
	ctx, cancel := context.WithTimeout(ctx, abortTime)
	defer cancel()
	_, err := a.call(ctx, &a.turns, "chat.abort", object{"sessionKey": p.Session, "runId": p.Run})
	return err
}

// Agents signs in as a turn would, and lists the gateway's agents.
func (a Agent) Agents(ctx context.Context) (ids []string, err error) {
	list, err := a.call(ctx, &a.turns, "agents.list", object{})
	for _, id := range list.Get("agents.#.id").Array() {
		ids = append(ids, id.Str)
	}
	if a.Gated {
		_, second := a.connect(ctx, &a.approvals)
		if err == nil || second != nil && second.Error() != err.Error() {
			err = errors.Join(err, second)
		}
	}
	return ids, err
}
