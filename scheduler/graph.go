package scheduler

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/team/plan"
)

// graph is how far one plan has come. It follows from the journal, and is kept
// between passes only so that a pass costs the same however long the plan is.
type graph struct {
	plan   *plan.Plan
	vars   map[string]any
	steps  []vertex
	byID   map[string]*vertex
	active []*vertex
	last   *vertex // whose output is the plan's
}

type vertex struct {
	*plan.Step
	dependents []*vertex
	unmet      int
	result     *run.Result
	coveredBy  *vertex
	// round counts the times that a loop has come back to this step.
	round int
	loop  *loop // that it is part of
}

func newGraph(pl *plan.Plan, vars map[string]any) *graph {
	g := &graph{plan: pl, vars: vars, steps: make([]vertex, len(pl.Steps)), byID: make(map[string]*vertex, len(pl.Steps))}
	for i := range pl.Steps {
		g.steps[i] = vertex{Step: &pl.Steps[i], unmet: len(pl.Steps[i].DependsOn)}
		g.byID[pl.Steps[i].ID] = &g.steps[i]
	}
	for i := range g.steps {
		v := &g.steps[i]
		if v.Standby {
			continue
		}
		g.last = v
		for _, id := range v.DependsOn {
			g.byID[id].dependents = append(g.byID[id].dependents, v)
		}
		if v.unmet == 0 {
			g.active = append(g.active, v)
		}
		if v.Approval != nil {
			for _, id := range v.Approval.Covers {
				g.byID[id].coveredBy = v
			}
		}
		if v.OnFail != nil {
			g.addLoop(v)
		}
	}
	return g
}

func (v *vertex) name() string {
	if v.round == 0 {
		return v.ID
	}
	return v.ID + "#" + strconv.Itoa(v.round+1)
}

// tolerant plans carry on past a failed step, and report what they have.
func (g *graph) tolerant() bool { return g.plan.Strategy == plan.Parallel }

// graph runs a plan. Each step starts the moment its own inputs are ready.
func (p *pass) graph(f frame, pl *plan.Plan, vars map[string]any) *run.Result {
	g := p.d.graphs[f.path]
	if g == nil {
		if g = newGraph(pl, vars); p.d.graphs == nil {
			p.d.graphs = map[string]*graph{}
		}
		p.d.graphs[f.path] = g
	}
	n := p.state.Node(f.path)
	limit := bound{node: n, usd: pl.MaxCost}
	if n == p.state.Root {
		limit.before = p.state.Request.Spent
	}
	f = f.bounded(limit)
	// A failure makes one more sweep, to stop the steps that came before it.
	for again := true; again; {
		halted := n.Halt != nil
		p.sweep(f, g, n)
		again = !halted && n.Halt != nil
	}
	if len(g.active) > 0 {
		return nil
	}
	if n.Halt != nil {
		return p.cleanUp(f, g, n.Halt)
	}
	if f.stop != nil && g.last.result.Status == run.Cancelled {
		return f.stop
	}
	return g.outcome(f)
}

func (p *pass) sweep(f frame, g *graph, n *run.Node) {
	var waiting []*vertex
	for i := 0; i < len(g.active); i++ {
		v, here := g.active[i], f.in(g.active[i].name())
		if n.Halt != nil && here.stop == nil {
			here.stop = &run.Result{Status: run.Cancelled, Error: "stopped, since another step failed"}
		}
		here.reply = v.Reply || f.reply && v == g.last && g.plan.Output == "" && g.plan.Result == nil
		r := p.step(here, task{graph: g, vertex: v, parent: f.path})
		if r == nil {
			waiting = append(waiting, v)
			continue
		}
		if sent := p.state.Node(here.path); v.Reply && r.OK() && !sent.Replied && !sent.Reused {
			p.emit(run.Event{Type: run.Replied, Path: here.path})
		}
		if v.result = r; v.OnFail != nil && r.OK() && g.repeat(v) {
			continue
		}
		// A validator that is stopped between rounds has failed, and needs its clean-up.
		if v.OnFail != nil && v.OnError.Run != "" && r.Status == run.Cancelled && !r.Refused && len(v.loop.failures) > 0 && (n.Halt == nil || !n.Halt.Refused) {
			v.result = failed("its loop was cut short before it passed: %s", r.Error)
		}
		if r = v.result; !g.passes(v) && n.Halt == nil && (here.stop == nil || r.Status == run.Failed) {
			p.emit(run.Event{Type: run.Halted, Path: f.path, Result: &run.Result{Status: run.Failed, Error: g.blame(v), Refused: r.Refused}})
		}
		for _, next := range v.dependents {
			if next.unmet--; next.unmet == 0 {
				g.active = append(g.active, next)
			}
		}
	}
	g.active = waiting
}

// passes reports whether the plan goes on after a step that has ended.
func (g *graph) passes(v *vertex) bool {
	return v.result.OK() || v.result.Status == run.Skipped || v.OnError.Skip || g.tolerant()
}

func (g *graph) blame(v *vertex) string {
	switch {
	case len(g.steps) == 1:
		return v.result.Error
	case g.plan.Name == "":
		return v.Agent + ": " + v.result.Error
	}
	return "step " + v.ID + ": " + v.result.Error
}

// cleanUp runs the clean-up step of each step that failed. Only a cancel stops it.
func (p *pass) cleanUp(f frame, g *graph, halt *run.Result) *run.Result {
	r := *halt
	here := frame{path: f.path, cleanup: true, locks: f.locks}
	if p.state.Cancel != "" {
		here.stop = f.stop
	}
	var ran []*vertex
	for i := range slices.Backward(g.steps) {
		v := &g.steps[i]
		cleaner := g.byID[v.OnError.Run]
		if cleaner == nil || v.result == nil || v.result.Status != run.Failed || v.result.Refused || slices.Contains(ran, cleaner) {
			continue
		}
		ran = append(ran, cleaner)
		if cleaner.result = p.step(here.in(cleaner.ID), task{graph: g, vertex: cleaner, parent: f.path}); cleaner.result == nil {
			return nil
		}
		if cleaner.result.OK() {
			r.Error += "\nThe clean-up step " + cleaner.ID + " completed."
		} else if cleaner.result.Status != run.Skipped {
			r.Error += "\nThe clean-up step " + cleaner.ID + " did not complete: " + cleaner.result.Error
		}
	}
	// A chain that the classifier made hands over what it got to.
	if done := g.lastDone(); g.plan.Name == "" && done != nil && done.Literal {
		r.Status, r.Output = run.Partial, done.result.Output
	}
	return &r
}

func (g *graph) lastDone() *vertex {
	for i := range slices.Backward(g.steps) {
		if v := &g.steps[i]; v.result != nil && v.result.OK() && !v.Standby {
			return v
		}
	}
	return nil
}

// outcome is the result of a plan that was not halted.
func (g *graph) outcome(f frame) *run.Result {
	r := completed("")
	var problems []string
	for i := range g.steps {
		v := &g.steps[i]
		if v.result == nil || v.Synthesis && !v.result.OK() {
			continue
		}
		if v.result.Status == run.Cancelled && f.stop != nil {
			return f.stop
		}
		if v.result.Error != "" {
			problems = append(problems, g.blame(v))
		}
		r.Note = cmp.Or(v.result.Note, r.Note)
	}
	done := g.lastDone()
	if len(problems) > 0 {
		r.Status, r.Error = run.Partial, strings.Join(problems, "\n")
		if done == nil {
			r.Status = run.Failed
			return r
		}
	}
	switch {
	case g.plan.Output != "":
		var err error
		if r.Output, err = plan.Fill(g.plan.Output, task{graph: g, vertex: &vertex{Step: &plan.Step{Prev: g.last.ID}}}.scope); err != nil {
			return failed("the pipeline's output: %s", err)
		}
	case g.last.Synthesis && done != g.last:
		r.Output = g.joined()
	case done != nil:
		r.Output = done.result.Output
	}
	if g.plan.Result != nil {
		var err error
		if r.Output, err = conform(g.plan.Result, r.Output); err != nil {
			return failed("the pipeline's result does not fit its schema: %s", err)
		}
	}
	return r
}

// joined stands in for a synthesis that did not happen.
func (g *graph) joined() string {
	var parts []string
	for _, v := range g.steps {
		if v.result.OK() {
			parts = append(parts, fmt.Sprintf("**%s**\n\n%s", v.Agent, v.result.Output))
		}
	}
	return strings.Join(parts, "\n\n")
}

// conform is fits for an output that no model was asked to shape. JSON stays as it
// was written, and plain text is a string.
func conform(schema plan.Schema, output string) (string, error) {
	found, err := fits(schema, output)
	switch {
	case err == nil && !json.Valid([]byte(output)):
		return found, nil
	case err != nil && schema["type"] == "string":
		err = schema.Check(output)
	}
	return output, err
}

// fits returns the JSON in text, without any fence or prose, if it fits the schema.
func fits(schema plan.Schema, text string) (string, error) {
	value, err := plan.ParseJSON(text)
	if err != nil {
		return "", err
	}
	return run.JSON(value), schema.Check(value)
}
