package team

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tutti/tutti/team/plan"
)

// mode is the short way to write a pipeline that works in a loop.
type mode struct {
	Mode    string            `json:"mode" enum:"validation-repair,research-loop,proof-loop"`
	Agents  map[string]string `json:"agents" key:"name"`
	Prompts map[string]string `json:"prompts" key:"name"`
	Problem struct {
		Statement string `json:"statement"`
		Domain    string `json:"domain"`
		Goal      string `json:"goal"`
	} `json:"problem"`
	Loop *struct {
		MaxIterations    int `json:"max_iterations" min:"1" max:"100"`
		NoProgress       int `json:"no_progress_ceiling"`
		RepeatedCritical int `json:"repeated_critical_issue_ceiling"`
	} `json:"loop"`
	Overrides map[string]struct {
		PromptSuffix string `json:"prompt_suffix"`
	} `json:"overrides" key:"name"`
}

// stage is a step of a mode. The last one judges the one before it.
type stage struct{ id, role, prompt, task string }

var modeStages = map[string][]stage{
	"validation-repair": {
		{"build_or_repair", "repair", "repair", "Build what is asked for. If a validator has reported faults, mend each of them and keep what works."},
		{"validate", "validator", "validate", "Check the work against what was asked for. Pass it only if you find nothing that must be mended."},
	},
	"research-loop": {
		{"problem_frame", "researcher", "frame", "Frame the problem: the questions to answer, what is out of scope, and what evidence would settle it."},
		{"research", "researcher", "research", "Research the problem as framed. Give your findings with their evidence, and say what is still uncertain. Close any gap that a reviewer has named."},
		{"review", "reviewer", "review", "Review the findings. Pass them only if they meet the goal and the evidence bears out each claim; otherwise list every gap."},
	},
	"proof-loop": {
		{"problem_frame", "framer", "frame", "State the claim exactly, with its definitions and assumptions."},
		{"known_results_audit", "framer", "audit", "List the known results that bear on the claim, each with its hypotheses. Mark any that you are unsure of."},
		{"proof_attempt", "prover", "proof", "Prove the claim step by step, or refute it with a counterexample, and say which. Close any gap that a reviewer has named."},
		{"review", "reviewer", "review", "Check every step. Pass only a complete proof or a sound refutation; otherwise list every gap."},
	},
}

// expandMode turns a mode into steps.
func (l *loader) expandMode(p *writtenPipeline, at place) {
	stages := modeStages[p.Mode]
	switch {
	case l.unread[at.key("mode")]:
		l.unread[at] = true
		return
	case stages == nil:
		if len(p.Agents)+len(p.Prompts)+len(p.Overrides) > 0 || p.Loop != nil || p.problem() != "" {
			l.unreadable(at, "agents, prompts, problem, loop and overrides need a mode%s", oneOf(keys(modeStages)))
		}
		return
	case p.Steps != nil:
		l.fault(at.key("steps"), "a pipeline has steps or a mode, not both")
	case p.Mode != "validation-repair" && p.Problem.Statement == "":
		l.fault(at.key("problem.statement"), "is required")
	}
	l.checkStageKeys(keys(p.Agents), stages, at.key("agents"), func(s stage) string { return s.role })
	l.checkStageKeys(keys(p.Prompts), stages, at.key("prompts"), func(s stage) string { return s.prompt })
	l.checkStageKeys(keys(p.Overrides), stages, at.key("overrides"), func(s stage) string { return s.id })

	p.Steps = nil
	var earlier []string
	for i, s := range stages {
		task := paragraphs(p.problem(), cmp.Or(p.Prompts[s.prompt], s.task), p.Overrides[s.id].PromptSuffix)
		agent := strings.ToLower(cmp.Or(p.Agents[s.role], s.role))
		p.Steps = append(p.Steps, plan.Step{ID: s.id, Agent: agent, Task: task, Sees: slices.Clone(earlier)})
		earlier = append(earlier, s.id)
		step := at.key("steps").item(i)
		l.positions[step.key("agent")] = l.positions[at.key("agents").key(s.role)]
		l.positions[step.key("task")] = l.positions[at.key("prompts").key(s.prompt)]
	}
	work := stages[len(stages)-2].id
	loop := &plan.Loop{Goto: work, MaxIterations: 3}
	if p.Loop != nil {
		loop.MaxIterations = cmp.Or(p.Loop.MaxIterations, loop.MaxIterations)
		loop.NoProgress, loop.RepeatedCritical = p.Loop.NoProgress, p.Loop.RepeatedCritical
	}
	p.Steps[len(stages)-1].OnFail = loop
	p.Output = cmp.Or(p.Output, "{"+work+".output}")
}

func (l *loader) checkStageKeys(given []string, stages []stage, at place, key func(stage) string) {
	var allowed []string
	for _, s := range stages {
		allowed = append(allowed, key(s))
	}
	for _, name := range given {
		if !slices.Contains(allowed, name) {
			l.fault(at.key(name), "%s", notAmong("key", name, slices.Compact(slices.Clone(allowed))))
		}
	}
}

// problem is put before every task, so that a custom prompt cannot lose it.
func (m mode) problem() string {
	var lines []string
	for _, part := range [][2]string{{"Problem: ", m.Problem.Statement}, {"Domain: ", m.Problem.Domain}, {"Goal: ", m.Problem.Goal}} {
		if part[1] != "" {
			lines = append(lines, part[0]+part[1])
		}
	}
	return paragraphs(lines...)
}

func paragraphs(texts ...string) string {
	var kept []string
	for _, text := range texts {
		if text = strings.TrimSpace(text); text != "" {
			kept = append(kept, text)
		}
	}
	return strings.Join(kept, "\n\n")
}
