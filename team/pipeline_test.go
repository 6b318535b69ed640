package team

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tutti/tutti/team/plan"
)

const pipelineTools = `tools:
  deploy: {run: [deploy, "{version}"], params: {version: {pattern: '^[\w.]+$'}}, approval: {from: oncall}}
  wipe: {run: [wipe], approval: {from: oncall, quorum: 2}}
  probe: {run: [probe], approval: none}
`

const release = `pipelines:
  release:
    inputs: {version: string, dry: {type: boolean, default: no}}
    steps:
      - {id: live-now, tool: probe}
      - {id: notes, agent: writer, task: "Notes for {version}", depends_on: [], retry: 3}
      - id: ask
        depends_on: [live-now, notes]
        approval: {text: "Ship? {prev.output}", covers: [ship, undo]}
      - {id: ship, tool: deploy, args: {version: "{version}"}, when: "!dry", on_error: {run: undo}}
      - {id: undo, tool: deploy, args: {version: "{live-now.output}"}}
      - {id: check, tool: probe, on_error: {run: undo}}
      - {agent: writer, task: Announce it., on_error: skip, when: live-now.status == "completed"}
      - {question: Anything else?}
`

// outline shows each step as id<dependencies>[what it sees].
func outline(p *plan.Plan) string {
	var parts []string
	for _, s := range p.Steps {
		parts = append(parts, fmt.Sprintf("%s<%s>%v", s.ID, strings.Join(s.DependsOn, " "), s.Sees))
	}
	return strings.Join(parts, " ")
}

func TestPipelineCompiles(t *testing.T) {
	p, _ := mustParse(t, base+pipelineTools+release).Plan("release")
	equal(t, outline(p), "live-now<>[] notes<>[] ask<live-now notes>[] ship<ask>[] check<ship>[] step7<check>[check] step8<step7>[] undo<>[]")
	equal(t, p.Steps[1].Retry.Attempts, 3)
	equal(t, p.Steps[2].Prev, "notes")
	equal(t, p.Steps[2].Approval.From, []string{"oncall"})
	equal(t, p.Steps[6].Question.Timeout.String(), "1d")
	equal(t, p.Steps[7].Standby, true)
	equal(t, p.Inputs["dry"].Default, false)
}

func TestStepsAreOrderedAndChildrenInlined(t *testing.T) {
	team := mustParse(t, base+`routers:
  desk: {entry: writer, rules: [{when: it is broken, to: builder}, {when: they are angry, person: oncall}], allow: everyone}
pipelines:
  a:
    - {id: late, pipeline: b, depends_on: early, vars: {topic: "{item}"}, for_each: early.output}
    - {id: early, pipeline: desk, depends_on: [], vars: {message: "{question}"}}
  b: [{agent: writer, task: "{topic}"}]`)
	a, _ := team.Plan("a")
	equal(t, outline(a), "early<>[] late<early>[]")
	equal(t, a.Inputs.Names(), []string{"question"})
	equal(t, a.Steps[1].MaxItems, 100)
	equal(t, a.Steps[1].Plan.Name, "b")
	route := a.Steps[0].Plan.Steps[0]
	equal(t, []any{route.Task, route.History, route.Router.PreserveContext, route.Router.MaxEscalations}, []any{"{message}", true, true, 3})
	_, allow := team.Startable("desk")
	equal(t, allow, []string{Everyone})
}

func TestPipelineFaults(t *testing.T) {
	const a, b = "{id: a, agent: writer, task: t}, ", "{id: b, agent: writer, task: t}, "
	const ship = "{id: ship, tool: deploy, args: {version: v1}}"
	for steps, want := range map[string]string{
		"":                                                  "needs at least one step",
		"{task: t}":                                         "needs one of agent, approval,",
		"{agent: writer, tool: probe}":                      "takes only one of agent, tool",
		"{agent: writer}":                                   "task: is required",
		"{tool: probe, task: t}":                            "task: goes only with agent",
		"{tool: probe, standby: true}":                      `unknown key "standby"`,
		"{tool: probe, on_error: retry}":                    "must be abort, skip,",
		"{tool: deploy}":                                    "needs a value for version",
		"{tool: deploy, args: {version: a b}}":              "args.version: must match",
		"{tool: deploy, args: {version: {v}}}":              `put quotes around the placeholder: "{v}"`,
		"{tool: probe, schema: {type: strng}}":              "the JSON Schema is not valid",
		"{pipeline: p}":                                     "in a circle: p → p",
		"{id: prev, tool: probe}":                           "reserved",
		a + a:                                               `two steps have the id "a"`,
		"{id: c, tool: probe, depends_on: a}, " + a:         "in a circle: c → a → c",
		a + "{tool: probe, depends_on: [aa]}":               `unknown step "aa"; did you mean "a"?`,
		"{agent: writer, task: '{prev.output}'}":            "there is no prev",
		"{agent: writer, task: '{item}'}":                   "a step with for_each",
		"{agent: writer, task: '{a.output}'}, " + a:         "a may not have run by then",
		a + "{tool: probe, depends_on: [], when: a.output}": "a may not have run by then",
		a + "{agent: writer, task: '{aa.output}'}":          `unknown step "aa"`,
		a + "{agent: writer, task: '{a.ok}'}":               "a field of the output is a.output.ok",
		"{id: s, tool: probe, schema: {properties: {ok: {}}}}, {tool: probe, when: s.output.okk}": `did you mean "ok"?`,

		"{tool: probe, on_error: {run: a}}, " + a + "{tool: probe, depends_on: a}":                                               "nothing can follow it",
		"{id: s, tool: probe, on_error: {run: s}}":                                                                               "cleans up after s",
		"{tool: probe, on_error: {run: u}}, {id: s, tool: probe, on_error: {run: u}}, {id: u, agent: writer, task: '{s.error}'}": "s may not have run",

		"{id: v, tool: probe, on_fail: a}, " + a:                                                             "must be a step that v comes after",
		a + b + "{tool: probe, on_fail: b}, {tool: probe, on_fail: a}":                                       "both hold b",
		a + "{id: v, tool: probe, on_fail: a}, {tool: probe, depends_on: a}":                                 "must come after v too",
		a + "{approval: {text: t, from: oncall, covers: a}}":                                                 "a is not a tool step",
		ship + ", {approval: {text: t, from: oncall, covers: ship}}":                                         "does not come after this approval",
		"{approval: {text: t, from: [ana, cy], covers: ship}}, " + ship:                                      "asks for less",
		"{approval: {text: t, from: requester, covers: ship}}, " + ship:                                      "asks for less",
		"{approval: {text: t, from: oncall, covers: w}}, {id: w, tool: wipe}":                                "needs 2 of [oncall]",
		"{approval: {text: t, covers: w, from: ana}}, {id: w, tool: wipe, for_each: '[1]'}":                  "for_each",
		"{approval: {text: t, covers: s}}, " + a + "{id: s, tool: deploy, args: {version: '{prev.output}'}}": "not known when the card is shown",
		"{approval: Go?}": "nobody could approve",
	} {
		wantFaults(t, base+pipelineTools+"pipelines: {p: {steps: ["+steps+"]}}", want)
	}
	wantFaults(t, base+"pipelines: {p: {inputs: {version: }, steps: {agent: writer, task: '{verison}'}}}", `did you mean "version"?`)
	mustParse(t, base+pipelineTools+"pipelines: {p: [{approval: {text: t, from: [ana, dev], covers: ship}}, "+ship+"]}")
}

func TestChildPipelinesAreBounded(t *testing.T) {
	tower := func(depth, width int) string {
		text := base + "pipelines:\n  p0: [{agent: writer, task: t}]\n"
		for i := range depth {
			text += fmt.Sprintf("  p%d: [%s]\n", i+1, strings.Repeat(fmt.Sprintf("{pipeline: p%d},", i), width))
		}
		return text
	}
	mustParse(t, tower(7, 1))
	wantFaults(t, tower(8, 1), "9 deep")
	wantFaults(t, tower(7, 10), "21110 steps")
}

func TestPipelineFiles(t *testing.T) {
	dir := t.TempDir()
	for name, c := range map[string]struct {
		text, outline string
		loop          plan.Loop
	}{
		"steps": {`name: mend
version: "2.0"
steps:
  - name: patch
    agent: builder
    input: {task: Patch the parser.}
    config:
      repair_loop: {enabled: true, validation_step: judge, max_no_progress_iterations: 1, repeated_critical_issue_ceiling: 4}
  - name: judge
    agent: validator
    depends_on: [patch]
    input: {task: Judge the patch.}
    config: {validation: {enabled: true, emit_structured_result: true}}
    on_fail: {goto: patch, max_iterations: 5}`,
			"patch<>[] judge<patch>[patch]", plan.Loop{Goto: "patch", MaxIterations: 5, NoProgress: 1, RepeatedCritical: 4}},
		"repair": {"mode: validation-repair\nagents: {repair: builder}\nloop: {max_iterations: 2, no_progress_ceiling: 1}",
			"build_or_repair<>[] validate<build_or_repair>[build_or_repair]", plan.Loop{Goto: "build_or_repair", MaxIterations: 2, NoProgress: 1}},
		"research": {"mode: Research-Loop\nagents: {researcher: writer, reviewer: lead}\nproblem: {statement: 'Why {topic}?'}\nprompts: {frame: Be brief.}",
			"problem_frame<>[] research<problem_frame>[problem_frame] review<research>[problem_frame research]", plan.Loop{Goto: "research", MaxIterations: 3}},
		"proof": {"mode: proof-loop\nagents: {framer: lead, prover: writer, reviewer: lead}\nproblem: {statement: P}",
			"problem_frame<>[] known_results_audit<problem_frame>[problem_frame] proof_attempt<known_results_audit>[problem_frame known_results_audit] " +
				"review<proof_attempt>[problem_frame known_results_audit proof_attempt]", plan.Loop{Goto: "proof_attempt", MaxIterations: 3}},
	} {
		alone, err := LoadPipeline(write(t, dir, name+".yaml", c.text), nil)
		if err != nil {
			t.Fatal(err)
		}
		team, err := Parse([]byte(base+"pipelines: {p: "+name+".yaml}"), Source{Dir: dir, Getenv: marked})
		if err != nil {
			t.Fatal(err)
		}
		p, _ := team.Plan("p")
		equal(t, alone.Steps, p.Steps)
		equal(t, outline(p), c.outline)
		equal(t, *p.Steps[len(p.Steps)-1].OnFail, c.loop)
		if name == "research" {
			equal(t, p.Steps[0].Task, "Problem: Why {topic}?\n\nBe brief.")
			equal(t, p.Inputs.Names(), []string{"topic"})
		}
	}

	path := write(t, dir, "bad.yaml", "mode: validation-repair\nagents:\n  repair: bilder\nloop:\n  max_iteration: 2")
	_, alone := LoadPipeline(path, mustParse(t, base))
	_, within := Parse([]byte(base+"pipelines: {p: bad.yaml}"), Source{Dir: dir, Getenv: marked})
	for _, err := range []error{alone, within} {
		if lines := strings.Split(fmt.Sprint(err), "\n"); len(lines) != 2 || !strings.Contains(lines[0], "bad.yaml:3:") || !strings.Contains(lines[1], "bad.yaml:5:") {
			t.Errorf("got %v", err)
		}
	}
}
