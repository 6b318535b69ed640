package telemetry

import (
	"cmp"
	"crypto/sha256"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/run"
)

const maxContent = 32 << 10

// trace turns one journal into spans, by the GenAI semantic conventions. Ids follow
// from the run's, so a run that several processes worked on is still one trace.
type trace struct {
	*Exporter
	state *run.State
	spans []*span
}

func traceID(runID string) []byte {
	sum := sha256.Sum256([]byte(runID))
	return sum[:16]
}

func (t *trace) spanID(key string) []byte { return traceID(t.state.ID + "/" + key)[:8] }

// add makes a span below the nearest step at or above a path.
func (t *trace) add(key, below, name string, start, end time.Time, a attributes) *span {
	for below != "." && below != "" && t.state.Node(below).Step == nil {
		below = path.Dir(below)
	}
	s := &span{
		trace: traceID(t.state.ID), id: t.spanID(key), parent: t.spanID(strings.TrimSuffix(below, ".")),
		name: strings.TrimSpace(name), start: start, end: cmp.Or(end, t.state.Root.Ended), attributes: a,
	}
	t.spans = append(t.spans, s)
	return s
}

func (x *Exporter) spans(id string, events []run.Event) []*span {
	t := trace{Exporter: x, state: run.NewState(id)}
	for _, e := range events {
		t.state.Apply(e)
	}
	t.root()
	for _, n := range t.state.Steps {
		t.step(n)
	}
	for _, n := range t.state.Waits {
		a := attributes{"tutti.wait.id": n.Wait.ID}
		if n.Decision != nil {
			a["tutti.wait.decision"] = string(n.Decision.Choice)
		}
		t.add("wait "+n.Path, n.Path, "wait "+string(n.Wait.Kind), n.Began, n.Ended, a)
	}
	for i, e := range events {
		t.calls(strconv.Itoa(i), events[max(i-1, 0)].At, e)
	}
	return t.spans
}

func (t *trace) root() {
	st, name := t.state, "reply"
	if p := st.Plan(); p != nil {
		name = cmp.Or(p.Name, string(p.Strategy))
	}
	s := t.add("", "", "invoke_workflow "+name, st.Root.Began, st.Root.Ended, attributes{
		"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": name, "gen_ai.conversation.id": st.Request.Conversation,
		"tutti.run.id": st.ID, "tutti.run.parent": st.Request.Parent, "tutti.via": st.Request.By.Via, "tutti.cost_usd": st.Root.Cost.USD,
	})
	s.parent = nil
	t.result(s, st.Root.Result)
	t.messages(s, st.Title(), st.Root.Result)
}

func (t *trace) step(n *run.Node) {
	s := t.add(n.Path, path.Dir(n.Path), string(n.Step.Kind)+" "+n.Step.Name, n.Began, n.Ended, attributes{"tutti.step.path": n.Path})
	t.result(s, n.Result)
	switch a, name := s.attributes, n.Step.Name; n.Step.Kind {
	case run.KindAgent:
		s.name, a["gen_ai.operation.name"], a["gen_ai.agent.name"], a["gen_ai.agent.id"] = "invoke_agent "+name, "invoke_agent", name, name
		t.messages(s, n.Step.Prompt, n.Result)
	case run.KindTool, run.KindCall:
		s.name, a["gen_ai.operation.name"], a["gen_ai.tool.name"], a["gen_ai.tool.call.id"] = "execute_tool "+name, "execute_tool", name, n.Path
		if t.content && n.Result != nil {
			args := n.Step.Prompt
			if call := t.state.Node(n.Path + "/start1").Call; call != nil {
				args = run.JSON(call.Args)
			}
			a["gen_ai.tool.call.arguments"], a["gen_ai.tool.call.result"] = clip.Middle(args, maxContent), clip.Middle(n.Result.Output, maxContent)
		}
	}
}

// calls adds a span for each model call that an event paid for. The classifier's
// began with the event before.
func (t *trace) calls(key string, start time.Time, e run.Event) {
	if e.Turn != nil {
		start = e.At.Add(-e.Turn.Took)
	}
	for i, u := range e.Spent {
		s := t.add("call "+key+"."+strconv.Itoa(i), e.Path, "chat "+u.Model, start, e.At, attributes{
			"gen_ai.operation.name": "chat", "gen_ai.provider.name": t.Provider(u.Model), "gen_ai.request.model": u.Model, "gen_ai.agent.name": e.Spender,
			"gen_ai.usage.input_tokens": u.Input, "gen_ai.usage.output_tokens": u.Output,
			"gen_ai.usage.cache_read.input_tokens": u.CacheRead, "gen_ai.usage.cache_creation.input_tokens": u.CacheWrite,
		})
		if s.client = true; u.USD != nil {
			s.attributes["tutti.cost_usd"] = *u.USD
		}
	}
}

func (t *trace) result(s *span, r *run.Result) {
	if r == nil {
		return
	}
	if s.attributes["tutti.status"] = string(r.Status); r.Status != run.Failed {
		return
	}
	if s.failed, s.attributes["error.type"] = true, "failed"; r.Refused {
		s.attributes["error.type"] = "refused"
	}
	if t.content { // An error may quote a prompt or a tool's output.
		s.why = clip.Head(r.Error, 1000)
	}
}

func (t *trace) messages(s *span, prompt string, r *run.Result) {
	if !t.content {
		return
	}
	parts := func(text string) []attributes {
		return []attributes{{"type": "text", "content": clip.Middle(text, maxContent)}}
	}
	s.attributes["gen_ai.input.messages"] = run.JSON([]attributes{{"role": "user", "parts": parts(prompt)}})
	if r != nil && r.Output != "" {
		s.attributes["gen_ai.output.messages"] = run.JSON([]attributes{{"role": "assistant", "parts": parts(r.Output), "finish_reason": "stop"}})
	}
}
