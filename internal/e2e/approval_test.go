package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakechat"
	"github.com/tutti/tutti/internal/rig"
)

func TestAnApprovalSurvivesAKillAndRunsOnce(t *testing.T) {
	onEachPlatform(t, rig.Obedient, func(t *testing.T, r *rig.Rig) {
		s := r.Start(deploy)
		place := r.Group(0, "team").Say("ben", callDeploy("1.2"))
		card := place.Card("Asked by ben", "deploy", "version: 1.2", "You asked for it.")
		holds(t, fmt.Sprint(card.Pinged), r.Chats[0].User("ana"), r.Chats[0].User("cat"))
		place.Say("ben", "@writer meanwhile").Sees("writer says: meanwhile")
		place.Press("ben", card, "Approve")
		place.Told("ben", "Only oncall")
		ran(r)

		s.Kill()
		r.Restart()
		place.Press("cat", card, "Approve")
		place.Sees("ops got: 1.2 is out")
		place.Wait(func(m fakechat.Message) bool {
			return m.ID == card.ID && strings.Contains(m.Text, "Approved by cat") && len(m.Buttons) == 0
		})
		place.Press("ana", card, "Approve")
		place.Told("ana", "no longer waiting")
		ran(r, "deploy 1.2")
		equal(t, len(asked(r, "ops")), 2)
	})
}

func TestEachCardDecidesOnlyItsOwnCall(t *testing.T) {
	onEachPlatform(t, rig.Obedient, func(t *testing.T, r *rig.Rig) {
		r.Start(deploy)
		dm := r.Direct(0, "ana").Say("ana", callDeploy("a")+"\n"+`call deploy {"version":"b"}`)
		first, second := dm.Card("version: a"), dm.Card("version: b")
		dm.Press("ana", second, "Approve")
		waitRan(r, "deploy b")
		dm.Say("ana", "/approvals").Sees("Waiting for an answer", idOf(first))
		dm.Say("ana", "/deny "+idOf(first)+" not on a Friday")
		dm.Sees("ops got:", "denied by ana, who said: not on a Friday", "b is out")
		ran(r, "deploy b")
	})
}

func TestLongArgumentsAreShownWholeBeforeTheButtons(t *testing.T) {
	onEachPlatform(t, rig.Obedient, func(t *testing.T, r *rig.Rig) {
		version := "start-" + strings.Repeat("0123456789", 1500) + "-end\\u202e"
		r.Start(deploy + fmt.Sprintf(`pipelines: {p: {allow: ana, steps: [{tool: deploy, args: {version: "%s"}}]}}`, version))
		dm := r.Direct(0, "ana").Say("ana", "/run p")
		card := dm.Card()
		var shown string
		for _, m := range r.Chats[0].Messages(dm.Address) {
			if shown += strings.Join(m.Code, ""); m.ID == card.ID {
				break
			}
		}
		holds(t, strings.ReplaceAll(shown, "\n", ""), strings.TrimSuffix(version, "\\u202e")+`\u{202E}`)
	})
}

func TestSilenceMeansNo(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	r.Start("tools:" + deployTool + "    approval: {from: [oncall], timeout: 300ms}")
	dm := r.Direct(0, "ana").Say("ana", callDeploy("1"))
	dm.Sees("Expired without an answer")
	dm.Sees("ops got:", "which means no")
	ran(r)
}

func TestOnePersonIsOneIdentityAcrossApps(t *testing.T) {
	r := start(t, rig.Obedient, "slack", "telegram")
	r.Start("tools:" + deployTool + "    approval: {from: [oncall], quorum: 2, to: approvers}")
	origin := r.Group(0, "team").Say("ben", callDeploy("1"))
	phone, other := r.Direct(1, "ana"), r.Direct(1, "cat")
	phone.Press("ana", phone.Card(), "Approve")
	origin.Press("ana", origin.Card("So far: ana"), "Approve")
	origin.Told("ana", "already answered")
	ran(r)
	other.Press("cat", other.Card(), "Approve")
	for _, room := range []rig.Room{origin, phone, other, r.Direct(0, "cat")} {
		room.Sees("Approved by ana and cat")
	}
	origin.Sees("1 is out")
	ran(r, "deploy 1")
}

func TestRightsAndTheToolAreCheckedAgainAfterAReload(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	s := r.Start(deploy)
	place := r.Group(0, "team").Say("ben", callDeploy("1"))
	card := place.Card()

	r.Configure("nmae: broken")
	s.Reload()
	holds(t, s.Log(), "the old configuration still holds", "nmae")

	r.Configure(strings.Replace(deploy, "is out", "is live", 1) + "people:\n  " + r.Person("ana", "oncall") + "\n  " + r.Person("ben", "member"))
	s.Reload()
	place.Press("cat", card, "Approve")
	place.Told("cat", "Only oncall")
	place.Press("ana", card, "Approve")
	again := place.Card("the tool's definition changed")
	ran(r)
	place.Press("ana", again, "Approve")
	place.Sees("1 is live")
}

func TestAChangedPreviewAsksAgain(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	r.Write("plan", "+ 2 servers")
	r.Write("head", "abc")
	r.Start(deploy + "    preview: [cat, plan]\n    recheck: [cat, head]")
	dm := r.Direct(0, "ana").Say("ana", callDeploy("1"))
	card := dm.Card("+ 2 servers")
	r.Write("plan", "- the database")
	dm.Press("ana", card, "Approve")
	card = dm.Card("its preview changed", "- the database")
	r.Write("head", "def")
	dm.Press("ana", card, "Approve")
	card = dm.Card("what it would act on has changed")
	ran(r)
	dm.Press("ana", card, "Approve")
	dm.Sees("1 is out")
}

func TestACommandThatIsCutOffAsksAndNeverRunsBesideItsOrphan(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	r.Write("hold-1", "")
	s := r.Start(deploy)
	dm := r.Direct(0, "ana").Say("ana", callDeploy("1"))
	dm.Press("ana", dm.Card(), "Approve")
	waitRan(r, "deploy 1")
	s.Kill()
	r.Restart()
	card := dm.Wait(fakechat.WithButton("Mark done"))
	holds(t, card.Text, "Outcome unknown", "still running")
	dm.Press("ana", card, "Retry")
	dm.Sees("still running from before")
	ran(r, "deploy 1")
	release(r, "1")
	dm.Sees("ops got: 1 is out")
	ran(r, "deploy 1", "deploy 1")
}

func TestStoppingLetsARunningCommandFinish(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	r.Write("hold-1", "")
	s := r.Start(deploy)
	dm := r.Direct(0, "ana").Say("ana", callDeploy("1"))
	dm.Press("ana", dm.Card(), "Approve")
	waitRan(r, "deploy 1")
	s.Signal(syscall.SIGTERM)
	s.WaitLog("stopping", 1)
	release(r, "1")
	s.WaitLog("exit status 0", 1)
	equal(t, len(asked(r, "ops")), 1)
	r.Restart()
	dm.Sees("ops got: 1 is out")
	ran(r, "deploy 1")
}

func TestCancelEndsACommand(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	r.Write("hold-1", "")
	r.Start("tools:" + deployTool + "    approval: none")
	dm := r.Direct(0, "ben").Say("ben", callDeploy("1"))
	waitRan(r, "deploy 1")
	dm.Say("ben", "/cancel").Sees("Cancelled", "deploy was cut off midway")
}

func TestTheCommandLineAnswersWithOrWithoutAServer(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(deploy)
	holds(t, r.Exec(3, "run", callDeploy("1")), "Waiting for oncall")
	wait := rig.JSON[[]view.Wait](r, "approvals")[0]
	holds(t, r.Exec(1, "approvals", "approve", wait.ID), "Only oncall", "--as")
	holds(t, r.Exec(0, "approvals", "approve", wait.ID, "--as", "Ana"), "ops got: 1 is out")

	r.Serve()
	waiting := rig.JSON[view.Run](r, "run", callDeploy("2"))
	r.Exec(0, "approvals", "approve", waiting.Waits[0].ID, "--as", "cat")
	equal(t, ended(r, waiting.ID).Output, "ops got: 2 is out")
	ran(r, "deploy 1", "deploy 2")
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
