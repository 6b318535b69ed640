package team

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/tutti/tutti/team/plan"
)

// Names with a meaning of their own in lists of people and roles.
const (
	Everyone  = "everyone"  // the full members of a workspace, server or group
	Requester = "requester" // whoever started the run
	Operator  = "operator"  // whoever is at the local terminal
)

// DefaultModel is the model that is used wherever none is named.
const DefaultModel = "default"

// platforms are where a person can have an id.
var platforms = []string{"telegram", "slack", "discord", "github"}

type account struct{ channel, id string }

// Agent returns the agent with an id, in any letter case.
func (t *Team) Agent(id string) (Agent, bool) {
	agent, ok := t.agents[strings.ToLower(id)]
	return agent, ok
}

// Agents returns the principal, then the specialists.
func (t *Team) Agents() []Agent { return append([]Agent{t.Principal}, t.Specialists...) }

// Plan returns the plan of a pipeline or router. It must not be changed.
func (t *Team) Plan(name string) (*plan.Plan, bool) {
	p, ok := t.plans[strings.ToLower(name)]
	return p, ok
}

// Startable returns what a pipeline or router is for, and who may start it.
func (t *Team) Startable(name string) (description string, allow []string) {
	name = strings.ToLower(name)
	if router, ok := t.Routers[name]; ok {
		return router.Description, router.Allow
	}
	return t.Pipelines[name].Description, t.Pipelines[name].Allow
}

// JobPlan returns the plan of a cron job's steps or pipeline, and nil for a job
// that sends a message.
func (t *Team) JobPlan(name string) *plan.Plan { return t.jobPlans[strings.ToLower(name)] }

// PersonBy returns the person who has an id on telegram, slack, discord or github.
func (t *Team) PersonBy(channel, id string) (name string, ok bool) {
	name, ok = t.accounts[account{channel, strings.ToLower(id)}]
	return name, ok
}

// ID returns the person's id on telegram, slack, discord or github, if any.
func (p Person) ID(channel string) string {
	switch channel {
	case "telegram":
		return p.Telegram
	case "slack":
		return p.Slack
	case "discord":
		return p.Discord
	case "github":
		return p.GitHub
	}
	return ""
}

// Members returns, sorted, the people who are named or list one of the roles.
// It knows nothing of reserved names, rotas, commands or a platform's groups.
func (t *Team) Members(peopleAndRoles []string) []string {
	var names []string
	for _, name := range peopleAndRoles {
		name = strings.ToLower(name)
		if _, ok := t.People[name]; ok {
			names = append(names, name)
		}
		names = append(names, t.holders[name]...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// HasAdmins reports whether anyone can have the role admin, also through a rota,
// a command or a platform's group.
func (t *Team) HasAdmins() bool {
	const admin = "admin"
	return len(t.Members([]string{admin})) > 0 || t.changesHands(admin)
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// inOrder ranges over a map by its sorted keys, so that results repeat.
func inOrder[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range keys(m) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}

// listed joins names for a message.
func listed(names []string) string {
	const shown = 30
	if len(names) > shown {
		names = append(names[:shown:shown], "…")
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// count returns how many of the conditions hold.
func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

// PlanNames names the pipelines and routers, sorted.
func (t *Team) PlanNames() []string { return keys(t.plans) }
