package e2e

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/rig"
)

func TestFourEyes(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	group := r.Group(0, "deploys")
	s := r.Start("tools:" + deployTool + fmt.Sprintf(`    approval: {from: [oncall], four_eyes: true}
pipelines: {ship: [{tool: deploy, args: {version: "{v}"}}]}
webhooks: [{path: /push, verify: github, secret: %s, pipeline: ship, vars: {v: body.v}, requester: body.by, notify: %q}]`, rig.Secret, group.Address))
	own := r.Direct(0, "ana").Say("ana", callDeploy("1"))
	own.Press("ana", own.Card(), "Approve")
	own.Told("ana", "someone else must approve")
	r.Direct(0, "cat").Press("cat", r.Direct(0, "cat").Card("version: 1"), "Approve")
	own.Sees("1 is out")

	r.GitHub(s.URL+"/push", "push", `{"v": "2", "by": "cat-gh"}`)
	card := group.Card("version: 2")
	group.Press("cat", card, "Approve")
	group.Told("cat", "someone else must approve")
	group.Press("cat", card, "Deny")
	group.Sees("Denied by cat")

	r.GitHub(s.URL+"/push", "push", `{"v": "3", "by": "stranger"}`)
	card = group.Card("version: 3", "2 needed")
	group.Press("ana", card, "Approve")
	group.Told("ana", "needs someone else too")
	ran(r, "deploy 1")
	group.Press("cat", card, "Approve")
	group.Sees("3 is out")
}

func TestRemindersAndEscalationRingPhones(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	r.Start("tools:" + deployTool + `    approval: {from: [cat], remind: 300ms, escalate: {after: 1s, to: [admin], tool: page, args: {text: "{requester}: {title}"}}}
  page: {run: [sh, -c, 'echo "page $1" >> ran', --, "{text}"], params: {text: string}, approval: none}`)
	place := r.Group(0, "team").Say("ben", callDeploy("1"))
	first, p := place.Card(), r.Chats[0]
	equal(t, fmt.Sprint(first.Pinged), "["+p.User("cat")+"]")
	place.Press("ana", first, "Approve")
	place.Told("ana", "Only cat")
	reminder := place.Card("(reminder)")
	equal(t, reminder.ID != first.ID && len(reminder.Pinged) == 1, true)
	holds(t, fmt.Sprint(place.Card("(escalated)").Pinged), p.User("ana"))
	place.Press("ana", first, "Approve")
	place.Sees("1 is out")
	ran(r, `page ben: deploy {"version":"1"}`, "deploy 1")
	equal(t, place.Count("Approval needed"), 0)
}

func TestWhoIsOnCall(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	r.Write("pager", "Cat@Example.com\r\n")
	r.Start(fmt.Sprintf(`
people:
  %s
  %s
  %s
roles:
  primary: {run: [cat, pager]}
  second: {rota: {people: [ana, ben], start: %q}}
tools:%s    approval: {from: [primary], escalate: {after: 10m, to: [second]}}
    preview: [echo, a plan]
pipelines: {ship: {allow: ana, steps: [{approval: {text: Go?, covers: ship}}, {id: ship, tool: deploy, args: {version: "1"}}]}}`,
		r.Person("ana", "member"), r.Person("ben", "member"), strings.Replace(r.Person("cat", ""), "{", "{email: cat@example.com, ", 1),
		time.Now().UTC().AddDate(0, 0, -8).Format("2 Jan 2006 15:04"), deployTool))
	dm, cat, ben := r.Direct(0, "ana"), r.Direct(0, "cat"), r.Direct(0, "ben")
	dm.Say("ana", "/oncall").Sees("primary: cat", "second: ben", "then ana")
	dm.Say("ana", "/run ship")
	cat.Press("cat", cat.Card("a plan"), "Approve")
	dm.Sees("1 is out")

	r.Write("pager", "")
	r.Until("the last lookup to lapse", func() bool {
		n := dm.Count("On call")
		dm.Say("ana", "/oncall")
		r.Until("an answer", func() bool { return dm.Count("On call") > n })
		return dm.Count("could not be looked up") > 0
	})
	dm.Say("ana", callDeploy("2"))
	card := ben.Card("(escalated)", "version: 2")
	cat.Say("cat", "/approve "+idOf(card)).Sees("Only primary or second")
	ben.Press("ben", card, "Approve")
	dm.Sees("2 is out")
}

func TestRunsQueueForALockInOrder(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	r.Write("hold-1", "")
	r.Start("tools:" + deployTool + "    approval: none\n    lock: deploy-prod")
	ana, ben := r.Direct(0, "ana"), r.Direct(0, "ben")
	ana.Say("ana", callDeploy("1"))
	waitRan(r, "deploy 1")
	ben.Say("ben", callDeploy("2")).Sees("Waiting for the lock deploy-prod, which ana holds")
	ben.Say("ben", callDeploy("3"))
	r.Until("the third to queue", func() bool { return ben.Count("Waiting for the lock") == 2 })
	ben.Say("ben", "/locks").Sees("deploy-prod, by ana", "2 waiting")
	ana.Say("ana", "/lock Deploy-* migrating").Sees("is locked")
	release(r, "1")
	ben.Sees("deploy-* is locked by ana", "migrating")
	ben.Say("ben", "/unlock deploy-*").Sees("You may not unlock")
	ran(r, "deploy 1")
	ana.Say("ana", "/unlock deploy-* done")
	ben.Sees("3 is out")
	ran(r, "deploy 1", "deploy 2", "deploy 3")
}

func TestANewerPushSupersedesOneThatWaits(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	r.Write("hold-2", "")
	group := r.Group(0, "deploys")
	s := r.Start(fmt.Sprintf(deploy+`
pipelines: {ship: {lock: "deploy-{env}", supersede: true, steps: [{tool: deploy, args: {version: "{v}"}}]}}
webhooks: [{path: /push, verify: bearer, secret: %s, pipeline: ship, vars: {v: body.v, env: body.env}, notify: %q}]`, rig.Secret, group.Address))
	push := func(v, env string) string {
		return r.Bearer(s.URL+"/push", fmt.Sprintf(`{"v": %q, "env": %q}`, v, env)).ID
	}
	first, staging := push("1", "prod"), push("s", "staging")
	group.Card("version: 1")
	second := push("2", "prod")
	group.Sees("Withdrawn", "superseded by the newer run "+second)
	equal(t, ended(r, first).Status, view.Cancelled)
	group.Press("ana", group.Card("version: 2"), "Approve")
	waitRan(r, "deploy 2")
	third := push("3", "prod")
	push("4", "PROD")
	equal(t, ended(r, third).Status, view.Cancelled)
	release(r, "2")
	equal(t, ended(r, second).Status, view.Completed)
	group.Press("ana", group.Card("version: 4"), "Approve")
	group.Sees("4 is out")
	ran(r, "deploy 2", "deploy 4")
	equal(t, show(r, staging).Status, view.Waiting)
}

func TestAFreezeNeedsAnOverrideOfItsOwn(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	s := r.Start(deploy)
	ana, place := r.Direct(0, "ana"), r.Group(0, "team")
	ana.Say("ana", "/freeze").Sees("Give a reason")
	card := place.Say("ben", callDeploy("1")).Card()
	r.Direct(0, "cat").Say("cat", "/freeze the sale is on").Sees("Frozen")
	place.Press("cat", card, "Approve")
	override := place.Card("override needed", "the sale is on")
	place.Press("cat", override, "Approve")
	place.Told("cat", "Only admin")
	ran(r)
	place.Press("ana", override, "Approve")
	place.Sees("1 is out")

	place.Say("ben", callDeploy("2")).Card("override needed", "version: 2")
	ana.Say("ana", "/unfreeze")
	place.Sees("Withdrawn", "the freeze is over")
	place.Card("Approval needed", "version: 2")

	today := time.Now().UTC()
	r.Configure(deploy + fmt.Sprintf("freezes: [{reason: Holidays, from: %s, until: %s, only: deploy}]", today.Format(time.DateOnly), today.AddDate(0, 0, 1).Format("2006/1/2")))
	s.Reload()
	place.Press("ana", place.Say("ben", callDeploy("3")).Card("override needed", "Holidays"), "Deny")
	place.Sees("overriding the freeze was denied by ana")
	ran(r, "deploy 1")
}

func TestAPauseHoldsEverySideEffect(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	s := r.Start(deploy + "  note: {run: [sh, -c, 'echo note >> ran'], approval: none}")
	dm := r.Direct(0, "ana")
	card := dm.Say("ana", callDeploy("1")).Card()
	dm.Say("ana", "/pause something is off").Sees("Paused")
	dm.Press("ana", card, "Approve")
	dm.Sees("deploy waits for /resume", "something is off")
	dm.Say("ana", "@ops call note").Sees("note waits for /resume")
	dm.Say("ana", "@writer talk").Sees("writer says: talk")
	s.Kill()
	r.Restart()
	ran(r)
	holds(t, r.Exec(0, "controls"), "pause, by ana")
	holds(t, r.Exec(3, "run", "@ops call note"), "waits for /resume")
	r.Exec(0, "controls", "resume")
	dm.Sees("1 is out")
	waitRan(r, "note")
}

func TestTheAuditTrailTellsAllAndShowsTampering(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	r.Store = ".tutti"
	s := r.Start(deploy)
	place := r.Group(0, "team").Say("ben", callDeploy("=1"))
	card := place.Card()
	place.Press("ben", card, "Approve")
	place.Told("ben", "Only oncall")
	place.Say("ana", "/approve "+idOf(card)+" =SUM(A1)").Sees("=1 is out")
	s.Stop()
	var story []string
	for _, record := range rig.JSON[[]view.Record](r, "audit", "--tool", "deploy", "--since", "1h") {
		story = append(story, strings.Join(strings.Fields(record.Action+" "+record.Actor+" "+record.Outcome), " "))
	}
	equal(t, strings.Join(story, ", "), "asked approval, refused ben approve, answered ana approve, decided ana approve, started ana, ended ana completed")
	holds(t, r.Exec(0, "audit", "export", "--format", "csv", "--person", "Ana"), "'=SUM(A1)", `deploy {""version"":""=1""}`)
	head := rig.JSON[view.Verification](r, "audit", "verify").Head
	r.Exec(0, "audit", "verify", "--head", head)

	db, err := sql.Open("sqlite", filepath.Join(r.Dir, ".tutti", "tutti.db"))
	r.Must(err)
	defer db.Close()
	for _, c := range []struct{ tampering, found string }{
		{"DELETE FROM entries WHERE stream IN ('audit', 'audit/links') AND position = 5", "cut short"},
		{"DELETE FROM entries WHERE stream = 'audit' AND position = 4", "record 5 is missing"},
		{"UPDATE entries SET data = CAST(replace(data, 'ana', 'cat') AS BLOB) WHERE stream = 'audit' AND position = 2", "record 3 has been altered"},
		{"DELETE FROM entries WHERE stream = 'audit' AND position = 1", "record 2"},
	} {
		_, err := db.Exec(c.tampering)
		r.Must(err)
		holds(t, r.Exec(1, "audit", "verify", "--head", head), c.found)
	}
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

func TestAGlobHoldsALockWithASlashInItsName(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure("tools:" + deployTool + "    approval: none\n    lock: repo-{version}")
	r.Exec(0, "controls", "lock", "repo-*", "migrating")
	holds(t, r.Exec(3, "run", callDeploy("acme/app")), "repo-* is locked")
	ran(r)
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

func TestACallTakesTheLockThatAReloadGaveItsTool(t *testing.T) {
	r := start(t, rig.Obedient)
	config := deploy + "    lock: old\npipelines: {p: [{tool: deploy, args: {version: \"{v}\"}}]}"
	s := r.Start(config)
	first := pipeline(r, "p", "v=1")
	r.Configure(strings.Replace(config, "lock: old", "lock: new", 1))
	s.Reload()
	pipeline(r, "p", "v=2")
	r.Exec(0, "approvals", "approve", first.Waits[0].ID, "--as", "ana")
	r.Until("a wait for the new lock", func() bool { return strings.Contains(r.Exec(0, "runs", "show", first.ID, "--json"), "the lock new") })
	ran(r)
}

func TestAnOverrideThatOneStepWithdrewIsAskedForAgain(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(smallTools + `freezes: [{reason: always, from: 2020-01-01, until: 2099-01-01}]
admin: {override: {from: oncall}}
pipelines:
  child: [{tool: third}, {for_each: "1", tool: fail, depends_on: []}]
  p: {lock: production, steps: [{pipeline: child, on_error: skip}, {tool: echo, args: {text: out}}]}`)
	run := pipeline(r, "p")
	if run.Status != view.Waiting {
		t.Fatalf("the run is %s: %s", run.Status, run.Error)
	}
	r.Pipe("", "approvals", "approve", run.Waits[0].ID, "--as", "ana")
	equal(t, show(r, run.ID).Output, "out")
}
