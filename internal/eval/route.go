package eval

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tutti/tutti/classifier"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/team/plan"
)

const (
	// person stands among a router's agents for the people that it hands over to.
	person = "person"
	// fallback is the strategy of a message that the classifier could not plan.
	fallback = "fallback"
)

// Route is where a request goes. As an expectation, any part may be left out, and
// any one Strategy will do.
type Route struct {
	Strategy []string `json:"strategy,omitempty" key:"name" enum:"single,parallel,sequential,pipeline,reply,schedule,fallback"`
	Agents   []string `json:"agents,omitempty" key:"name"`
	Pipeline string   `json:"pipeline,omitempty" key:"name"`
}

func (r Route) isZero() bool { return len(r.Strategy)+len(r.Agents) == 0 && r.Pipeline == "" }

func (r Route) is(strategy plan.Strategy) bool { return slices.Contains(r.Strategy, string(strategy)) }

// routeOf reads a run's route. The agents of a named pipeline or a router are
// those that have had a step so far. A router that takes every message goes unnamed.
func routeOf(v view.Run, defaultRouter string) Route {
	r := Route{Strategy: []string{v.Strategy}, Pipeline: v.Pipeline}
	switch {
	case v.Strategy == "":
		return Route{}
	case v.Fallback != "":
		return Route{Strategy: []string{fallback}}
	case v.Plan == nil:
		return r
	case v.Pipeline == "" && v.Plan.Steps[0].Tool == classifier.ScheduleTool:
		return Route{Strategy: []string{"schedule"}}
	case v.Pipeline == defaultRouter:
		r.Pipeline = ""
	}
	add := func(agent string) {
		if agent != "" && !slices.Contains(r.Agents, agent) {
			r.Agents = append(r.Agents, agent)
		}
	}
	for _, s := range v.Plan.Steps {
		if v.Pipeline == "" && !s.Synthesis {
			add(s.Agent)
		}
	}
	for _, s := range v.Steps {
		if v.Pipeline != "" && s.Kind == string(run.KindAgent) && s.Status != view.Skipped {
			add(s.Name)
		}
	}
	if v.Plan.Steps[0].Router != nil && slices.ContainsFunc(v.Waits, isQuestion) {
		add(person)
	}
	return r
}

func isQuestion(w view.Wait) bool { return w.Kind == string(run.Question) }

// diffs says how a route that was taken differs from the expectation r.
func (r Route) diffs(got Route) (diffs []view.Diff) {
	differ := func(what string, want, got []string, between string) {
		diffs = append(diffs, view.Diff{What: what, Want: strings.Join(want, between), Got: cmp.Or(strings.Join(got, between), "none")})
	}
	if len(r.Strategy) > 0 && !slices.ContainsFunc(got.Strategy, func(s string) bool { return slices.Contains(r.Strategy, s) }) {
		differ("strategy", r.Strategy, got.Strategy, " or ")
	}
	want, have := r.Agents, got.Agents
	if got.is(plan.Parallel) || got.Pipeline != "" { // Their order is no choice of the classifier's.
		want, have = slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(have))
	}
	if len(want) > 0 && !slices.Equal(want, have) {
		differ("agents", r.Agents, got.Agents, ", ")
	}
	if r.Pipeline != "" && r.Pipeline != got.Pipeline {
		differ("pipeline", []string{r.Pipeline}, []string{got.Pipeline}, "")
	}
	return diffs
}

// String is the route's label in a confusion table.
func (r Route) String() string {
	switch {
	case r.Pipeline != "":
		return "pipeline " + r.Pipeline
	case len(r.Agents) == 0:
		return cmp.Or(strings.Join(r.Strategy, " or "), "none")
	case r.is(plan.Parallel):
		return strings.Join(slices.Sorted(slices.Values(r.Agents)), " + ")
	}
	return strings.Join(r.Agents, " → ")
}

func (e Expect) routes() []Route { return append([]Route{e.Route}, e.Or...) }

func (e Expect) accepts(got Route) bool {
	return slices.ContainsFunc(e.routes(), func(r Route) bool { return r.diffs(got) == nil })
}

// routing scores the steps that expect a route, beside the best that any one
// answer would do if it were given every time.
func routing(cases []Case, results []view.CaseResult) *view.Routing {
	score := &view.Routing{Confusion: map[string]map[string]int{}}
	byName := map[string]Case{}
	for _, c := range cases {
		byName[c.Name] = c
	}
	var expected []Expect
	for _, result := range results {
		steps, taken := byName[result.Name].Steps, result.Steps
		// Leaving out a step that timed out would flatter a slow model.
		if n := len(taken); result.Error != "" && n < len(steps) && !steps[n].Expect.isZero() {
			taken = append(slices.Clip(taken), view.StepResult{Wanted: steps[n].Expect.String(), Route: string(view.Errored)})
		}
		for i, step := range taken {
			if step.Wanted == "" {
				continue
			}
			expected = append(expected, steps[i].Expect)
			if score.Confusion[step.Wanted] == nil {
				score.Confusion[step.Wanted] = map[string]int{}
			}
			if score.Confusion[step.Wanted][step.Route]++; step.Route == step.Wanted {
				score.Right++
			}
		}
	}
	if score.Total = len(expected); score.Total == 0 {
		return nil
	}
	tried := map[string]bool{}
	for _, e := range expected {
		for _, constant := range e.routes() {
			if key := run.JSON(constant); !tried[key] {
				tried[key] = true
				if right := count(expected, func(e Expect) bool { return e.accepts(constant) }); right > score.Baseline {
					score.Baseline, score.Commonest = right, constant.String()
				}
			}
		}
	}
	return score
}

func count[T any](items []T, holds func(T) bool) (n int) {
	for _, item := range items {
		if holds(item) {
			n++
		}
	}
	return n
}
