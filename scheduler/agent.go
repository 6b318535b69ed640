package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/agent"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/team/plan"
)

// These stop a runaway agent step, with no configuration at all.
const (
	maxCalls     = 200
	maxTokens    = 2_000_000
	maxDelegated = 200 // model calls, in a step and all that it delegates
	maxRepeats   = 3   // of one turn's calls with the same results
)

// forModel is as much of a tool's output as a model is shown.
func forModel(output string) string { return clip.Middle(output, modelShare) }

const modelShare = 16 << 10

// assignment is an agent's part in a step.
type assignment struct {
	agent   string
	history bool
	schema  plan.Schema
	verdict bool
	// routes are the rules by which it may hand the request on, by number.
	routes map[int]plan.Rule
}

// work is an agent step's turns so far, replayed on each pass.
type work struct {
	assignment
	step  *run.Node
	brief *run.Brief
	recap string
	turns []exchange
	calls int
	// corrected says that it has had its one chance to mend its JSON.
	corrected bool
}

// exchange is a turn with what came back: its calls' results, or a complaint.
type exchange struct {
	message   model.Message
	results   []*run.Result
	complaint string
}

// agent is the tool loop: a turn, then its calls side by side, until an answer.
func (p *pass) agent(f frame, a assignment, task func() (agent.Task, error)) *run.Result {
	if a.verdict {
		a.schema = plan.VerdictSchema
	}
	f.reply = f.reply && a.schema == nil
	describe := func() (run.Step, *run.Result) {
		step := run.Step{Kind: run.KindAgent, Name: a.agent}
		t, err := task()
		if err != nil {
			return step, failed("its task: %s", err)
		}
		t.Schema = a.schema
		step.Prompt = t.Prompt()
		return step, nil
	}
	return p.node(f, describe, func(n *run.Node) *run.Result {
		w := &work{assignment: a, step: n}
		f.origin = cmp.Or(f.origin, n)
		for number := 1; ; number++ {
			here := f.nth("turn", number)
			if p.state.Node(here.path).Turn == nil {
				if r, ok := p.turn(here, w, number); !ok {
					return r
				}
			}
			if r, again := p.afterTurn(here, w, p.state.Node(here.path).Turn); !again {
				return r
			}
		}
	})
}

func (p *pass) afterTurn(f frame, w *work, t *run.Turn) (_ *run.Result, again bool) {
	if w.brief = cmp.Or(w.brief, t.Brief); t.Recap != "" {
		w.recap, w.turns = t.Recap, nil
	}
	text := strings.TrimSpace(t.Message.Text)
	switch {
	case t.Error != "":
		return cmp.Or(f.stop, failed("%s", t.Error)), false
	case t.Stop == model.StopRefused:
		return failed("the model declined to answer"), false
	case t.Stop == model.StopCalls:
		return p.calls(f, w, t.Message)
	case t.Stop == model.StopLength && (text == "" || w.schema != nil):
		return failed("the model reached its max_tokens before it had an answer"), false
	case t.Stop == model.StopLength:
		return &run.Result{Status: run.Partial, Output: text, Error: "the answer was cut short at the model's max_tokens"}, false
	case text == "" && w.calls == 0:
		return failed("the model gave an empty answer"), false
	case w.schema == nil:
		return completed(text), false
	}
	output, err := w.check(text)
	if err == nil {
		return completed(output), false
	}
	if w.corrected || text == "" {
		return failed("its answer does not fit its schema: %s", err), false
	}
	w.corrected = true
	w.turns = append(w.turns, exchange{message: t.Message, complaint: fmt.Sprintf("That does not fit the schema: %s\nAnswer again, with the JSON alone.", err)})
	return nil, true
}

func (w *work) check(text string) (string, error) {
	if !w.verdict {
		return fits(w.schema, text)
	}
	_, err := plan.ParseVerdict(text)
	return text, err
}

func (p *pass) calls(f frame, w *work, m model.Message) (_ *run.Result, again bool) {
	if r := w.handedOver(m); r != nil {
		return r, false
	}
	if w.calls += len(m.Calls); w.calls > maxCalls {
		return failed("it was stopped after asking for more than %d tool calls", maxCalls), false
	}
	f.reply = false
	results, open := make([]*run.Result, len(m.Calls)), false
	for i, c := range m.Calls {
		here := f.nth("call", i+1)
		results[i] = p.node(here, func() (run.Step, *run.Result) {
			return run.Step{Kind: run.KindCall, Name: clip.Line(c.Name, 80), Prompt: c.Args}, nil
		}, func(*run.Node) *run.Result {
			wish := call{agent: w.agent, reason: m.Text, tool: c.Name, args: func() (map[string]any, error) { return parseArgs(c.Args) }}
			if p.converses(here, wish) {
				return p.converse(here, wish)
			}
			return p.call(here, wish)
		})
		open = open || results[i] == nil
	}
	if open {
		return nil, false
	}
	for _, r := range results {
		if r.Status == run.Cancelled {
			return r, false
		}
	}
	w.turns = append(w.turns, exchange{message: m, results: results})
	return nil, true
}

func parseArgs(text string) (args map[string]any, err error) {
	if text = cmp.Or(strings.TrimSpace(text), "{}"); !json.Valid([]byte(text)) || store.Decode([]byte(text), &args) != nil {
		return nil, fmt.Errorf("the arguments are not a JSON object: %s", clip.Line(text, 200))
	}
	return args, nil
}

// turn asks the model, and reports whether the turn is now in the journal.
func (p *pass) turn(f frame, w *work, number int) (_ *run.Result, ok bool) {
	if !p.running(f.path) {
		if r := cmp.Or(f.stop, f.overspent(), p.runaway(f, w, number)); r != nil {
			return r, false
		}
		if r, ok := p.afford(); !ok {
			return r, false
		}
		// A wait for budget is taken off the step's time only once it has closed.
		if r := f.late(p.now); r != nil {
			return r, false
		}
	}
	e, ok := await(p, f, f.path, func() func(context.Context) run.Event { return p.think(f, w) })
	if ok {
		p.emit(e)
	}
	return nil, ok
}

func (p *pass) runaway(f frame, w *work, number int) *run.Result {
	a, ok := p.crew.Team.Agent(w.agent)
	switch cost := f.origin.Cost; {
	case !ok:
		return failed("the agent %s is no longer on the team", w.agent)
	case number > a.MaxTurns:
		return failed("it was stopped after %d turns without an answer (max_turns)", a.MaxTurns)
	case cost.Input+cost.Output > maxTokens:
		return failed("it was stopped after using %d tokens", cost.Input+cost.Output)
	case f.depth > 0 && cost.Calls >= maxDelegated:
		return failed("it was stopped after %d model calls for one step", cost.Calls)
	case len(w.turns) < maxRepeats:
		return nil
	}
	last, repeats := w.turns[len(w.turns)-1], 0
	for _, t := range w.turns {
		if t.same(last) {
			repeats++
		}
	}
	if repeats >= maxRepeats {
		return failed("it was stopped for going round in circles: it called %s %d times with the same result", last.message.Calls[0].Name, repeats)
	}
	return nil
}

func (e exchange) same(other exchange) bool {
	if len(e.results) == 0 || len(e.results) != len(other.results) {
		return false
	}
	for i, c := range e.message.Calls {
		if o := other.message.Calls[i]; c.Name != o.Name || c.Args != o.Args || *e.results[i] != *other.results[i] {
			return false
		}
	}
	return true
}

func (w *work) messages() []model.Message {
	var messages []model.Message
	for _, t := range w.turns {
		reply := model.Message{Role: model.User, Text: t.complaint}
		for i, r := range t.results {
			text := cmp.Or(r.Output, r.Error, "(no output)")
			reply.Results = append(reply.Results, model.Result{ID: t.message.Calls[i].ID, Text: forModel(text), IsError: !r.OK()})
		}
		messages = append(messages, t.message, reply)
	}
	return messages
}

// think prepares a turn's model call.
func (p *pass) think(f frame, w *work) func(context.Context) run.Event {
	crew, req, db := p.crew, p.state.Request, p.d.Store
	a, _ := crew.Team.Agent(w.agent)
	m, ok := crew.Models[req.Model]
	if !ok {
		m = crew.Models[a.Model]
	}
	in := agent.Input{
		Agent: a.ID, Conversation: cmp.Or(req.Conversation, p.d.id), Key: p.d.id + "/" + f.path,
		Prompt: w.step.Step.Prompt, Recap: w.recap, Turns: w.messages(),
	}
	if w.history {
		in.History = p.history()
	}
	onText := p.d.Observer.Writing(p.state, w.step.Path, f.reply)
	deadline, timeout := f.deadline()
	brief, began := w.brief, w.step.Began
	return func(ctx context.Context) run.Event {
		e := run.Event{Type: run.Turned, Path: f.path, Spender: a.ID}
		if timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadline(ctx, deadline)
			defer cancel()
		}
		var err error
		if brief != nil {
			in.Brief = *brief
		} else if in.Brief.Tools, err = crew.Gate.Offer(ctx, a, req.By); err == nil {
			in.Brief.Tools = append(in.Brief.Tools, w.handOverTool()...)
			in.Brief.System = crew.Mask.Text(agent.System(crew.Team.Name, a, len(in.Brief.Tools) > 0, began))
		}
		if err == nil && len(req.Files) > 0 {
			err = in.Attach(ctx, db, req.Files, m.Room())
		}
		if err != nil {
			e.Turn = &run.Turn{Error: err.Error()}
			return e
		}
		// Some servers cannot hold a model to a schema and let it call tools at once.
		if w.schema != nil && len(in.Brief.Tools) == 0 {
			in.Schema = json.RawMessage(run.JSON(w.schema))
		}
		e.Turn, e.Spent = agent.Take(ctx, m, in, onText)
		if e.Turn.Error != "" && timeout > 0 && !time.Now().Before(deadline) {
			e.Turn.Error = fmt.Sprintf("timed out after %s", timeout)
		}
		if brief == nil && e.Turn.Stop == model.StopCalls {
			e.Turn.Brief = &in.Brief
		}
		return e
	}
}
