package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/rig"
)

func TestFiftyChatsSurviveAKill(t *testing.T) {
	const chats = 50
	var waiting atomic.Int32
	open := make(chan struct{})
	r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		switch rig.Who(req) {
		case "classifier":
			return rig.Plan("sequential", "ops", "writer")
		case "writer":
			waiting.Add(1)
			select {
			case <-open:
			case <-ctx.Done():
			}
		}
		return rig.Obedient(ctx, req)
	}, "telegram")
	var people []string
	for i := range chats {
		people = append(people, r.Person(fmt.Sprint("p", i), "member"))
	}
	s := r.Start("people:\n  " + strings.Join(people, "\n  "))
	var rooms []rig.Room
	for i := range chats {
		name := fmt.Sprint("p", i)
		rooms = append(rooms, r.Direct(0, name).Say(name, "hello from "+name))
	}
	r.Until("every chat to wait on the model", func() bool { return waiting.Load() == chats })
	s.Kill()
	close(open)
	began := time.Now()
	s = r.Restart()
	for _, room := range rooms {
		room.Sees("writer says")
	}
	t.Logf("the last reply came %s after the restart", time.Since(began))
	s.Stop()
	for _, room := range rooms {
		equal(t, room.Count("writer says"), 1)
	}
	equal(t, len(asked(r, "classifier")), chats)
	equal(t, len(asked(r, "ops")), chats)
}

func TestAPushIsDeployedAndRolledBackWithAKillAtEachStage(t *testing.T) {
	open := make(chan struct{})
	r := start(t, rig.Gated(open), "telegram")
	deploys := r.Group(0, "deploys")
	s := r.Start(fmt.Sprintf(deploy+`
  check: {run: [sh, -c, 'echo check >> ran; while [ -e hold-check ]; do sleep 0.02; done; echo 500s; exit 1'], approval: none, idempotent: true}
  rollback: {run: [sh, -c, 'echo rollback >> ran; while [ -e hold-rollback ]; do sleep 0.02; done'], approval: {from: [oncall]}}
pipelines:
  release:
    - {id: notes, agent: writer, task: "Describe {version}, slowly"}
    - {id: ask, approval: {text: "Ship it? {notes.output}", covers: [ship, undo]}}
    - {id: ship, tool: deploy, args: {version: "{version}"}}
    - {id: check, tool: check, on_error: {run: undo}}
    - {id: undo, tool: rollback}
webhooks:
  - {path: /push, verify: github, secret: %s, when: body.ref == "refs/heads/main", pipeline: release,
     vars: {version: body.after}, requester: body.sender.login, notify: %q}`, rig.Secret, deploys.Address))
	for _, stage := range []string{"abc", "check", "rollback"} {
		r.Write("hold-"+stage, "")
	}
	crash := func() {
		s.Kill()
		s = r.Restart()
	}
	markDone := func(tool, hold string) {
		card := deploys.Sees("Outcome unknown", "Tool: "+tool)
		release(r, hold)
		deploys.Press("ana", card, "Mark done")
	}
	const push = `{"ref": "refs/heads/main", "after": "abc", "sender": {"login": "Ben-GH"}}`
	first := r.GitHub(s.URL+"/push", "push", push)
	equal(t, first.Code, 202)
	crash()
	close(open)
	card := deploys.Card("Asked by ben, through webhook /push", "writer says: Describe abc", "version: abc", "rollback")
	crash()
	again := r.GitHub(s.URL+"/push", "push", push)
	equal(t, again.ID == first.ID && again.Duplicate, true)
	deploys.Press("ana", card, "Approve")
	waitRan(r, "deploy abc")
	crash()
	markDone("deploy", "abc")
	waitRan(r, "check")
	crash()
	release(r, "check")
	waitRan(r, "rollback")
	crash()
	markDone("rollback", "rollback")
	deploys.Sees("Failed", "500s", "The clean-up step undo completed")
	ran(r, "deploy abc", "check", "check", "rollback")
	equal(t, deploys.Count("Approved by"), 1)
	holds(t, r.Exec(0, "runs", "show", first.ID, "--markdown"), "## Timeline", "ana chose approve", "Started `rollback")
	holds(t, r.Exec(0, "audit", "verify"), "The chain is whole")
}

func TestASecondServerRefusesToStart(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Store = ".tutti"
	r.Start("")
	holds(t, r.Exec(2, "serve"), "already running")
}
