package team

import (
	"slices"

	"github.com/tutti/tutti/team/plan"
)

var stepFields = []string{"output", "status", "error"}

// reads checks an expression and returns what it refers to.
func (l *loader) reads(expression string, at place) []plan.Ref {
	refs, err := plan.Reads(expression)
	if braced := plan.Placeholders(expression); err != nil && len(braced) > 0 {
		l.fault(at, "is an expression, so write %s without braces", braced[0])
	} else if err != nil {
		l.fault(at, "%v", err)
	}
	return refs
}

// resolve returns the step that prev means, and any other name as it is.
func (g *graph) resolve(s *plan.Step, name string) string {
	if name == "prev" {
		return s.Prev
	}
	return name
}

// checkReferences checks all that a step reads. An agent whose task quotes no
// step is shown the outputs of those that it depends on.
func (g *graph) checkReferences(i int) {
	s := &g.steps[i]
	quotesStep := false
	if s.When != "" {
		g.reads(s.When, g.placeOf(s.ID).key("when"))
	}
	if s.ForEach != "" {
		g.reads(s.ForEach, g.placeOf(s.ID).key("for_each"))
	}
	for _, u := range s.Uses() {
		name, at := g.resolve(s, u.Ref[0]), g.placeOf(s.ID).key(u.Key)
		source, isStep := g.index[name]
		switch {
		case name == "" && s.Standby:
			g.fault(at, "prev is unclear here, because this step cleans up after several")
		case name == "":
			g.fault(at, "no step comes before this one, so there is no prev")
		case name == "item" || name == "index":
			if s.ForEach == "" || u.InExpression {
				g.fault(at, "%s is known only in the task, args or vars of a step with for_each", name)
			}
		case !isStep:
			g.checkInput(u.Ref, at)
		case !g.precedes(source, i):
			g.fault(at, "%s may not have run by then; refer only to steps that this one comes after", name)
		default:
			g.checkStepField(u.Ref, &g.steps[source], at)
		}
		quotesStep = quotesStep || u.Key == "task" && (isStep || name == "item")
	}
	if s.Task != "" && s.Sees == nil && !quotesStep {
		s.Sees = g.workBefore(s)
	}
}

// workBefore returns a step's dependencies, looking through approvals, which
// have no output worth showing.
func (g *graph) workBefore(s *plan.Step) (ids []string) {
	for _, id := range s.DependsOn {
		if dependency := &g.steps[g.index[id]]; dependency.Approval == nil {
			ids = append(ids, id)
		} else if prev, ok := g.index[dependency.Prev]; ok && g.steps[prev].Approval == nil && !slices.Contains(s.DependsOn, dependency.Prev) {
			ids = append(ids, dependency.Prev)
		}
	}
	return ids
}

func (g *graph) checkOutput(template string) {
	at := g.root.key("output")
	for _, ref := range plan.Placeholders(template) {
		switch source, isStep := g.index[ref[0]]; {
		case slices.Contains(ownNames, ref[0]):
			g.fault(at, "%s means nothing here; name the step", ref[0])
		case !isStep:
			g.checkInput(ref, at)
		case g.steps[source].Standby:
			g.fault(at, "%s runs only after a failure, and then there is no result", ref[0])
		default:
			g.checkStepField(ref, &g.steps[source], at)
		}
	}
}

// checkStepField checks the fields after a step's name, as far as its schema tells.
func (g *graph) checkStepField(ref plan.Ref, source *plan.Step, at place) {
	switch {
	case len(ref) == 1:
	case !slices.Contains(stepFields, ref[1]):
		g.fault(at, "%s; a field of the output is %s.output.%s", notAmong("part of a step", ref[1], stepFields), ref[0], ref[1:])
	case len(ref) == 2:
	case ref[1] != "output":
		g.fault(at, "%s has no fields", ref[:2])
	case source.ForEach == "" && source.Schema["additionalProperties"] != true:
		properties, declared := source.Schema["properties"].(map[string]any)
		if _, ok := properties[ref[2]]; declared && !ok {
			g.fault(at, "%s", notAmong("field of "+ref[:2].String(), ref[2], keys(properties)))
		}
	}
}

// checkInput checks a name that is no step. In a pipeline that declares no
// inputs it becomes one, unless it looks like a slip for a step.
func (g *graph) checkInput(ref plan.Ref, at place) {
	name := ref[0]
	_, declared := g.inputs[name]
	switch {
	case slices.Contains(g.given, name):
		g.checkJobRef(ref, at)
	case g.unread[g.root.key("inputs")], declared && !g.infers:
	case len(ref) > 1 && slices.Contains(stepFields, ref[1]):
		g.isStep(name, at)
	case g.infers:
		if g.inputs == nil {
			g.inputs = plan.Params{}
		}
		g.inputs[name] = plan.Param{Type: "string"}
	default:
		g.unknown(at, "name", name, func() []string { return slices.Concat(g.inputs.Names(), g.given, keys(g.written)) })
	}
}
