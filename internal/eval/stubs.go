package eval

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/team"
)

// AgentTool is the name under which a case stubs, or lets run, the agents that
// bring their own tools.
const AgentTool = "openclaw"

// Stubs stands between a scratch gateway and the world. Whatever no case has
// declared real is answered here.
type Stubs struct {
	byRun sync.Map // to *toolbox
}

// toolbox is one case's tools.
type toolbox struct {
	answers map[string][]Stub
	real    []string

	mu    sync.Mutex
	calls []ToolCall
	used  map[string]int
}

// take notes a call, and returns its answer unless the tool is to run.
func (s *Stubs) take(runID string, c ToolCall) (_ Stub, stubbed bool) {
	answer := Stub{Output: "ok"}
	found, ok := s.byRun.Load(runID)
	if !ok {
		return answer, true
	}
	box, name := found.(*toolbox), strings.ToLower(c.Tool)
	box.mu.Lock()
	defer box.mu.Unlock()
	box.calls = append(box.calls, c)
	if answers := box.answers[name]; len(answers) > 0 {
		box.used[name]++
		return answers[min(box.used[name], len(answers))-1], true
	}
	return answer, !box.runs(name)
}

func (b *toolbox) runs(name string) bool {
	return len(b.answers[name]) == 0 && team.Matches(b.real, name)
}

// drain returns the calls since it was last asked.
func (b *toolbox) drain() (calls []ToolCall) {
	b.mu.Lock()
	defer b.mu.Unlock()
	calls, b.calls = b.calls, nil
	return calls
}

// Tool keeps a tool's description and its checks of arguments.
func (s *Stubs) Tool(t tool.Tool) tool.Tool { return stubbedTool{t, s} }

type stubbedTool struct {
	tool.Tool
	stubs *Stubs
}

func (t stubbedTool) Run(ctx context.Context, c tool.Call) (tool.Result, error) {
	if stub, ok := t.stubs.take(c.Run, ToolCall{t.Spec().Name, c.Args}); ok {
		return tool.Result{Output: stub.Output, Failed: stub.Fail}, nil
	}
	return t.Tool.Run(ctx, c)
}

// Remote is an agent elsewhere, whose own tools are out of the gate's sight.
type Remote interface {
	model.Client
	Abort(context.Context, model.Request) error
}

// Agent stubs a remote agent as a whole.
func (s *Stubs) Agent(r Remote) Remote { return stubbedAgent{r, s} }

type stubbedAgent struct {
	Remote
	stubs *Stubs
}

// Abort leaves alone an agent that was never asked.
func (a stubbedAgent) Abort(ctx context.Context, req model.Request) error {
	runID, _, _ := strings.Cut(req.Key, "/")
	if box, ok := a.stubs.byRun.Load(runID); ok && box.(*toolbox).runs(AgentTool) {
		return a.Remote.Abort(ctx, req)
	}
	return nil
}

func (a stubbedAgent) Generate(ctx context.Context, req model.Request, onText func(string)) (model.Response, error) {
	runID, _, _ := strings.Cut(req.Key, "/")
	stub, ok := a.stubs.take(runID, ToolCall{Tool: AgentTool})
	switch {
	case !ok:
		return a.Remote.Generate(ctx, req, onText)
	case stub.Fail:
		return model.Response{}, errors.New(stub.Output)
	}
	return model.Response{Message: model.Message{Role: model.Assistant, Text: stub.Output}, Stop: model.StopDone}, nil
}
