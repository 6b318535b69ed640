package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/rig"
)

// shipping deploys with one card, and then fails its check until there is a file named healthy.
const shipping = `
tools:
  deploy: {run: [sh, -c, 'echo "deploy $1" >> ran', --, "{v}"], params: {v: string}, approval: {from: oncall}}
  warm: {run: [sh, -c, 'echo warm >> ran; test -e warmed || ! touch warmed'], approval: none}
  check: {run: [test, -e, healthy], approval: none}
pipelines:
  ship:
    lock: production
    supersede: true
    steps:
      - {id: ask, approval: {text: "Ship {v}?", covers: [out]}}
      - {id: out, tool: deploy, args: {v: "{v}"}}
      - {id: warm, tool: warm, retry: {attempts: 2, backoff: 1ms}}
      - {id: check, tool: check}`

// unhealthy returns a run of version 1 that failed its check.
func unhealthy(t *testing.T) (*rig.Rig, view.Run) {
	r := start(t, rig.Obedient)
	r.Configure(shipping)
	first := pipeline(r, "ship", "v=1")
	r.Exec(0, "approvals", "approve", first.Waits[0].ID, "--as", "ana")
	equal(t, show(r, first.ID).Status, view.Failed)
	r.Write("healthy", "")
	return r, first
}

func TestARetrysCardSaysWhatIsKeptAndNoAttemptIsRepeated(t *testing.T) {
	r, first := unhealthy(t)
	retried := rig.JSON[view.Run](r, "runs", "retry", first.ID)
	equal(t, len(retried.Waits[0].Calls), 0)
	holds(t, fmt.Sprint(retried.Waits[0]), "out was done in the run "+first.ID)
	r.Exec(0, "approvals", "approve", retried.Waits[0].ID, "--as", "ana")
	equal(t, show(r, retried.ID).Status, view.Completed)
	ran(r, "deploy 1", "warm", "warm")
}

func TestAForkKeepsNoStepThatUsedAnotherInput(t *testing.T) {
	r, first := unhealthy(t)
	holds(t, r.Exec(2, "runs", "fork", first.ID, "--from", "check", "--var", "v=2"), "step out used the old v")
	fork := rig.JSON[view.Run](r, "runs", "fork", first.ID, "--from", "out", "--var", "v=2")
	r.Exec(0, "approvals", "approve", fork.Waits[0].ID, "--as", "ana")
	ran(r, "deploy 1", "warm", "warm", "deploy 2", "warm")
}

func TestARetrySupersedesNoNewerRun(t *testing.T) {
	r, first := unhealthy(t)
	newer := pipeline(r, "ship", "v=2")
	s := r.Restart()
	equal(t, r.Send(http.MethodPost, s.URL+"/v1/runs/"+first.ID+"/retry", "", rig.As("ana")...).Code, 202)
	r.Exec(0, "approvals", "approve", newer.Waits[0].ID, "--as", "ana")
	equal(t, ended(r, newer.ID).Status, view.Completed)
}

func TestARetryGetsRoundNoCap(t *testing.T) {
	r := start(t, rig.Obedient)
	config := fmt.Sprintf(`
models: {default: {provider: openai-compatible, model: m, base_url: %q, price: {input: 1000000, output: 1000000}}}
pipelines:
  p: [{agent: writer, task: One.}, {agent: writer, task: Two.}]
  capped: {max_cost: 0.5, steps: [{agent: writer, task: One.}, {agent: writer, task: Two.}]}
`, r.Model.URL)
	r.Configure(config)
	holds(t, rig.JSON[view.Run](r, "runs", "retry", pipeline(r, "capped").ID).Error, "max_cost")

	r.Configure(config + "budgets: {run: 0.5, from: oncall}")
	first := pipeline(r, "p")
	r.Exec(0, "approvals", "deny", first.Waits[0].ID, "--as", "ana")
	equal(t, rig.JSON[view.Run](r, "runs", "retry", first.ID).Waits[0].Kind, "budget")
	equal(t, r.Model.Count(), 2)
}

func TestThePersonAtATerminalHasOnlyTheirOwnRights(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(shipping)
	cats := rig.JSON[view.Run](r, "run", "--pipeline", "ship", "--var", "v=1", "--as", "cat")
	holds(t, r.Exec(1, "runs", "cancel", cats.ID, "--as", "ben"), "belongs to cat")
	r.Exec(0, "runs", "cancel", cats.ID, "--as", "ana")
}

func TestAForkGivesARouterItsNewMessage(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure("classifier: {router: desk}\nrouters: {desk: {entry: lead, rules: [{when: it is broken, to: ops}]}}")
	first := rig.JSON[view.Run](r, "run", "one")
	equal(t, rig.JSON[view.Run](r, "runs", "fork", first.ID, "--message", "two").Output, "lead says: two")
}

func TestARunIsRetriedOnceHoweverItsIDIsSpelt(t *testing.T) {
	r, first := unhealthy(t)
	s := r.Restart()
	retry := func(id string) int {
		return r.Send(http.MethodPost, s.URL+"/v1/runs/"+id+"/retry", "", rig.As("ana")...).Code
	}
	equal(t, retry(first.ID), http.StatusAccepted)
	equal(t, retry(strings.ToUpper(first.ID)), http.StatusConflict)
}

func TestARetryThatWasCancelledInItsQueueCanBeRetried(t *testing.T) {
	open := make(chan struct{})
	r := start(t, rig.Gated(open))
	s := r.Start(`
tools:
  note: {run: [sh, -c, 'echo note >> ran'], approval: none}
  check: {run: [test, -e, healthy], approval: none}
pipelines:
  p: {allow: member, steps: [{tool: note}, {tool: check}]}`)
	post := func(path, body string) string {
		return r.Send(http.MethodPost, s.URL+"/v1/runs"+path, body, rig.As("ben")...).ID
	}
	first := ended(r, post("", `{"pipeline": "p", "conversation": "c"}`))
	post("", `{"message": "@writer slowly", "conversation": "c"}`)
	queued := post("/"+first.ID+"/retry", "")
	post("/"+queued+"/cancel", "")
	equal(t, ended(r, queued).Status, view.Cancelled)
	close(open)
	r.Write("healthy", "")
	equal(t, ended(r, post("/"+queued+"/retry", "")).Status, view.Completed)
	ran(r, "note")
}

const rerunTools = `
tools:
  note: {run: [sh, -c, 'echo "$1" >> ran', --, "{text}"], params: {text: string}, approval: none}
  has: {run: [test, -e, "{file}"], params: {file: string}, approval: none}
  second: {run: [sh, -c, 'test -e tried || ! touch tried'], approval: none}
  guarded: {run: [sh, -c, 'echo guarded >> ran'], approval: {from: [oncall]}}
`

func retryRun(r *rig.Rig, id string) view.Run { return rig.JSON[view.Run](r, "runs", "retry", id) }

func TestARetryRedoesTheAgentWhoseCallWasRolledBack(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(rerunTools + `pipelines:
  p:
    - {agent: ops, task: 'call note {"text":"deploy"}'}
    - {tool: has, args: {file: ready}}
    - {tool: has, args: {file: healthy}, on_error: {run: undo}}
    - {id: undo, tool: note, args: {text: undo}}`)
	first := pipeline(r, "p")
	r.Write("ready", "")
	undone := retryRun(r, first.ID)
	ran(r, "deploy", "undo")
	r.Write("healthy", "")
	equal(t, retryRun(r, undone.ID).Status, view.Completed)
	ran(r, "deploy", "undo", "deploy")
}

func TestACleanUpThatNeverRanCostsARetryNothing(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(rerunTools + `pipelines:
  skipped:
    - {tool: note, args: {text: one}}
    - {tool: has, args: {file: healthy}, on_error: {run: undo}}
    - {id: undo, tool: guarded, when: "false"}
  denied:
    - {tool: note, args: {text: two}}
    - {tool: has, args: {file: healthy}, on_error: {run: undo}}
    - {id: undo, tool: guarded}`)
	skipped, denied := pipeline(r, "skipped"), pipeline(r, "denied")
	r.Exec(0, "approvals", "deny", denied.Waits[0].ID, "--as", "ana")
	r.Write("healthy", "")
	equal(t, retryRun(r, skipped.ID).Status, view.Completed)
	equal(t, retryRun(r, denied.ID).Status, view.Completed)
	ran(r, "one", "two")
}

func TestARetryReopensOnlyTheLoopThatStopped(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(rerunTools + `pipelines:
  p:
    - {id: migrate, tool: note, args: {text: migrate}}
    - {tool: second, on_fail: {goto: migrate}}
    - {id: fix, tool: note, args: {text: fix}}
    - {tool: has, args: {file: healthy}, on_fail: {goto: fix, max_iterations: 1}}`)
	first := pipeline(r, "p")
	holds(t, first.Error, "exhausted")
	r.Write("healthy", "")
	equal(t, retryRun(r, first.ID).Status, view.Completed)
	ran(r, "migrate", "migrate", "fix", "fix", "fix")
}

func TestARetryCarriesOnFromAChildsLastAttempt(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(rerunTools + `pipelines:
  child: [{tool: second}, {tool: note, args: {text: deploy}}, {tool: has, args: {file: healthy}}]
  p: [{pipeline: child, retry: {attempts: 2, backoff: 1ms}}]`)
	first := pipeline(r, "p")
	r.Write("healthy", "")
	equal(t, retryRun(r, first.ID).Status, view.Completed)
	ran(r, "deploy")
}
