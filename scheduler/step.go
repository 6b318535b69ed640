package scheduler

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/agent"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/team/plan"
)

// task is a step in its plan, with the item that it works on.
type task struct {
	graph *graph
	*vertex
	parent string // the plan's path
	item   map[string]any
}

// scope is what the step's templates and expressions can read.
func (t task) scope(name string) (any, bool) {
	if value, ok := t.item[name]; ok {
		return value, true
	}
	if name == "prev" {
		name = t.Prev
	}
	if v := t.graph.byID[name]; v != nil {
		r := cmp.Or(v.result, &run.Result{Status: run.Skipped})
		status := r.Status
		if r.OK() {
			status = run.Completed
		}
		return plan.Output{Text: r.Output, Status: string(status), Error: r.Error}, true
	}
	value, ok := t.graph.vars[name]
	if _, optional := t.graph.plan.Inputs[name]; !ok && optional {
		return nil, true
	}
	return value, ok
}

// sibling is the place of another step of the same plan.
func (t task) sibling(v *vertex) frame { return frame{path: t.parent}.in(v.name()) }

func (t task) fill(template string) (string, error) {
	if t.Literal {
		return template, nil
	}
	return plan.Fill(template, t.scope)
}

func (t task) fillValues(values map[string]any) (map[string]any, error) {
	if t.Literal {
		return values, nil
	}
	return plan.FillValues(values, t.scope)
}

func (t task) kind() (run.Kind, string) {
	switch {
	case t.Tool != "":
		return run.KindTool, t.Tool
	case t.Approval != nil:
		return run.KindApproval, ""
	case t.Question != nil:
		return run.KindQuestion, ""
	case t.Plan != nil:
		return run.KindPipeline, t.Pipeline
	case t.Router != nil:
		return run.KindGroup, t.Router.Entry
	}
	return run.KindAgent, t.Agent
}

// step runs a step, unless its condition or its inputs rule that out.
func (p *pass) step(f frame, t task) *run.Result {
	n := p.state.Node(f.path)
	if n.Result != nil {
		return n.Result
	}
	if n.Step == nil && f.stop == nil {
		if r := t.ruledOut(); r != nil {
			return p.node(f, as(t.kind()), func(*run.Node) *run.Result { return r })
		}
	}
	if t.ForEach != "" {
		_, name := t.kind()
		return p.node(f, as(run.KindGroup, name), func(*run.Node) *run.Result { return p.each(f, t) })
	}
	return p.persist(f, t)
}

func (t task) ruledOut() *run.Result {
	if t.graph.tolerant() {
		usable := 0
		for _, id := range t.DependsOn {
			if t.graph.byID[id].result.OK() {
				usable++
			} else if !t.Synthesis {
				return failed("it needed the result of %s", t.graph.byID[id].Agent)
			}
		}
		if t.Synthesis && usable < 2 {
			return &run.Result{Status: run.Skipped}
		}
	}
	if t.When != "" {
		if ok, err := plan.Test(t.When, t.scope); err != nil {
			return failed("when: %s", err)
		} else if !ok {
			return &run.Result{Status: run.Skipped}
		}
	}
	return nil
}

// maxBackoff is where the pause between attempts stops doubling.
const maxBackoff = time.Hour

// persist gives a step its retries, and then its fallback agent.
func (p *pass) persist(f frame, t task) *run.Result {
	if t.Retry.Attempts <= 1 && t.OnError.Agent == "" || t.Approval != nil {
		return p.act(f, t)
	}
	_, name := t.kind()
	return p.node(f, as(run.KindGroup, name), func(*run.Node) *run.Result {
		var failure *run.Result
		// A step that has failed still needs its clean-up if another's failure cuts it short.
		settle := func(r *run.Result) *run.Result {
			if r != nil && r.Status == run.Cancelled && !r.Refused && p.state.Cancel == "" {
				return cmp.Or(failure, r)
			}
			return r
		}
		for attempt, pause := 1, t.Retry.Backoff.Duration; ; attempt, pause = attempt+1, min(2*pause, maxBackoff) {
			here := f.nth("try", attempt)
			r := p.act(here, t)
			if r == nil || r.Status != run.Failed || r.Refused {
				return settle(r)
			}
			if failure = r; attempt >= t.Retry.Attempts {
				break
			}
			if next := p.state.Node(here.path).Ended.Add(pause); p.now.Before(next) && f.stop == nil {
				deadline, _ := f.deadline()
				p.wakeAt(earliest(next, deadline))
				return f.late(p.now)
			}
		}
		if t.OnError.Agent == "" {
			return failure
		}
		return settle(p.act(f.in("fallback"), t.fallback(failure)))
	})
}

// fallback is the step given to its fallback agent, who is told what went wrong.
func (t task) fallback(failure *run.Result) task {
	step := plan.Step{ID: t.ID, Agent: t.OnError.Agent, Literal: true, Sees: t.Sees, History: t.History, Timeout: t.Timeout, Schema: t.Schema, OnFail: t.OnFail}
	task, _ := t.fill(t.Task) // The step has already failed with that error.
	step.Task = strings.TrimSpace(agent.Tag("result", `failed="true"`, "Step "+t.ID+" failed: "+failure.Error) + "\n\n" + cmp.Or(task, "Deal with this failure."))
	v := *t.vertex
	v.Step = &step
	t.vertex = &v
	return t
}

// act makes one attempt at a step.
func (p *pass) act(f frame, t task) *run.Result {
	if t.Approval == nil && t.Question == nil {
		f = f.bounded(bound{node: p.state.Node(f.path), timeout: t.Timeout.Duration})
	}
	kind, name := t.kind()
	if kind == run.KindAgent {
		return p.agent(f, assignment{agent: t.Agent, history: t.History, schema: t.Schema, verdict: t.OnFail != nil}, func() (agent.Task, error) { return p.brief(t) })
	}
	return p.node(f, as(kind, name), func(*run.Node) *run.Result {
		var r *run.Result
		switch kind {
		case run.KindTool:
			r = p.toolStep(f, t)
		case run.KindApproval:
			return p.approvalStep(f, t)
		case run.KindQuestion:
			r = p.questionStep(f, t)
		case run.KindPipeline:
			r = p.child(f, t)
		default:
			r = p.router(f, t)
		}
		if r != nil && r.OK() && t.Schema != nil && t.OnFail == nil {
			if _, err := conform(t.Schema, r.Output); err != nil {
				return failed("its output does not fit its schema: %s", err)
			}
		}
		return r
	})
}

// brief is what an agent step is told.
func (p *pass) brief(t task) (agent.Task, error) {
	req := &p.state.Request
	text, err := t.fill(t.Task)
	task := agent.Task{Text: cmp.Or(text, "See the attached files."), Who: req.By.String(), Words: req.Text, Quoted: req.Quoted, Notes: p.state.History.Notes}
	for _, id := range t.Sees {
		v := t.graph.byID[id]
		if r := v.result; r != nil && r.Status != run.Skipped {
			task.Results = append(task.Results, agent.Result{Step: id, Agent: v.Agent, Text: cmp.Or(r.Output, r.Error), Failed: !r.OK()})
		}
	}
	if t.loop != nil && t.OnFail == nil {
		task.Results = slices.Concat(task.Results, t.loop.lessons())
	}
	return task, err
}

func (p *pass) toolStep(f frame, t task) *run.Result {
	c := call{tool: t.Tool, args: func() (map[string]any, error) { return t.fillValues(t.Args) }}
	if t.coveredBy != nil {
		c.step, c.grant = t.ID, p.state.Node(t.sibling(t.coveredBy).in(approvalNode).path)
	}
	r := p.call(f, c)
	if t.OnFail != nil {
		return verdictOf(r)
	}
	return r
}

func (p *pass) child(f frame, t task) *run.Result {
	var vars map[string]any
	if p.d.graphs[f.path] == nil || t.Plan.Lock != "" {
		var err error
		if vars, err = t.fillValues(t.Vars); err == nil {
			vars, err = t.Plan.Inputs.Check(vars)
		}
		if err != nil {
			return failed("the inputs of %s: %s", t.Pipeline, err)
		}
	}
	return p.pipeline(f, t.Plan, vars)
}
