package agui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/sse"
	"github.com/tutti/tutti/team/plan"
)

// event is a map since the protocol refuses null where it takes a missing field.
type event = map[string]any

// state is what the client is shown of the run. Nothing is read back from it.
type state struct {
	Run      string               `json:"run"`
	Status   view.Status          `json:"status"`
	Strategy string               `json:"strategy"`
	Steps    map[string]stepState `json:"steps"`
}

type stepState struct {
	Kind   string      `json:"kind"`
	Name   string      `json:"name,omitempty"`
	Status view.Status `json:"status"`
}

// step is one that has started and not ended.
type step struct {
	view.Step
	subagent, announced bool
	// message is the id of its open text message, and text what that holds.
	message, text string
	reply         bool
}

func (s *step) isCall() bool { return s.Kind == string(run.KindCall) || s.Kind == string(run.KindTool) }

// translator turns a run's events into the protocol's. Up to its position it is
// asleep: it keeps track, and sends nothing.
type translator struct {
	position
	stream                     *sse.Stream
	threadID, runID, principal string
	err                        error

	asleep   bool
	woken    bool // the client has had its first snapshot
	last     int  // the latest stored event
	plan     *plan.Plan
	state    state
	steps    []*step
	waits    []view.Event
	messages int
	// said is the last reply that the client has had.
	said string
}

func newTranslator(stream *sse.Stream, threadID, runID, principal string) *translator {
	return &translator{stream: stream, threadID: threadID, runID: runID, principal: principal, state: state{Status: view.Running, Steps: map[string]stepState{}}}
}

func (t *translator) send(name string, e event) {
	if t.err == nil && !t.asleep {
		e["type"], e["timestamp"] = name, time.Now().UnixMilli()
		t.err = t.stream.Send(0, "", e)
	}
}

// sendAt attributes an event to the subagent at work at a path.
func (t *translator) sendAt(path, name string, e event) {
	if s := t.subagent(path); s != nil {
		e["subagentRunId"] = t.id(s.Path)
	}
	t.send(name, e)
}

func (t *translator) id(path string) string { return t.run + "/" + path }

// above finds the nearest open step of some sort, at a path or above it.
func (t *translator) above(path string, is func(*step) bool) *step {
	for _, s := range slices.Backward(t.steps) {
		if strings.HasPrefix(path+"/", s.Path+"/") && is(s) {
			return s
		}
	}
	return nil
}

func (t *translator) at(path string) *step {
	return t.above(path, func(s *step) bool { return s.Path == path })
}

func (t *translator) subagent(path string) *step {
	return t.above(path, func(s *step) bool { return s.subagent })
}

// wake starts sending, and opens again what the interrupt closed.
func (t *translator) wake() {
	if t.woken {
		return
	}
	t.asleep, t.woken, t.state.Run = false, true, t.run
	t.send("STATE_SNAPSHOT", event{"snapshot": t.state})
	for _, s := range t.steps {
		t.open(s)
	}
}

func (t *translator) translate(e view.Event) {
	if t.asleep = e.Seq != 0 && e.Seq <= t.seq && e.Type != view.RunFinished; !t.asleep {
		t.wake()
	}
	defer func() { t.asleep = false }()
	t.last = max(t.last, e.Seq)
	switch s := t.at(e.Path); e.Type {
	case view.RunPlanned:
		t.plan, t.state.Strategy = e.Run.Plan, e.Run.Strategy
		t.send("STATE_SNAPSHOT", event{"snapshot": t.state})
	case view.StepStarted:
		t.start(*e.Step)
	case view.ToolCalled:
		t.announce(s, e.Step.Prompt)
	case view.TextWritten, view.TurnEnded:
		if s != nil {
			t.write(s, e)
		}
	case view.StepEnded:
		t.end(s, *e.Step)
	case view.EarlyReply:
		t.reply(e.Text)
	case view.WaitOpened:
		t.waits = append(t.waits, e)
	case view.WaitClosed:
		t.waits = slices.DeleteFunc(t.waits, func(open view.Event) bool { return open.Wait.ID == e.Wait.ID })
	case view.RunBlocked:
		t.send("CUSTOM", event{"name": "tutti.blocked", "value": e.Text})
	case view.RunFinished:
		t.finish(*e.Run)
	}
}

var pointer = strings.NewReplacer("~", "~0", "/", "~1")

func (t *translator) note(s view.Step) {
	t.state.Steps[s.Path] = stepState{Kind: s.Kind, Name: s.Name, Status: s.Status}
	t.send("STATE_DELTA", event{"delta": []event{{"op": "add", "path": "/steps/" + pointer.Replace(s.Path), "value": t.state.Steps[s.Path]}}})
}

func (t *translator) start(v view.Step) {
	s := &step{Step: v, subagent: v.Kind == string(run.KindAgent) && v.Name != t.principal}
	t.steps = append(t.steps, s)
	t.open(s)
	t.note(v)
}

func (t *translator) open(s *step) {
	if s.Kind != string(run.KindCall) {
		t.send("STEP_STARTED", event{"stepName": s.Path})
	}
	if s.subagent {
		e := event{"subagentRunId": t.id(s.Path), "name": s.Name}
		if parent := t.above(s.Path, func(above *step) bool { return above.subagent && above != s }); parent != nil {
			e["parentSubagentRunId"] = t.id(parent.Path)
		}
		t.send("SUBAGENT_STARTED", e)
	}
}

// close ends all that open began, and a subagent with the given event.
func (t *translator) close(s *step, name string, e event) {
	t.endText(s)
	if s.subagent {
		e["subagentRunId"] = t.id(s.Path)
		t.send(name, e)
	}
	if s.Kind != string(run.KindCall) {
		t.send("STEP_FINISHED", event{"stepName": s.Path})
	}
}

func (t *translator) announce(s *step, args string) {
	if s == nil || s.announced {
		return
	}
	s.announced = true
	t.sendAt(s.Path, "TOOL_CALL_START", event{"toolCallId": t.id(s.Path), "toolCallName": s.Name})
	t.sendAt(s.Path, "TOOL_CALL_ARGS", event{"toolCallId": t.id(s.Path), "delta": cmp.Or(args, "{}")})
	t.sendAt(s.Path, "TOOL_CALL_END", event{"toolCallId": t.id(s.Path)})
}

func (t *translator) end(s *step, v view.Step) {
	defer t.note(v)
	if s == nil { // It was reused from another run.
		return
	}
	if s.isCall() && v.Status != view.Skipped {
		t.announce(s, v.Prompt)
		t.sendAt(s.Path, "TOOL_CALL_RESULT", event{
			"messageId": t.id(s.Path) + "/result", "toolCallId": t.id(s.Path), "role": "tool", "content": strings.TrimSpace(v.Error + "\n" + v.Output),
		})
	}
	if v.Status == view.Failed || v.Status == view.Cancelled {
		t.close(s, "SUBAGENT_ERROR", event{"message": cmp.Or(v.Error, string(v.Status)), "code": v.Status})
	} else {
		t.close(s, "SUBAGENT_FINISHED", event{"outcome": event{"type": "success"}, "result": v.Output})
	}
	t.steps = slices.DeleteFunc(t.steps, func(open *step) bool { return open == s })
}

// write streams a turn. The reply belongs to the run itself, and other text to its subagent.
func (t *translator) write(s *step, e view.Event) {
	if !strings.HasPrefix(e.Text, s.text) { // The model call has started over.
		t.endText(s)
	}
	if delta := e.Text[len(s.text):]; delta != "" {
		if s.message == "" {
			s.message, s.reply = t.messageID(), e.Reply || e.Type == view.TurnEnded && t.replies(s.Path)
			t.sendText(s, "TEXT_MESSAGE_START", event{"role": "assistant", "name": s.Name})
		}
		s.text = e.Text
		t.sendText(s, "TEXT_MESSAGE_CONTENT", event{"delta": delta})
	}
	if e.Type == view.TurnEnded {
		t.endText(s)
	}
}

// replies tells from the plan what a stored turn does not say: whether it is for the person.
func (t *translator) replies(path string) bool {
	for i, s := range t.plan.Steps {
		if s.ID == path {
			return s.Schema == nil && (s.Reply || i == len(t.plan.Steps)-1 && t.plan.Output == "")
		}
	}
	return false
}

func (t *translator) messageID() string {
	t.messages++
	return fmt.Sprintf("%s/message%d.%d", t.run, t.seq, t.messages)
}

func (t *translator) sendText(s *step, name string, e event) {
	if e["messageId"] = s.message; s.reply {
		t.send(name, e)
	} else {
		t.sendAt(s.Path, name, e)
	}
}

func (t *translator) endText(s *step) {
	if s.message == "" {
		return
	}
	if t.sendText(s, "TEXT_MESSAGE_END", event{}); s.reply {
		t.said = strings.TrimSpace(s.text)
	}
	s.message, s.text = "", ""
}

// reply says text to the person, unless it has just been streamed to them.
func (t *translator) reply(text string) {
	if text = strings.TrimSpace(text); text != "" && text != t.said {
		t.write(&step{Name: t.principal}, view.Event{Type: view.TurnEnded, Text: text, Reply: true})
	}
}

func (t *translator) finish(r view.Run) {
	for _, s := range slices.Backward(t.steps) {
		t.close(s, "SUBAGENT_ERROR", event{"message": "the run has ended"})
	}
	t.reply(r.Output)
	t.state.Status = r.Status
	t.send("STATE_SNAPSHOT", event{"snapshot": t.state})
	usage := []event{{"inputTokens": r.InputTokens, "outputTokens": r.OutputTokens, "totalTokens": r.InputTokens + r.OutputTokens}}
	// After RUN_ERROR a client would still hold the interrupts that it has resumed.
	if r.Status == view.Failed && !t.resumed {
		t.send("RUN_ERROR", event{"message": cmp.Or(r.Error, "the run failed"), "code": r.Status, "usage": usage})
		return
	}
	outcome := "success"
	if r.Status == view.Cancelled {
		outcome = cancelled
	} else {
		t.reply(r.Error + "\n" + r.Note)
	}
	result := event{"id": r.ID, "status": r.Status, "output": r.Output, "error": r.Error, "cost_usd": r.USD}
	t.finished(event{"outcome": event{"type": outcome}, "result": result, "usage": usage})
}

func (t *translator) finished(e event) {
	e["threadId"], e["runId"] = t.threadID, t.runID
	t.send("RUN_FINISHED", e)
}
