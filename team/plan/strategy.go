package plan

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// MaxStrategySteps bounds a plan that a model made.
const MaxStrategySteps = 12

const synthesisTask = "Your colleagues each worked on a part of the person's request. " +
	"Merge their results into one answer to the person. Keep every fact that matters, " +
	"say where they disagree, and say plainly if a part failed or is missing."

// ForStrategy compiles a classifier's choice. Of each step it reads ID, which
// may be empty, Agent, Task and DependsOn. Sequential and pipeline plans run in
// list order, except that a step is moved after those that it depends on.
func ForStrategy(strategy Strategy, steps []Step, principal string) (*Plan, error) {
	switch {
	case !slices.Contains([]Strategy{Single, Parallel, Sequential, Pipeline}, strategy):
		return nil, fmt.Errorf("%q is not a strategy", clip(string(strategy)))
	case len(steps) == 0:
		return nil, errors.New("the plan has no steps")
	case len(steps) > MaxStrategySteps:
		return nil, fmt.Errorf("the plan has %d steps, and the limit is %d", len(steps), MaxStrategySteps)
	case strategy == Single && len(steps) > 1:
		return nil, fmt.Errorf("a single plan has one step, not %d", len(steps))
	}
	own := make([]Step, len(steps), len(steps)+1)
	for i, s := range steps {
		needs := slices.Compact(slices.Sorted(slices.Values(s.DependsOn)))
		own[i] = Step{ID: s.ID, Agent: s.Agent, Task: s.Task, DependsOn: needs, Literal: true}
	}
	NameSteps(own)
	own, err := Order(own)
	if err != nil {
		return nil, err
	}
	all := ids(own)
	for i := range own {
		s := &own[i]
		if strategy != Parallel && i > 0 {
			s.DependsOn, s.Prev = []string{all[i-1]}, all[i-1]
		}
		s.Sees, s.History = s.DependsOn, len(s.DependsOn) == 0
		if strategy == Sequential && i > 0 {
			s.Sees = all[:i:i]
		}
	}
	if strategy == Parallel && len(own) > 1 {
		id := unusedID("synthesis", func(id string) bool { return slices.Contains(all, id) })
		own = append(own, Step{ID: id, Agent: principal, Task: synthesisTask, DependsOn: all, Sees: all, Literal: true, Synthesis: true})
	}
	return &Plan{Strategy: strategy, Steps: own}, nil
}

// NameSteps gives each step without an ID one from its place: step1, step2.
func NameSteps(steps []Step) {
	taken := make(map[string]bool, len(steps))
	for _, s := range steps {
		taken[s.ID] = true
	}
	for i := range steps {
		if steps[i].ID == "" {
			steps[i].ID = unusedID("step"+strconv.Itoa(i+1), func(id string) bool { return taken[id] })
		}
	}
}

func unusedID(id string, taken func(string) bool) string {
	for taken(id) {
		id += "_"
	}
	return id
}

func ids(steps []Step) []string {
	all := make([]string, len(steps))
	for i, s := range steps {
		all[i] = s.ID
	}
	return all
}
