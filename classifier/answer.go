package classifier

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tutti/tutti/internal/schedule"
	"github.com/tutti/tutti/team/plan"
)

// ScheduleTool is the tool that a plan calls to create a scheduled job.
const ScheduleTool = "schedule"

// answer is what the model wrote. Small models omit fields, so all are optional.
type answer struct {
	Reason   string          `json:"reason"`
	Route    string          `json:"route"`
	Strategy string          `json:"strategy"`
	Steps    []step          `json:"steps"`
	Reply    string          `json:"reply"`
	Pipeline string          `json:"pipeline"`
	Vars     json.RawMessage `json:"vars"`
	Schedule string          `json:"schedule"`
	Timezone string          `json:"timezone"`
}

type step struct {
	ID        string   `json:"id"`
	Agent     string   `json:"agent"`
	Task      string   `json:"task"`
	DependsOn []string `json:"depends_on"`
}

// route is the answer's own choice, or else the one that its other fields imply.
func (a answer) route(in Input) string {
	switch route := strings.ToLower(strings.TrimSpace(a.Route)); {
	case route != "" && !a.repeats(in):
		return route
	case a.Schedule != "" && in.MaySchedule:
		return recurring
	case a.Pipeline != "":
		return runPrefix + a.Pipeline
	case len(a.Steps) == 0 && a.Reply != "":
		return smallTalk
	}
	return severalAgents
}

// repeats reports whether it gives a schedule, as small models do beside an agent's route.
func (a answer) repeats(in Input) bool {
	if a.Schedule == "" || !in.MaySchedule {
		return false
	}
	_, err := schedule.Parse(a.Schedule, "UTC")
	return err == nil
}

// sharesWork reports whether the steps are a plan for several agents, whatever the route says.
func (a answer) sharesWork() bool {
	return !strings.EqualFold(a.Strategy, string(plan.Single)) && slices.ContainsFunc(a.Steps, func(s step) bool { return s.Agent != a.Steps[0].Agent })
}

func (c *Classifier) read(text string, in Input) (Decision, error) {
	// Servers that ignore the schema put a fence or prose around the object.
	start, end := strings.IndexByte(text, '{'), strings.LastIndexByte(text, '}')
	if start < 0 || end < start {
		return Decision{}, errors.New("it holds no JSON object")
	}
	var a answer
	if err := json.Unmarshal([]byte(text[start:end+1]), &a); err != nil {
		return Decision{}, err
	}
	route := a.route(in)
	if name, ok := strings.CutPrefix(route, runPrefix); ok {
		return c.pipeline(name, a, in)
	}
	switch {
	case route == recurring && in.MaySchedule:
		return scheduled(a, in)
	case route == smallTalk || route == unclear:
		if strings.TrimSpace(a.Reply) == "" {
			return Decision{Plan: Direct(c.agents[0], in.Text, a.Reason)}, nil
		}
		return Decision{Reply: a.Reply}, nil
	case route != severalAgents && !a.sharesWork():
		// The agent sees the conversation, so the person's own words are task enough.
		a.Strategy, a.Steps = string(plan.Single), []step{{ID: route, Agent: route}}
	}
	return c.steps(a, in)
}

func (c *Classifier) steps(a answer, in Input) (Decision, error) {
	steps := make([]plan.Step, len(a.Steps))
	for i, s := range a.Steps {
		agent, ok := c.agent(s.Agent)
		if !ok {
			return Decision{}, fmt.Errorf("%q is no agent that %s may delegate to", s.Agent, c.agents[0])
		}
		steps[i] = plan.Step{ID: s.ID, Agent: agent, Task: cmp.Or(strings.TrimSpace(s.Task), in.Text), DependsOn: s.DependsOn}
	}
	p, err := plan.ForStrategy(plan.Strategy(strings.ToLower(a.Strategy)), steps, c.agents[0])
	if err != nil {
		return Decision{}, err
	}
	p.Reason = a.Reason
	return Decision{Plan: p}, nil
}

func (c *Classifier) pipeline(name string, a answer, in Input) (Decision, error) {
	if !slices.Contains(in.Pipelines, name) {
		return Decision{}, fmt.Errorf("%q is no pipeline that the sender may start", name)
	}
	named, _ := c.team.Plan(name)
	given := readVars(a.Vars, named.Inputs)
	if slices.ContainsFunc(named.Steps, func(s plan.Step) bool { return s.Router != nil && s.Task == "{message}" }) {
		given["message"] = in.Text
	}
	if missing := named.Inputs.Missing(given); len(missing) > 0 {
		return Decision{Reply: fmt.Sprintf("To run %s, I need to know: %s.", name, describeInputs(named.Inputs, missing))}, nil
	}
	vars, err := named.Inputs.Check(given)
	if err != nil {
		return Decision{Reply: fmt.Sprintf("I can't run %s with that: %s. What should I use?", name, err)}, nil
	}
	chosen := *named
	chosen.Reason = a.Reason
	return Decision{Plan: &chosen, Vars: vars}, nil
}

// readVars takes the schema's list of names and values, or the plain object that
// models write when no schema is enforced. Blank and unknown inputs are dropped.
func readVars(raw json.RawMessage, inputs plan.Params) map[string]any {
	vars := map[string]any{}
	keep := func(name string, value any) {
		if _, known := inputs[name]; known && value != nil && value != "" {
			vars[name] = value
		}
	}
	parsed, _ := plan.ParseJSON(string(raw)) // Unreadable inputs are asked for.
	switch parsed := parsed.(type) {
	case map[string]any:
		for name, value := range parsed {
			keep(name, value)
		}
	case []any:
		for _, item := range parsed {
			pair, _ := item.(map[string]any)
			name, _ := pair["name"].(string)
			keep(name, pair["value"])
		}
	}
	return vars
}

func scheduled(a answer, in Input) (Decision, error) {
	zone := cmp.Or(a.Timezone, "UTC")
	if _, err := schedule.Parse(a.Schedule, zone); err != nil {
		return Decision{}, err
	}
	var tasks []string
	for _, s := range a.Steps {
		tasks = append(tasks, s.Task)
	}
	return Decision{Plan: &plan.Plan{Strategy: plan.Single, Reason: a.Reason, Steps: []plan.Step{{
		ID: ScheduleTool, Tool: ScheduleTool, Literal: true,
		Args: map[string]any{"cron": a.Schedule, "timezone": zone, "task": cmp.Or(strings.Join(tasks, "\n"), in.Text)},
	}}}}, nil
}
