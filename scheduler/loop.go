package scheduler

import (
	"fmt"
	"slices"

	"github.com/tutti/tutti/internal/agent"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/team/plan"
)

// loop is the steps from an on_fail's target to its validator.
type loop struct {
	first, validator *vertex
	body             []*vertex
	failures         []plan.Verdict
	// attempt is what the first step made last time.
	attempt string
}

func (g *graph) addLoop(validator *vertex) {
	l := &loop{first: g.byID[validator.OnFail.Goto], validator: validator}
	for _, id := range g.plan.LoopBody(validator.ID) {
		g.byID[id].loop = l
		l.body = append(l.body, g.byID[id])
	}
}

// repeat reads a validator's verdict, and reports whether the loop goes round
// again. If not, the validator's result says why it stopped.
func (g *graph) repeat(v *vertex) bool {
	l := v.loop
	verdict, err := plan.ParseVerdict(v.result.Output)
	if err != nil {
		v.result = failed("its verdict cannot be read: %s", err)
		return false
	}
	attempts := len(l.failures) + 1
	if verdict.Passed {
		passed := *v.result
		passed.Note = fmt.Sprintf("The loop stopped on success: %s passed on attempt %d.", v.ID, attempts)
		v.result = &passed
		return false
	}
	l.failures = append(l.failures, verdict)
	if why := v.OnFail.Stop(l.failures); why != "" {
		v.result = failed("%s after %d attempts (%s): %s", loopStopped, attempts, why, verdict.Summary)
		return false
	}
	l.attempt = l.first.result.Output
	for _, step := range l.body {
		step.result, step.round = nil, step.round+1
		for _, next := range step.dependents {
			// The validator's dependents have not been told of its result.
			if step != v {
				next.unmet++
			}
		}
	}
	g.active = append(g.active, l.first)
	return true
}

const loopStopped = "the loop stopped"

// lessons is what the repairing agent is told of the attempts so far.
func (l *loop) lessons() []agent.Result {
	if len(l.failures) == 0 {
		return nil
	}
	results := []agent.Result{{Step: "your last attempt", Text: l.attempt}}
	for i, verdict := range l.failures {
		results = append(results, agent.Result{Step: fmt.Sprintf("%s, attempt %d", l.validator.ID, i+1), Text: verdict.String(), Failed: true})
	}
	return slices.Clip(results)
}

// verdictOf makes a verdict of a command that validates: it may print one, or
// just exit with a status. A command that could not run has no verdict.
func verdictOf(r *run.Result) *run.Result {
	if r == nil || r.Status != run.Completed && (r.Status != run.Failed || r.Output == "") {
		return r
	}
	if verdict, err := plan.ParseVerdict(r.Output); err == nil && (r.OK() || !verdict.Passed) {
		return completed(r.Output)
	}
	return completed(run.JSON(map[string]any{"passed": r.OK(), "summary": forModel(r.Output)}))
}
