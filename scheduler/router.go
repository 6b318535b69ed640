package scheduler

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tutti/tutti/internal/agent"
	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/team/plan"
)

const handOverName = "hand_over"

// router asks its entry agent, which answers or hands over by a rule. An agent
// that has been asked is offered to no other, and a person always remains.
func (p *pass) router(f frame, t task) *run.Result {
	current, asked := t.Router.Entry, []string{}
	var notes []agent.Result
	for {
		asked = append(asked, current)
		routes := map[int]plan.Rule{}
		for i, rule := range t.Router.Rules {
			if rule.To == "" || len(asked) <= t.Router.MaxEscalations && !slices.Contains(asked, rule.To) {
				routes[i+1] = rule
			}
		}
		a := assignment{agent: current, history: t.History && (len(asked) == 1 || t.Router.PreserveContext), routes: routes}
		r := p.agent(f.in(current), a, func() (agent.Task, error) {
			task, err := p.brief(t)
			if t.Router.PreserveContext {
				task.Results = append(task.Results, notes...)
			}
			return task, err
		})
		if r == nil || r.HandOver == 0 {
			return r
		}
		notes = append(notes, agent.Result{Step: "hand-over", Agent: current, Text: r.Output})
		rule := routes[r.HandOver]
		if current = rule.To; current != "" {
			continue
		}
		request, _ := t.fill(t.Task) // The entry agent has been given it.
		return p.question(f.in("~person"), func() run.Wait {
			return run.Wait{
				Text: "This request needs a person:", Detail: request, Agent: a.agent, Reason: r.Output,
				Policy: plan.Policy{From: rule.Person, To: []string{rule.Notify}},
			}
		})
	}
}

func target(rule plan.Rule) string { return cmp.Or(rule.To, strings.Join(rule.Person, "+")) }

// name is what the model calls a rule's target. It has the rule's number if an
// earlier rule has the same words for another place.
func (a assignment) name(number int) string {
	rule := a.routes[number]
	for n, other := range a.routes {
		if n < number && strings.EqualFold(target(other), target(rule)) && (other.To != rule.To || other.Notify != rule.Notify) {
			return fmt.Sprintf("%s#%d", target(rule), number)
		}
	}
	return target(rule)
}

func (a assignment) handOverTool() []model.Tool {
	if len(a.routes) == 0 {
		return nil
	}
	description := "Pass the request on instead of answering it, when one of these holds:"
	var targets []any
	for _, number := range slices.Sorted(maps.Keys(a.routes)) {
		name := a.name(number)
		description += fmt.Sprintf("\n- to %s: %s", name, a.routes[number].When)
		if !slices.Contains(targets, any(name)) {
			targets = append(targets, name)
		}
	}
	params := plan.Params{"to": {Enum: targets}, "note": {Description: "What you have found out, and why you hand over."}}
	return []model.Tool{{Name: handOverName, Description: description, Schema: params.Schema()}}
}

// handedOver is the step's result if the turn hands over by one of its rules.
// Any other use of the tool goes to the gate, which knows no such tool.
func (a assignment) handedOver(m model.Message) *run.Result {
	for _, c := range m.Calls {
		var args struct{ To, Note string }
		if c.Name != handOverName || json.Unmarshal([]byte(c.Args), &args) != nil {
			continue
		}
		for _, number := range slices.Sorted(maps.Keys(a.routes)) {
			if strings.EqualFold(a.name(number), args.To) {
				return &run.Result{Status: run.Completed, Output: cmp.Or(args.Note, m.Text), HandOver: number}
			}
		}
	}
	return nil
}
