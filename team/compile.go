package team

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tutti/tutti/team/plan"
)

const (
	maxSteps   = 20_000 // in a plan, its children's included
	maxNesting = 8      // of pipelines within pipelines
)

// size measures a plan with its children inlined.
type size struct{ steps, depth int }

// triggerRoles lists who can ask for things besides the people and their roles.
func (l *loader) triggerRoles() []string {
	roles := []string{Everyone, Operator}
	for _, hook := range l.team.Webhooks {
		roles = append(roles, hook.Roles...)
	}
	for _, job := range l.team.Cron {
		roles = append(roles, job.Roles...)
	}
	return roles
}

func (l *loader) compilePlans() {
	t := l.team
	t.plans = map[string]*plan.Plan{}
	starters := l.triggerRoles()
	for name, router := range inOrder(t.Routers) {
		at := place("routers").key(name)
		l.checkName(at, name)
		if _, twice := t.Pipelines[name]; twice {
			l.fault(at, "a pipeline has the same name")
		}
		l.checkWho(router.Allow, at.key("allow"), starters...)
		l.checkRouter(&router.Router, at)
		t.plans[name] = &plan.Plan{
			Strategy: plan.Pipeline, Name: name,
			Inputs: plan.Params{"message": {Type: "string", Description: "The person's request, in their own words."}},
			Steps:  []plan.Step{{ID: "route", Router: &router.Router, Task: "{message}", History: true}},
		}
	}
	for name, pipeline := range inOrder(t.Pipelines) {
		at := place("pipelines").key(name)
		l.checkName(at, name)
		l.checkWho(pipeline.Allow, at.key("allow"), starters...)
		l.planNamed(name, at)
	}
}

// planNamed returns the plan of a pipeline or router, compiling it if need be.
// It is nil if there is none, for which there is then a fault.
func (l *loader) planNamed(name string, at place) *plan.Plan {
	t := l.team
	if compiled, ok := t.plans[name]; ok {
		return compiled
	}
	pipeline, ok := t.Pipelines[name]
	switch start := slices.Index(l.compiling, name); {
	case !ok && (l.unchecked || l.unread["pipelines"]):
	case !ok:
		l.unknown(at, "pipeline", name, func() []string { return append(keys(t.Pipelines), keys(t.Routers)...) })
	case start >= 0:
		l.fault(at, "pipelines run each other in a circle: %s → %s", strings.Join(l.compiling[start:], " → "), name)
	default:
		l.compiling = append(l.compiling, name)
		compiled := l.compilePipeline(name, pipeline, place("pipelines").key(name))
		l.compiling = l.compiling[:len(l.compiling)-1]
		if t.plans[name] = compiled; compiled != nil {
			pipeline.Steps, pipeline.Inputs = compiled.Steps, compiled.Inputs
			t.Pipelines[name] = pipeline
		}
		return compiled
	}
	return nil
}

// compilePipeline returns nil if the steps do not form a graph. given names the
// variables that are supplied without being inputs.
func (l *loader) compilePipeline(name string, p Pipeline, at place, given ...string) *plan.Plan {
	if len(p.Steps) == 0 {
		l.fault(at.key("steps"), "a pipeline needs at least one step")
		return nil
	}
	l.checkParams(p.Inputs, at.key("inputs"))
	if err := p.Result.Valid(); err != nil {
		l.fault(at.key("result"), "%v", err)
	}
	g := &graph{loader: l, root: at, steps: p.Steps, inputs: p.Inputs, given: given, infers: p.Inputs == nil && given == nil}
	g.nameSteps()
	for i := range g.steps {
		g.checkStep(&g.steps[i], at.key("steps").item(i))
	}
	if !g.link() {
		return nil
	}
	g.checkLoops()
	for i := range g.steps {
		g.checkReferences(i)
	}
	g.checkOutput(p.Output)
	for i := range g.steps {
		if approval := g.steps[i].Approval; approval != nil {
			g.checkApproval(i, approval)
		}
	}
	for _, ref := range plan.Placeholders(p.Lock) {
		if g.infers {
			g.checkInput(ref, at.key("lock"))
		}
	}
	if l.checkLock(p.Lock, g.inputs, at.key("lock")); p.Supersede && p.Lock == "" {
		l.fault(at.key("supersede"), "needs a lock")
	}
	compiled := &plan.Plan{
		Strategy: plan.Pipeline, Name: name, Steps: g.steps, Inputs: g.inputs,
		Output: p.Output, Result: p.Result, MaxCost: p.MaxCost, Lock: p.Lock, Supersede: p.Supersede,
	}
	if s := l.measure(compiled); s.steps > maxSteps || s.depth > maxNesting {
		l.fault(at, "with its child pipelines it has %d steps, %d deep; the limits are %d and %d", s.steps, s.depth, maxSteps, maxNesting)
		return nil
	}
	return compiled
}

func (l *loader) measure(p *plan.Plan) size {
	s, known := l.sizes[p]
	if known {
		return s
	}
	s = size{len(p.Steps), 1}
	for i := range p.Steps {
		if child := p.Steps[i].Plan; child != nil {
			inner := l.measure(child)
			s = size{s.steps + inner.steps, max(s.depth, inner.depth+1)}
		}
	}
	l.sizes[p] = s
	return s
}

// checkStep checks what needs no knowledge of the other steps.
func (l *loader) checkStep(s *plan.Step, at place) {
	kinds := map[string]bool{
		"agent": s.Agent != "", "tool": s.Tool != "", "approval": s.Approval != nil,
		"question": s.Question != nil, "pipeline": s.Pipeline != "", "router": s.Router != nil,
	}
	if !l.exactlyOne(at, kinds) {
		return
	}
	only := func(key string, given, fits bool, where string) {
		if given && !fits && !l.unread[at.key(where)] {
			l.fault(at.key(key), "goes only with %s", where)
		}
	}
	hasTask, asks := s.Agent != "" || s.Router != nil, s.Approval != nil || s.Question != nil
	only("task", s.Task != "", hasTask, "agent")
	only("args", s.Args != nil, s.Tool != "", "tool")
	only("vars", s.Vars != nil, s.Pipeline != "", "pipeline")
	only("max_items", s.MaxItems != 0, s.ForEach != "", "for_each")
	only("retry", s.Retry.Attempts != 0, !asks, "agent, tool, pipeline or router")
	only("on_fail", s.OnFail != nil, !asks && s.ForEach == "", "one agent, tool or pipeline, without for_each")
	if hasTask && strings.TrimSpace(s.Task) == "" {
		l.fault(at.key("task"), "is required")
	}
	if s.ForEach != "" {
		s.MaxItems = cmp.Or(s.MaxItems, 100)
	}
	if count(s.OnError.Skip, s.OnError.Agent != "", s.OnError.Run != "") > 1 {
		l.fault(at.key("on_error"), "takes only one of skip, agent and run")
	}
	if s.OnError.Agent != "" {
		l.knownAgent(at.key("on_error.agent"), s.OnError.Agent)
	}
	if err := s.Schema.Valid(); err != nil {
		l.fault(at.key("schema"), "%v", err)
	}
	l.checkActor(s, at)
}

func (l *loader) checkActor(s *plan.Step, at place) {
	switch {
	case s.Agent != "":
		l.knownAgent(at.key("agent"), s.Agent)
	case s.Tool != "":
		if known(l, at.key("tool"), "tool", s.Tool, l.team.Tools) && !l.unread[place("tools").key(s.Tool).key("params")] {
			l.checkArguments(s.Args, l.team.Tools[s.Tool].Params, at.key("args"))
		}
	case s.Pipeline != "":
		if s.Plan = l.planNamed(s.Pipeline, at.key("pipeline")); s.Plan != nil {
			l.checkArguments(s.Vars, s.Plan.Inputs, at.key("vars"))
		}
	case s.Router != nil:
		l.checkRouter(s.Router, at.key("router"))
	case s.Question != nil:
		if len(s.Question.From) > 0 {
			l.checkAnswerable(s.Question.From, at.key("question"), "from")
		}
		if s.Question.Multiple && len(s.Question.Choices) == 0 {
			l.fault(at.key("question.multiple"), "needs choices")
		}
	}
}

// checkArguments checks the names of values, and those values that hold no placeholder.
func (l *loader) checkArguments(values map[string]any, params plan.Params, at place) {
	given := l.checkArgumentNames(keys(values), params, at)
	for _, name := range given {
		fixed, err := plan.FillValues(map[string]any{name: values[name]}, nil)
		switch {
		case err != nil: // it has placeholders
		case fixed[name] != nil:
			l.checkValue(params[name], fixed[name], at.key(name))
		case params[name].Required():
			l.fault(at.key(name), "needs a value")
		}
	}
}

// checkArgumentNames returns those of the names that are parameters.
func (l *loader) checkArgumentNames(names []string, params plan.Params, at place) (valid []string) {
	accounted := map[string]any{}
	for _, name := range names {
		if _, ok := params[name]; ok {
			valid, accounted[name] = append(valid, name), true
			continue
		}
		l.unknown(at.key(name), "parameter", name, params.Names)
		accounted[nearest(name, params.Names())] = true
	}
	if missing := params.Missing(accounted); len(missing) > 0 {
		l.fault(at, "needs a value for %s", listed(missing))
	}
	return valid
}

func (l *loader) checkRouter(r *plan.Router, at place) {
	l.knownAgent(at.key("entry"), r.Entry)
	for i := range r.Rules {
		rule, here := &r.Rules[i], at.key("rules").item(i)
		switch {
		case !l.exactlyOne(here, map[string]bool{"to": rule.To != "", "person": len(rule.Person) > 0}):
		case rule.To == "":
			l.checkAnswerable(rule.Person, here, "person")
			rule.Notify = l.notify(here.key("notify"), rule.Notify)
		case rule.Notify != "":
			l.fault(here.key("notify"), "goes only with person")
		case rule.To == r.Entry:
			l.fault(here.key("to"), "is the entry agent, and no agent is asked twice")
		default:
			l.knownAgent(here.key("to"), rule.To)
		}
	}
}
