package eval

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/team"
)

// Load reads a suite, fills in its params, and checks it against a team with the
// named tools. The error is team.Faults, unless the file cannot be read at all.
func Load(file string, t *team.Team, tools []string, params map[string]string) (*Suite, error) {
	s := &Suite{file: file}
	err := team.Decode(file, s, func(faults team.Checker) {
		if !s.fillParams(params) {
			faults.Fault("params", "with params filled in, the suite grows by more than %d MB", maxFilled>>20)
		}
		checker{faults, t, tools}.suite(s)
	})
	return s, err
}

// checker finds what could never hold, or would hold only through a slip.
type checker struct {
	team.Checker
	team  *team.Team
	tools []string
}

func (c checker) among(at, kind, name string, known []string) {
	if name != "" && !slices.Contains(known, name) {
		c.Unknown(at, kind, name, known)
	}
}

func (c checker) suite(s *Suite) {
	c.among("judge", "model", s.Judge, slices.Sorted(maps.Keys(c.team.Models)))
	c.setting("", s.Setting)
	taken, repeats := map[string]bool{}, map[string]int{}
	for i := range s.Cases {
		one, at := &s.Cases[i], fmt.Sprintf("cases[%d]", i)
		c.setting(at+".", one.Setting)
		planOnly := *cmp.Or(one.PlanOnly, s.PlanOnly, new(false))
		if len(one.Steps) == 0 {
			one.Steps, one.Action = []Step{{Action: one.Action}}, Action{}
			c.action(at, one.Steps[0].Action, true, planOnly)
		} else if !reflect.ValueOf(one.Action).IsZero() {
			c.Fault(at, "has steps, so its message and what it expects go in one of them")
		} else {
			for j, step := range one.Steps {
				here := fmt.Sprintf("%s.steps[%d]", at, j)
				c.person(here+".as", step.As)
				c.action(here, step.Action, j == 0, planOnly)
			}
		}
		// Results are compared by name.
		if taken[one.Name] {
			c.Fault(at+".name", "an earlier case has the same name")
		} else if one.Name == "" {
			first := clip.Line(one.Steps[0].String(), 80)
			for one.Name = first; taken[one.Name]; {
				repeats[first]++
				one.Name = fmt.Sprintf("%s (%d)", first, repeats[first]+1)
			}
		}
		taken[one.Name] = one.Name != ""
	}
}

func (c checker) person(at, name string) {
	c.among(at, "person", name, append(slices.Sorted(maps.Keys(c.team.People)), team.Operator))
}

// tool checks a name or glob. A known name that ends in * stands for the tools of
// a server, which are not known until it is asked.
func (c checker) tool(at, name string) {
	if name != "" && !slices.ContainsFunc(c.tools, func(known string) bool { return covers(name, known) || covers(known, name) }) {
		c.Unknown(at, "tool", name, c.tools)
	}
}

func covers(glob, name string) bool { return team.Matches([]string{glob}, name) }

func (c checker) setting(prefix string, s Setting) {
	c.person(prefix+"as", s.As)
	for name := range s.Tools {
		if c.tool(prefix+"tools."+name, name); strings.ContainsAny(name, "*?[") {
			c.Fault(prefix+"tools."+name, "a stub is for one tool, not a glob")
		}
	}
	for i, name := range s.Real {
		c.tool(fmt.Sprintf("%sreal[%d]", prefix, i), name)
	}
	for key, command := range map[string][]string{"setup": s.Setup, "teardown": s.Teardown} {
		if len(command) == 1 && strings.Contains(command[0], " ") {
			c.Fault(prefix+key, "is an argument list such as [make, fixtures], never a shell line")
		}
	}
}

func (c checker) action(at string, a Action, first, planOnly bool) {
	kinds := slices.DeleteFunc([]string{a.Message, a.Pipeline, a.Webhook, a.Answer}, func(s string) bool { return strings.TrimSpace(s) == "" })
	switch {
	case len(kinds) != 1:
		c.Fault(at, "needs exactly one of message, pipeline, webhook and answer; put quotes around text that starts with #")
	case a.Vars != nil && a.Pipeline == "":
		c.Fault(at+".vars", "goes with pipeline; to check a plan's inputs, put it under expect")
	case (a.Body != nil || a.Headers != nil) && a.Webhook == "":
		c.Fault(at, "body and headers go with webhook")
	case a.Answer != "" && (first || planOnly):
		c.Fault(at+".answer", "there is nothing to answer in a first step, or with plan_only")
	}
	c.among(at+".pipeline", "pipeline", a.Pipeline, c.team.PlanNames())
	var paths []string
	for _, route := range c.team.Webhooks {
		paths = append(paths, route.Path)
	}
	c.among(at+".webhook", "webhook", a.Webhook, paths)
	c.expect(at+".expect", a.Expect, planOnly)
}

func (c checker) expect(at string, e Expect, planOnly bool) {
	c.route(at, e.Route)
	for i, r := range e.Or {
		here := fmt.Sprintf("%s.or[%d]", at, i)
		if c.route(here, r); r.isZero() || e.isZero() {
			c.Fault(here, "needs a strategy, agents or a pipeline, both in it and beside it")
		}
	}
	for key, calls := range map[string][]ToolCall{"called": e.Called, "not_called": e.NotCalled} {
		for i, call := range calls {
			c.tool(fmt.Sprintf("%s.%s[%d]", at, key, i), call.Tool)
		}
	}
	if _, isWord := yesOrNo[e.Approval]; !isWord {
		c.tool(at+".approval", e.Approval)
	}
	if planOnly && (len(e.Called)+len(e.NotCalled) > 0 || e.Approval != "" || e.Question != nil) {
		c.Fault(at, "with plan_only nothing is called or asked; set plan_only: false for this case")
	}
	if _, err := regexp.Compile(e.Matches); err != nil {
		c.Fault(at+".matches", "%v", err)
	}
	if err := e.Schema.Valid(); err != nil {
		c.Fault(at+".schema", "%v", err)
	}
}

func (c checker) route(at string, r Route) {
	agents := []string{person}
	for _, a := range c.team.Agents() {
		agents = append(agents, a.ID)
	}
	for i, name := range r.Agents {
		c.among(fmt.Sprintf("%s.agents[%d]", at, i), "agent", name, agents)
	}
	c.among(at+".pipeline", "pipeline", r.Pipeline, c.team.PlanNames())
}
