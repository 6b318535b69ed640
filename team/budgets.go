package team

import (
	"iter"

	"github.com/tutti/tutti/team/plan"
)

// Budgets cap what models may cost, in USD. Days and months are in UTC.
type Budgets struct {
	Caps
	// Person is for each person's day.
	Person float64 `json:"person,omitempty"`
	// Policy is who may allow more.
	plan.Policy
}

// Caps are in USD; 0 means none.
type Caps struct {
	Run   float64 `json:"run,omitempty"`
	Day   float64 `json:"day,omitempty"`
	Month float64 `json:"month,omitempty"`
}

// HasBudget reports whether any spending is capped.
func (t *Team) HasBudget() bool { return t.hasBudget }

// CappedModels yields the models whose calls count against a cap, each with a cap's name.
func (t *Team) CappedModels() iter.Seq2[string, string] {
	capped := map[string]string{}
	add := func(name, by string) {
		for ; name != "" && capped[name] == ""; name = t.Models[name].Fallback {
			capped[name] = by
		}
	}
	if t.hasBudget {
		add(t.Classifier.Model, "a budget")
		for _, a := range t.agents {
			add(a.Model, "a budget")
		}
	}
	for name, p := range inOrder(t.plans) {
		if p.MaxCost > 0 {
			for id := range t.reachOf(p).agents {
				add(t.agents[id].Model, "the max_cost of "+name)
			}
		}
	}
	return inOrder(capped)
}

func (l *loader) checkBudgets() {
	t := l.team
	l.checkCap(t.Budgets.Person, "budgets.person")
	l.checkCaps(&t.Budgets.Caps, "budgets")
	for i, hook := range t.Webhooks {
		l.checkCaps(hook.Budget, place("webhooks").item(i).key("budget"))
	}
	for name, job := range inOrder(t.Cron) {
		l.checkCaps(job.Budget, place("cron").key(name).key("budget"))
	}
	if t.hasBudget {
		if t.Budgets.From == nil && len(t.Members(approverRoles)) == 0 {
			t.Budgets.From = []string{Operator}
		}
		l.checkPolicy(&t.Budgets.Policy, "budgets", false)
	}
}

func (l *loader) checkCaps(c *Caps, at place) {
	if c != nil {
		l.checkCap(c.Run, at.key("run"))
		l.checkCap(c.Day, at.key("day"))
		l.checkCap(c.Month, at.key("month"))
	}
}

func (l *loader) checkCap(usd float64, at place) {
	if _, written := l.positions[at]; written && usd == 0 && !l.unread[at] {
		l.fault(at, "must be more than 0; leave it out for no cap")
	}
	l.team.hasBudget = l.team.hasBudget || usd > 0
}
