package team

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tutti/tutti/team/plan"
)

var (
	shells     = []string{"sh", "bash", "dash", "zsh", "ksh"}
	scriptFlag = regexp.MustCompile(`^-[a-z]*c$`)
)

// Warnings lists what is valid but likely to disappoint.
func (t *Team) Warnings() []string {
	var warnings []string
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	for name, tool := range inOrder(t.Tools) {
		if len(tool.Run) == 0 {
			continue
		}
		if program := tool.Run[0]; filepath.IsAbs(program) && !exists(program) {
			warn("tools.%s: %s does not exist", name, program)
		}
		for _, param := range tool.freeTextInScript() {
			warn(`tools.%s: {%s} is written into a shell script, where its value can run commands; pass it after the script and read it as "$1"`, name, param)
		}
	}
	for _, channel := range t.Channels.Names() {
		for _, name := range t.Channels.Allow(channel) {
			if person, ok := t.People[name]; ok && person.ID(channel) == "" {
				warn("channels.%s: %s is allowed, but has no %[1]s id", channel, name)
			}
		}
	}
	for name, job := range inOrder(t.Cron) {
		waits := keys(t.reachOf(t.jobPlans[name]).waits)
		if len(waits) > 0 {
			warn("cron.%s: it can reach %s, and would then wait for a person who may be asleep", name, listed(waits))
		}
		if job.Notify == "" {
			warn("cron.%s: it has no notify, so no chat hears of its result or failure", name)
		}
	}
	return warnings
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// freeTextInScript lists the unconstrained parameters in the script of sh -c.
func (tool Tool) freeTextInScript() (names []string) {
	flag := slices.IndexFunc(tool.Run, scriptFlag.MatchString)
	if !slices.Contains(shells, filepath.Base(tool.Run[0])) || flag < 0 || flag+1 == len(tool.Run) {
		return nil
	}
	for _, ref := range plan.Placeholders(tool.Run[flag+1]) {
		p := tool.Params[ref[0]]
		if p.Pattern == "" && p.Enum == nil && slices.Contains([]string{"string", "array", "object"}, p.Type) {
			names = append(names, ref[0])
		}
	}
	return slices.Compact(names)
}

// reachOf finds a plan's agents, and what can make it wait for a person. A nil plan
// is a message, which can go to any agent that the principal can reach.
func (t *Team) reachOf(p *plan.Plan) reach {
	r := reach{team: t, agents: map[string]bool{}, waits: map[string]bool{}}
	if p == nil {
		r.agent(t.Principal.ID)
		p = t.plans[t.Classifier.Router]
	}
	r.plan(p)
	return r
}

type reach struct {
	team          *Team
	agents, waits map[string]bool
}

func (r reach) plan(p *plan.Plan) {
	if p == nil {
		return
	}
	for _, s := range p.Steps {
		r.agent(s.Agent)
		r.agent(s.OnError.Agent)
		r.tool(s.Tool)
		r.plan(s.Plan)
		if s.Approval != nil || s.Question != nil {
			r.waits["the step "+s.ID] = true
		}
		if s.Router != nil {
			r.router(s.Router)
		}
	}
}

func (r reach) router(router *plan.Router) {
	r.agent(router.Entry)
	for _, rule := range router.Rules {
		r.agent(rule.To)
		if rule.Person != nil {
			r.waits["a hand-over to "+strings.Join(rule.Person, " or ")] = true
		}
	}
}

func (r reach) agent(id string) {
	agent, ok := r.team.agents[id]
	if !ok || r.agents[id] {
		return
	}
	r.agents[id] = true
	for name := range r.team.Tools {
		if agent.Tools.Permits(name) {
			r.tool(name)
		}
	}
	for name, server := range r.team.MCP {
		if agent.Tools.Reaches(name) && !server.Approval.None {
			r.waits["the tools of "+name] = true
		}
	}
	for _, name := range builtinTools {
		if _, own := r.team.Tools[name]; !own && agent.Tools.Permits(name) && (agent.NeedsApproval(name) || name == AskTool) {
			r.waits["the tool "+name] = true
		}
	}
	for _, delegate := range agent.CanDelegateTo {
		r.agent(delegate)
	}
}

func (r reach) tool(name string) {
	if tool, ok := r.team.Tools[name]; ok && !tool.Approval.None {
		r.waits["the tool "+name] = true
	}
}
