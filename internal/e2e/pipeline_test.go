package e2e

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakechat"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/rig"
)

const smallTools = `
tools:
  echo: {run: [sh, -c, 'printf %s "$1"', --, "{text}"], params: {text: string}, approval: none}
  fail: {run: [sh, -c, 'echo fail >> ran; echo broken; exit 1'], approval: none}
  third: {run: [sh, -c, 'echo try >> tries; test $(wc -l < tries) -ge 3 && echo lucky'], approval: none}
  guarded: {run: [sh, -c, 'echo guarded >> ran'], approval: {from: [oncall]}}
`

func TestStepsPassDataAndFollowTheirRules(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(smallTools + `
pipelines:
  shout: [{tool: echo, args: {text: "{word}!"}}]
  main:
    inputs: {count: {type: integer, default: 2}, name: string}
    steps:
      - {id: list, tool: echo, args: {text: '{"hosts": ["a", "b"], "n": {count}}'}}
      - {id: each, for_each: list.output.hosts, pipeline: shout, vars: {word: "{item}{index}"}}
      - {id: never, when: list.output.n > 5, tool: fail}
      - {id: again, tool: third, retry: {attempts: 3, backoff: 1ms}}
      - {id: minor, tool: fail, on_error: skip}
      - {id: saved, tool: fail, on_error: {agent: writer}}
    output: "{name} {each.output} {never.status} {again.output} {minor.status} {saved.output}"
  bounded: [{id: l, tool: echo, args: {text: "[1,2,3]"}}, {for_each: l.output, max_items: 2, tool: fail}]`)
	run := pipeline(r, "main", "name={count}")
	equal(t, run.Output, `{count} ["a0!","b1!"] skipped lucky failed writer says: Deal with this failure.`)
	equal(t, run.Status, view.Partial)
	holds(t, asked(r, "writer")[0].LastText(), "broken")
	holds(t, r.Exec(2, "run", "--pipeline", "main", "--var", "name=x", "--var", "count=many"), "count", "an integer")
	holds(t, r.Exec(1, "run", "--pipeline", "bounded"), "max_items is 2")
}

func TestAStepStartsWhenItsOwnInputsAreReady(t *testing.T) {
	third := make(chan struct{})
	r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		if rig.Task(req) == "c" {
			close(third)
		}
		return rig.Gated(third)(ctx, req)
	})
	r.Configure(`pipelines: {p: [{id: a, agent: ops, task: slowly}, {id: b, agent: ops, task: b, depends_on: []}, {id: c, agent: ops, task: c}]}`)
	equal(t, pipeline(r, "p").Status, view.Completed)
}

func TestTimeoutsSchemasAndCostsBoundAStep(t *testing.T) {
	r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		if strings.Contains(req.Messages[0].Text, "learns") && len(req.Messages) > 1 {
			return fakemodel.Text(`{"n": 7}`)
		}
		reply := rig.Gated(nil)(ctx, req)
		reply.Usage = &fakemodel.Usage{Input: 1_000_000}
		return reply
	})
	r.Configure(`
x-schema: &n {type: object, required: [n], properties: {n: {type: integer}}}
pipelines:
  slow: [{agent: ops, task: slowly, timeout: 100ms}]
  learns: {steps: [{id: a, agent: writer, task: learns, schema: *n}], output: "{a.output.n}"}
  stubborn: [{agent: lead, task: prose, schema: *n}]
  dear: {max_cost: 1.5, steps: [{agent: ops, task: a}, {agent: ops, task: b}, {agent: ops, task: c}]}`)
	holds(t, pipeline(r, "slow").Error, "timed out after 100ms")
	equal(t, pipeline(r, "learns").Output, "7")
	holds(t, pipeline(r, "stubborn").Error, "does not fit its schema")
	equal(t, len(asked(r, "lead")), 2)
	dear := pipeline(r, "dear")
	holds(t, dear.Error, "max_cost")
	equal(t, *dear.USD, 2)
}

func TestANoTriggersNeitherRetryNorCleanUp(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(smallTools + `pipelines:
  child: [{tool: guarded}]
  p: [{id: a, pipeline: child, retry: 3, on_error: {run: undo}}, {id: undo, tool: fail}]`)
	run := pipeline(r, "p")
	holds(t, r.Exec(0, "approvals", "deny", run.Waits[0].ID, "--as", "ana"), "denied by ana", "failed")
	ran(r)
}

func TestQuestionsAndAnEarlyReply(t *testing.T) {
	onEachPlatform(t, rig.Obedient, func(t *testing.T, r *rig.Rig) {
		r.Start(`pipelines:
  p:
    allow: member
    steps:
      - {id: why, question: Why?}
      - {id: size, question: {text: How big?, choices: [small, large]}}
      - {id: where, question: {text: Where?, choices: [blog, mail, chat], multiple: true}}
      - {id: early, agent: writer, task: "{why.output} {size.output} {where.output.1}", reply: true}
      - {id: last, question: More?}`)
		dm := r.Direct(0, "ben").Say("ben", "/run p")
		dm.Sees("Why?")
		dm.Say("ben", "because")
		dm.Press("ben", dm.Wait(fakechat.WithButton("large")), "large")
		dm.Press("ben", dm.Wait(fakechat.WithButton("☐ chat")), "☐ chat")
		dm.Press("ben", dm.Wait(fakechat.WithButton("☑ chat")), "☐ blog")
		dm.Press("ben", dm.Wait(fakechat.WithButton("☑ blog")), "Done")
		dm.Sees("writer says: because large chat")
		dm.Sees("More?")
	})
}

func TestALoopSaysWhyItStopped(t *testing.T) {
	t.Parallel()
	check := func(name, severity string) string {
		return fmt.Sprintf(`{"passed":false,"summary":"%s is wrong","failedChecks":[{"name":%[1]q,"message":"m","severity":%q}]}`, name, severity)
	}
	for why, verdict := range map[string]func(round int32) string{
		"success": func(round int32) string {
			return map[bool]string{true: `{"passed":true,"summary":"fine"}`, false: check("a", "error")}[round == 2]
		},
		"no progress":             func(int32) string { return check("a", "warning") },
		"repeated critical issue": func(int32) string { return check("a", "error") },
		"exhausted":               func(round int32) string { return check(fmt.Sprint("n", round), "error") },
	} {
		t.Run(why, func(t *testing.T) {
			var rounds atomic.Int32
			r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
				if rig.Who(req) == "lead" {
					return fakemodel.Text(verdict(rounds.Add(1)))
				}
				return rig.Obedient(ctx, req)
			})
			r.Configure(`pipelines:
  p: {mode: validation-repair, agents: {repair: ops, validator: lead}, loop: {max_iterations: 4, no_progress_ceiling: 2, repeated_critical_issue_ceiling: 2}}`)
			run := pipeline(r, "p")
			holds(t, run.Error+run.Note, why)
			equal(t, run.Status == view.Completed, why == "success")
			holds(t, asked(r, "ops")[1].LastText(), "is wrong", "your last attempt")
			holds(t, r.Exec(0, "expand", "p", "--format", "mermaid"), "flowchart")
		})
	}
}

func TestARouterEscalatesToAPerson(t *testing.T) {
	r := start(t, func(_ context.Context, req *fakemodel.Request) fakemodel.Reply {
		to := map[string]string{"lead": "writer", "writer": "oncall"}[rig.Who(req)]
		return fakemodel.CallTool("hand_over", fmt.Sprintf(`{"to":%q,"note":"%s is stuck"}`, to, rig.Who(req)))
	}, "telegram")
	r.Start(`
classifier: {router: desk}
routers: {desk: {entry: lead, rules: [{when: it is hard, to: writer}, {when: all else fails, person: oncall}]}}`)
	dm := r.Direct(0, "ben").Say("ben", "my invoice is wrong")
	card := r.Direct(0, "ana").Sees("needs a person", "my invoice is wrong", "writer is stuck")
	holds(t, asked(r, "writer")[0].LastText(), "lead is stuck")
	lacks(t, string(asked(r, "writer")[0].Tools[0].Schema), "writer")
	r.Direct(0, "ana").Say("ana", "/answer "+idOf(card)+" refunded in full")
	dm.Wait(func(m fakechat.Message) bool { return m.Text == "refunded in full" })
}

func TestTheClassifierChoosesAPipelineAndAsksForItsInputs(t *testing.T) {
	r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		switch {
		case rig.Who(req) != "classifier":
			return rig.Obedient(ctx, req)
		case strings.Contains(req.LastText(), "1.4"):
			return fakemodel.Text(`{"pipeline":"notes","vars":[{"name":"version","value":"1.4"}]}`)
		}
		return fakemodel.Text(`{"pipeline":"notes"}`)
	}, "telegram")
	r.Start(`pipelines: {notes: {allow: member, description: Release notes., steps: [{agent: writer, task: "Notes for {version}"}]}}`)
	dm := r.Direct(0, "ben")
	dm.Say("ben", "write the notes").Sees("I need to know: version")
	dm.Say("ben", "1.4").Sees("writer says: Notes for 1.4")
}

func TestRetryAndForkKeepFinishedStepsButNoApproval(t *testing.T) {
	r := start(t, rig.Obedient)
	config := smallTools + fmt.Sprintf(`
models:
  default: {provider: openai-compatible, model: m, base_url: %q}
  other: {provider: openai-compatible, model: other, base_url: %[1]q}
pipelines:
  p: [{id: draft, agent: writer, task: Draft.}, {id: ship, tool: guarded}, {id: tell, agent: ops, task: "Tell {who}"}, {id: luck, tool: third, retry: {attempts: 2, backoff: 1ms}}]`, r.Model.URL)
	r.Configure(config)
	first := pipeline(r, "p", "who=Ana")
	r.Exec(0, "approvals", "approve", first.Waits[0].ID, "--as", "ana")
	equal(t, show(r, first.ID).Status, view.Failed)
	retried := rig.JSON[view.Run](r, "runs", "retry", first.ID)
	equal(t, fmt.Sprint(retried.Status, retried.Parent, r.Model.Count()), fmt.Sprint(view.Completed, first.ID, 2))
	ran(r, "guarded")

	r.Configure(strings.Replace(config, "Tell {who}", "Inform {who}", 1))
	fork := rig.JSON[view.Run](r, "runs", "fork", first.ID, "--from", "tell", "--var", "who=Ben", "--model", "other")
	equal(t, fmt.Sprint(fork.Status, fork.Parent, r.Model.Count()), fmt.Sprint(view.Completed, first.ID, 3))
	equal(t, asked(r, "ops")[1].Model+" "+rig.Task(asked(r, "ops")[1]), "other Inform Ben")
	r.Exec(3, "runs", "fork", first.ID, "--from", "ship")
	ran(r, "guarded")
	holds(t, r.Exec(2, "runs", "fork", first.ID, "--from", "tel"), "draft, ship, tell")
}

func TestAFailedItemStopsTheRestUnlessItMayBeSkipped(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(`
tools: {try: {run: [sh, -c, 'echo "$1" | tee -a ran; [ "$1" -gt 16 ]', --, "{n}"], params: {n: integer}, approval: none}}
pipelines:
  strict: [{tool: try, for_each: 1..40, args: {n: "{item}"}}]
  lenient: [{id: all, tool: try, for_each: 1..20, args: {n: "{item}"}, on_error: skip}]`)
	run := pipeline(r, "strict")
	equal(t, run.Status, view.Failed)
	holds(t, run.Error, "item ", "try failed")
	equal(t, len(strings.Fields(r.Read("ran"))), 16)
	holds(t, pipeline(r, "lenient").Steps[0].Output, "null,17,18,19,20]")
}

func TestAbortingOneItemStopsTheOthers(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Write("hold-a", "")
	r.Configure(deploy + `    timeout: 50ms
pipelines:
  p: [{tool: deploy, for_each: '["a", "b"]', args: {version: "{item}"}}]`)
	first := pipeline(r, "p")
	r.Pipe("", "approvals", "approve", first.Waits[0].ID, "--as", "ana")
	waits := show(r, first.ID).Waits
	outcome := waits[slices.IndexFunc(waits, func(w view.Wait) bool { return w.Kind == "outcome" })]
	r.Pipe("", "approvals", "deny", outcome.ID, "--as", "ana")
	after := show(r, first.ID)
	equal(t, after.Status, view.Failed)
	holds(t, after.Error, "aborted by ana")
}

func TestAChildsTimeoutEndsThePauseBetweenAttempts(t *testing.T) {
	r := start(t, rig.Obedient)
	s := r.Start(smallTools + `pipelines:
  child: [{tool: fail, retry: {attempts: 5, backoff: 1h}}]
  p: {allow: member, steps: [{pipeline: child, timeout: 500ms}]}`)
	id := r.Send(http.MethodPost, s.URL+"/v1/runs", `{"pipeline": "p"}`, rig.As("ben")...).ID
	equal(t, ended(r, id).Status, view.Failed)
	holds(t, show(r, id).Error, "timed out after 500ms")
}

func TestAFailedStepIsCleanedUpThoughItsRetriesAreCutShort(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(smallTools + `pipelines:
  p:
    - {id: check, tool: fail, retry: {attempts: 2, backoff: 1h}, on_error: {run: undo}}
    - {id: other, tool: third, depends_on: []}
    - {id: undo, tool: echo, args: {text: undone}}`)
	holds(t, pipeline(r, "p").Error, "clean-up step undo completed")
}

func waitFor(run view.Run, kind, text string) string {
	return run.Waits[slices.IndexFunc(run.Waits, func(w view.Wait) bool {
		return w.Kind == kind && strings.Contains(w.Title, text)
	})].ID
}

func TestOneItemsNoDoesNotHideAnothersFailure(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Write("hold-b", "")
	r.Start(`
tools:
  deploy: {run: [sh, -c, 'echo "$1" >> ran; while [ -e "hold-$1" ]; do sleep 0.02; done; false', --, "{host}"], params: {host: string}, approval: {from: oncall}}
  undo: {run: [sh, -c, 'echo undo >> ran'], approval: none}
pipelines:
  p: [{tool: deploy, for_each: '["a", "b"]', args: {host: "{item}"}, on_error: {run: undo}}, {id: undo, tool: undo}]`)
	run := pipeline(r, "p")
	r.Exec(0, "approvals", "approve", waitFor(run, "approval", `"b"`), "--as", "ana")
	waitRan(r, "b")
	r.Exec(0, "approvals", "deny", waitFor(run, "approval", `"a"`), "--as", "ana")
	release(r, "b")
	holds(t, ended(r, run.ID).Error, "deploy failed")
	ran(r, "b", "undo")
}

func TestAFailedItemStillStopsTheOthersAfterAWait(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Write("hold-a", "")
	r.Configure(smallTools + `  deploy: {run: [sh, -c, 'while [ -e "hold-$1" ]; do sleep 0.02; done; false', --, "{host}"], params: {host: string}, approval: none, timeout: 300ms}
  open: {run: [sh, -c, 'echo open >> ran'], approval: none}
pipelines:
  host: [{tool: deploy, args: {host: "{host}"}}, {tool: open}]
  p: [{pipeline: host, for_each: '["a", "b"]', vars: {host: "{item}"}}]`)
	run := pipeline(r, "p")
	r.Pipe("", "approvals", "done", run.Waits[0].ID, "--as", "ana")
	equal(t, show(r, run.ID).Status, view.Failed)
	ran(r)
}

func TestItemsThatRetryShareALock(t *testing.T) {
	r := start(t, rig.Obedient)
	s := r.Start(`
tools: {try: {run: [sh, -c, 'test -e "tried-$1" || ! touch "tried-$1"', --, "{n}"], params: {n: integer}, approval: none, lock: one}}
pipelines:
  p: {allow: member, steps: [{tool: try, for_each: 1..3, args: {n: "{item}"}, retry: {attempts: 2, backoff: 1ms}}]}`)
	id := r.Send(http.MethodPost, s.URL+"/v1/runs", `{"pipeline": "p"}`, rig.As("ben")...).ID
	equal(t, ended(r, id).Status, view.Completed)
}

func TestAPersonsRetryGetsTheStepsTimeAnew(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Write("hold-1", "")
	r.Configure("tools:" + deployTool + `    approval: none
pipelines: {p: [{tool: deploy, args: {version: "1"}, timeout: 500ms}]}`)
	run := pipeline(r, "p")
	release(r, "1")
	r.Exec(0, "approvals", "retry", run.Waits[0].ID, "--as", "ana")
	equal(t, show(r, run.ID).Output, "1 is out")
}

func TestALoopThatIsCutShortIsCleanedUp(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(smallTools + `  once: {run: [sh, -c, '! test -e done && touch done'], approval: none}
pipelines:
  p:
    - {id: ship, tool: once}
    - {tool: fail, on_fail: {goto: ship}, on_error: {run: undo}}
    - {id: undo, tool: echo, args: {text: undone}}`)
	holds(t, pipeline(r, "p").Error, "clean-up step undo completed")
}

func TestNobodyIsAskedAboutAChildThatHasTimedOut(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(`
tools: {ship: {run: [echo], preview: [echo], approval: {from: ana}}}
pipelines:
  call: {steps: [{tool: ship}]}
  card: {steps: [{approval: {text: Go on, from: ana}}]}
  p: {steps: [{pipeline: call, timeout: 1us}]}
  q: {steps: [{pipeline: late, timeout: 1us}]}
  late: {steps: [{tool: ship, on_error: skip}, {pipeline: card}]}`)
	for _, name := range []string{"p", "q"} {
		got := rig.JSON[view.Run](r, "run", "--pipeline", name)
		equal(t, got.Status, view.Failed)
		holds(t, got.Error, "timed out")
	}
}

func TestAnEarlyReplyHidesNoOtherResult(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	r.Start(smallTools + `
pipelines:
  plain: {allow: member, steps: [{tool: echo, args: {text: On it.}, reply: true}, {tool: echo, args: {text: logged}}]}
  stated:
    allow: member
    steps: [{tool: echo, args: {text: Deploying.}, reply: true}, {id: ship, tool: echo, args: {text: v7}}]
    output: "{ship.output} is live"
  parent: {allow: member, steps: [{pipeline: plain}, {tool: echo, args: {text: the report}}]}`)
	dm := r.Direct(0, "ben")
	for _, text := range []string{"/run plain", "/run stated", "/run parent", "@writer last"} {
		dm.Say("ben", text)
	}
	r.Until("the runs to end", func() bool {
		runs := rig.JSON[[]view.Summary](r, "runs")
		return len(runs) == 4 && !slices.ContainsFunc(runs, func(s view.Summary) bool { return !s.Status.Over() })
	})
	dm.Say("ben", "/whoami").Sees("You are ben")
	equal(t, fmt.Sprint(dm.Count("logged"), dm.Count("v7 is live"), dm.Count("the report")), "0 1 1")
}

func TestRulesWithOneTargetKeepTheirOwnChats(t *testing.T) {
	r := start(t, func(_ context.Context, req *fakemodel.Request) fakemodel.Reply {
		to := regexp.MustCompile(`- to (.+): it is legal`).FindStringSubmatch(req.Tools[0].Description)[1]
		return fakemodel.CallTool("hand_over", fmt.Sprintf(`{"to":%q,"note":"a threat"}`, to))
	}, "telegram")
	billing, legal := r.Group(0, "billing"), r.Group(0, "legal")
	r.Start(fmt.Sprintf(`
classifier: {router: desk}
routers: {desk: {entry: lead, rules: [{when: it is money, person: oncall, notify: %q}, {when: it is legal, person: oncall, notify: %q}]}}`, billing.Address, legal.Address))
	r.Direct(0, "ben").Say("ben", "I will sue")
	r.Until("a card", func() bool { return billing.Count("I will sue")+legal.Count("I will sue") > 0 })
	equal(t, legal.Count("I will sue"), 1)
}

func TestSchemasHoldForResultsAndAnswers(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(smallTools + `
pipelines:
  object: {result: {type: object, required: [ok]}, steps: [{agent: writer, task: '{"ok": true}'}]}
  text: {result: {type: string, pattern: '^v'}, steps: [{tool: echo, args: {text: "{v}"}}]}
  count: [{question: How many?, schema: {type: integer}}, {tool: echo, args: {text: "{prev.output}"}}]`)
	equal(t, pipeline(r, "object").Output, `{"ok":true}`)
	equal(t, pipeline(r, "text", "v=v7").Output, "v7")
	equal(t, pipeline(r, "text", "v=x7").Status, view.Failed)
	for answer, want := range map[string]view.Status{"3": view.Completed, "all of them": view.Failed} {
		run := pipeline(r, "count")
		r.Pipe("", "approvals", "answer", run.Waits[0].ID, answer)
		equal(t, show(r, run.ID).Status, want)
	}
}

func TestAChoiceThatIsNamedTwiceCountsOnce(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure("tools:" + deployTool + `    approval: none
pipelines:
  p:
    - {id: where, question: {text: Where?, choices: [eu, us], multiple: true}}
    - {tool: deploy, for_each: where.output, args: {version: "{item}"}}`)
	r.Pipe("", "approvals", "answer", pipeline(r, "p").Waits[0].ID, "eu, EU")
	ran(r, "deploy eu")
}

func TestAChildThatHasTimedOutAsksNoQuestion(t *testing.T) {
	r := start(t, rig.Gated(nil))
	r.Configure(`
pipelines:
  child: [{agent: writer, task: slowly, on_error: skip}, {question: Where?}, {agent: writer, task: "For {prev.output}"}]
  p: [{pipeline: child, timeout: 20ms}]`)
	run := pipeline(r, "p")
	equal(t, len(run.Waits), 0)
	holds(t, run.Error, "timed out after 20ms")
}

func TestALongEarlyReplyComesAsAFileToo(t *testing.T) {
	r := start(t, func(context.Context, *fakemodel.Request) fakemodel.Reply {
		return fakemodel.Text(strings.Repeat("word ", 3000))
	}, "telegram")
	r.Start("pipelines: {p: {allow: member, steps: [{agent: writer, task: one, reply: true}, {approval: {text: Go on, from: ana}}]}}")
	file := r.Direct(0, "ana").Say("ana", "/run p").Wait(func(m fakechat.Message) bool { return len(m.Files) > 0 }).Files[0]
	equal(t, file.Name, "answer.md")
}
