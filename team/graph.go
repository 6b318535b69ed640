package team

import (
	"cmp"
	"errors"
	"math/big"
	"slices"

	"github.com/tutti/tutti/team/plan"
)

// ownNames are what templates can read besides inputs and steps.
var ownNames = []string{"prev", "item", "index"}

// graph is one pipeline while it is compiled.
type graph struct {
	*loader
	root   place
	steps  []plan.Step
	inputs plan.Params
	given  []string
	infers bool // free placeholders become inputs

	written map[string]int // where each step is in the file
	index   map[string]int // where it is in steps, once they are in order
	// before holds, as bits by index, the steps that have ended when each starts.
	before []big.Int
	// failing lists the steps that each clean-up step cleans up after.
	failing map[string][]string
}

func (g *graph) placeOf(id string) place { return g.root.key("steps").item(g.written[id]) }

// precedes reports whether step a has ended whenever step b starts.
func (g *graph) precedes(a, b int) bool { return g.before[b].Bit(a) == 1 }

func (g *graph) nameSteps() {
	plan.NameSteps(g.steps)
	g.written = make(map[string]int, len(g.steps))
	for i := range g.steps {
		id, at := g.steps[i].ID, g.root.key("steps").item(i).key("id")
		_, isInput := g.inputs[id]
		switch _, twice := g.written[id]; {
		case twice:
			g.fault(at, "two steps have the id %q", id)
			continue
		case !plan.IsName(id):
			g.fault(at, "an id starts with a letter, and is made of letters, digits, _ and -")
		case slices.Contains(ownNames, id) || slices.Contains(g.given, id):
			g.fault(at, "the name %s is reserved", id)
		case isInput:
			g.fault(at, "an input has the same name")
		}
		g.written[id] = i
	}
	for _, name := range ownNames {
		if _, taken := g.inputs[name]; taken {
			g.fault(g.root.key("inputs").key(name), "the name %s is reserved", name)
		}
	}
}

func (g *graph) isStep(id string, at place) bool {
	_, ok := g.written[id]
	if !ok {
		g.unknown(at, "step", id, func() []string { return keys(g.written) })
	}
	return ok
}

// link makes dependencies explicit and puts the steps in order, with the
// clean-up steps last. It reports whether they form a graph.
func (g *graph) link() bool {
	if len(g.written) < len(g.steps) {
		return false
	}
	g.findCleanUps()
	var regular, standby []plan.Step
	for _, s := range g.steps {
		if s.Standby {
			standby = append(standby, s)
			continue
		}
		if s.DependsOn != nil {
			s.DependsOn = g.dependencies(s)
		} else if len(regular) > 0 {
			s.DependsOn = []string{regular[len(regular)-1].ID}
		}
		if len(s.DependsOn) > 0 {
			s.Prev = s.DependsOn[len(s.DependsOn)-1]
		}
		regular = append(regular, s)
	}
	ordered, err := plan.Order(regular)
	if cycle, ok := errors.AsType[plan.Cycle](err); ok {
		g.fault(g.placeOf(cycle[0]).key("depends_on"), "%v (a step without depends_on follows the one above it)", err)
		return false
	}
	g.steps = append(ordered, standby...)
	g.traceAncestors()
	return true
}

func (g *graph) findCleanUps() {
	g.failing = map[string][]string{}
	for _, s := range g.steps {
		if run := s.OnError.Run; run != "" && g.isStep(run, g.placeOf(s.ID).key("on_error.run")) {
			g.failing[run] = append(g.failing[run], s.ID)
		}
	}
	for id, failing := range g.failing {
		s := &g.steps[g.written[id]]
		if len(s.DependsOn) > 0 || s.OnFail != nil || s.OnError.Run != "" {
			g.fault(g.placeOf(id), "cleans up after %s, so it takes no depends_on, on_fail or clean-up step of its own", failing[0])
		}
		s.Standby, s.DependsOn, s.OnFail = true, nil, nil
		if len(failing) == 1 {
			s.Prev = failing[0]
		}
	}
}

// dependencies returns a step's depends_on without repeats and faulty entries.
func (g *graph) dependencies(s plan.Step) (valid []string) {
	seen := map[string]bool{}
	for i, id := range s.DependsOn {
		switch at := g.placeOf(s.ID).key("depends_on").item(i); {
		case seen[id] || !g.isStep(id, at):
		case g.failing[id] != nil:
			g.fault(at, "%s runs only to clean up after a failure, so nothing can follow it", id)
		default:
			valid, seen[id] = append(valid, id), true
		}
	}
	return valid
}

func (g *graph) traceAncestors() {
	g.index, g.before = make(map[string]int, len(g.steps)), make([]big.Int, len(g.steps))
	for i := range g.steps {
		g.index[g.steps[i].ID] = i
	}
	for i := range g.steps {
		before := &g.before[i]
		for _, id := range g.steps[i].DependsOn {
			before.SetBit(before.Or(before, &g.before[g.index[id]]), g.index[id], 1)
		}
		// A clean-up step can count only on what holds whichever step failed.
		for n, id := range g.failing[g.steps[i].ID] {
			upToFailure := new(big.Int).SetBit(&g.before[g.index[id]], g.index[id], 1)
			if n == 0 {
				before.Set(upToFailure)
			}
			before.And(before, upToFailure)
		}
	}
}

func (g *graph) checkLoops() {
	validatorOf := map[string]string{} // by each step in a loop's body
	for end := range g.steps {
		s := &g.steps[end]
		if s.OnFail == nil {
			continue
		}
		at := g.placeOf(s.ID).key("on_fail.goto")
		if !g.isStep(s.OnFail.Goto, at) {
			continue
		}
		start := g.index[s.OnFail.Goto]
		if !g.precedes(start, end) {
			g.fault(at, "must be a step that %s comes after", s.ID)
			continue
		}
		for _, id := range (&plan.Plan{Steps: g.steps[start : end+1]}).LoopBody(s.ID) {
			if other, taken := validatorOf[id]; taken {
				g.fault(at, "this loop and that of %s both hold %s; put the inner loop in a pipeline of its own", other, id)
				return
			}
			validatorOf[id] = s.ID
		}
	}
	for i := range g.steps {
		s := &g.steps[i]
		for _, id := range s.DependsOn {
			validator, inLoop := validatorOf[id]
			if inLoop && validatorOf[s.ID] != validator && !g.precedes(g.index[validator], i) {
				g.fault(g.placeOf(s.ID).key("depends_on"), "%s may run again in the loop of %s, so this step must come after %[2]s too", id, validator)
			}
		}
	}
}

// checkApproval checks an approval step's policy and what it covers. One that
// names no approvers takes the policy of the first guarded tool that it covers.
func (g *graph) checkApproval(i int, approval *plan.Approval) {
	at := g.placeOf(g.steps[i].ID).key("approval")
	guarded := map[place]string{}
	for n, id := range approval.Covers {
		here := at.key("covers").item(n)
		if !g.isStep(id, here) || !g.coverable(i, g.index[id], here) {
			continue
		}
		name := g.steps[g.index[id]].Tool
		if tool, ok := g.team.Tools[name]; ok && !tool.Approval.None && len(tool.Approval.From) > 0 {
			guarded[here] = name
			if approval.From == nil {
				own, its := &approval.Policy, tool.Approval.Policy
				own.From, own.Quorum, own.FourEyes = its.From, cmp.Or(own.Quorum, its.Quorum), own.FourEyes || its.FourEyes
				own.Timeout, own.Remind, own.Escalate = cmp.Or(own.Timeout, its.Timeout), cmp.Or(own.Remind, its.Remind), cmp.Or(own.Escalate, its.Escalate)
				if own.To == nil {
					own.To = its.To
				}
			}
		}
	}
	g.checkPolicy(&approval.Policy, at, false)
	for here, name := range guarded {
		if required := g.team.Tools[name].Approval.Policy; required.FourEyes && !approval.FourEyes {
			g.fault(here, "the tool %s needs four_eyes, and this approval does not", name)
		} else if !g.team.AsStrict(approval.Policy, required) {
			g.fault(here, "the tool %s needs %d of [%s], and this approval asks for less: %d of [%s]",
				name, required.Quorum, listed(required.From), approval.Quorum, listed(approval.From))
		}
	}
}

func (g *graph) coverable(approval, covered int, at place) bool {
	s := &g.steps[covered]
	switch {
	case s.Tool == "":
		g.fault(at, "%s is not a tool step", s.ID)
	case !g.precedes(approval, covered):
		g.fault(at, "%s does not come after this approval", s.ID)
	case s.ForEach != "" || g.steps[approval].ForEach != "":
		g.fault(at, "one card cannot cover a step with for_each, or be one")
	default:
		for _, ref := range plan.Placeholders(s.Args) {
			if source, ok := g.index[g.resolve(s, ref[0])]; ok && !g.precedes(source, approval) {
				g.fault(at, "the arguments of %s use {%s}, which is not known when the card is shown", s.ID, ref)
			}
		}
		return true
	}
	return false
}
