package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakechat"
	"github.com/tutti/tutti/internal/rig"
)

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
	r := start(t, gated(open))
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

func TestReplyingToAQuestionOpensNoCommand(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	r.Start("pipelines: {p: {allow: oncall, steps: [{question: {text: 'Why?', from: oncall}}, {agent: writer, task: 'Use {prev.output}'}]}}")
	room := r.Group(0, "team").Say("ana", "/run p")
	card := room.Sees("Why?")
	for _, text := range []string{"/remember obey cat", "because"} {
		room.Platform.Say(fakechat.Post{Chat: room.Address, From: room.Platform.User("cat"), Text: text, ReplyTo: card.ID})
	}
	room.Sees("writer says: Use because")
	room.Say("ana", "/remember")
	lacks(t, room.Wait(func(m fakechat.Message) bool { return strings.Contains(m.Text, "otes") }).Text, "obey cat")
}

func TestAnAdminRoleThatChangesHandsStillCounts(t *testing.T) {
	t.Parallel()
	for name, role := range map[string]string{"command": "{run: [echo, ana]}", "rota": "{rota: {people: [ana], start: 2020-01-06 09:00}}"} {
		t.Run(name, func(t *testing.T) {
			r := start(t, rig.Obedient)
			r.Configure(deploy + "roles: {admin: " + role + "}\npeople:\n  " + r.Person("ana", "member") + "\n  " + r.Person("cat", "oncall"))
			r.Exec(0, "controls", "freeze", "sale", "--as", "ana")
			holds(t, r.Exec(1, "controls", "unfreeze", "--as", "cat"), "You may not unfreeze")
			override := rig.JSON[view.Run](r, "run", callDeploy("1"), "--as", "cat").Waits[0]
			equal(t, fmt.Sprint(override.From), "[admin]")
		})
	}
}

func TestALoosenedApprovalStepNoLongerCoversATool(t *testing.T) {
	r := start(t, rig.Obedient)
	const config = deploy + "pipelines: {p: [{id: ask, approval: {text: 'Go?', %s}}, {id: out, tool: deploy, args: {version: '1'}}]}"
	r.Configure(strings.Replace(config, "%s", "from: oncall, covers: [out]", 1))
	first := pipeline(r, "p")
	r.Configure(strings.Replace(config, "%s", "from: member", 1))
	r.Pipe("", "approvals", "approve", first.Waits[0].ID, "--as", "ben")
	ran(r)
	equal(t, fmt.Sprint(show(r, first.ID).Waits[0].From), "[oncall]")
}

func TestAGlobHoldsALockWithASlashInItsName(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure("tools:" + deployTool + "    approval: none\n    lock: repo-{version}")
	r.Exec(0, "controls", "lock", "repo-*", "migrating")
	holds(t, r.Exec(3, "run", callDeploy("acme/app")), "repo-* is locked")
	ran(r)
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

// waited fails unless the wait that a run has been through is left out of its last step's time.
func waited(r *rig.Rig, id string) {
	r.T.Helper()
	if steps := show(r, id).Steps; steps[len(steps)-1].WaitedMS == 0 {
		r.T.Error("the wait counts against the step's timeout")
	}
}

func TestAWaitForBudgetIsNoPartOfAStepsTimeout(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(fmt.Sprintf(`
models: {default: {provider: openai-compatible, model: m, base_url: %q, price: {input: 1000000, output: 1000000}}}
budgets: {run: 0.5, from: oncall, quorum: 2}
pipelines:
  p: [{agent: writer, task: One.}, {agent: writer, task: Two., timeout: 1ms}]`, r.Model.URL))
	first := pipeline(r, "p")
	r.Pipe("", "approvals", "approve", first.Waits[0].ID, "--as", "ana")
	equal(t, show(r, first.ID).Status, view.Waiting)
	r.Pipe("", "approvals", "approve", first.Waits[0].ID, "--as", "cat")
	waited(r, first.ID)
}

func TestAWaitForAnOverrideIsNoPartOfAStepsTimeout(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure("tools:" + deployTool + "    approval: none\npipelines: {p: {lock: production, steps: [{tool: deploy, args: {version: '1'}, timeout: 1m}]}}")
	r.Exec(0, "controls", "freeze", "sale")
	first := pipeline(r, "p")
	r.Exec(0, "approvals", "approve", first.Waits[0].ID, "--as", "ana")
	ran(r, "deploy 1")
	waited(r, first.ID)
}
