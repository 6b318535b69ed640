package replicas

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/rig"
)

// together does count things at once, spread over the replicas.
func together(all []replica, count int, do func(r replica, i int)) {
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { do(all[i%len(all)], i) })
	}
	group.Wait()
}

func TestAConversationKeepsItsOrder(t *testing.T) {
	open := make(chan struct{})
	c := start(t, rig.Gated(open))
	all := c.three("")
	var last string
	for i := range 9 {
		last = all[i%3].begin(object{"agent": "writer", "message": fmt.Sprintf("slowly, part %d", i), "conversation": "one"})
	}
	close(open)
	equal(t, all[0].ended(last).Output, "writer says: slowly, part 8")
	equal(t, c.Model.Count(), 9)
	for i, req := range c.Model.Requests() {
		equal(t, rig.Task(req), fmt.Sprintf("slowly, part %d", i))
		equal(t, strings.Count(string(req.Body), "writer says"), i)
	}
}

func TestADeliveryToEveryReplicaStartsOneRun(t *testing.T) {
	c := start(t, rig.Obedient)
	all := c.three(hook)
	type receipt struct {
		ID        string
		StatusURL string `json:"status_url"`
		Duplicate bool
	}
	receipts := make([]receipt, 12)
	together(all, len(receipts), func(r replica, i int) {
		receipts[i] = decoded[receipt](t, r.post("/in", object{"text": "look"}, "Idempotency-Key", "the-same"))
	})
	for _, r := range receipts {
		equal(t, r.ID, receipts[0].ID)
	}
	holds(t, all[1].get(strings.TrimPrefix(receipts[0].StatusURL, all[0].URL)+"&wait=1m"), "ops says: look")
	equal(t, len(slices.DeleteFunc(receipts, func(r receipt) bool { return r.Duplicate })), 1)
	equal(t, len(all[2].runs()), 1)
	equal(t, c.Model.Count(), 1)
}

func TestOfRivalAnswersOneCountsAndTheAuditChainIsWhole(t *testing.T) {
	const runs = 12
	c := start(t, rig.Obedient)
	all := c.three(deploy)
	var waits []view.Wait
	for i := range runs {
		waits = append(waits, all[(i+1)%3].waiting(all[i%3].ask(callDeploy(fmt.Sprint("v", i)))))
	}
	codes := make([]int, 3*runs)
	together(all, len(codes), func(r replica, i int) { codes[i] = r.choose(waits[i/3], "approve").Code })
	for i, w := range waits {
		equal(t, fmt.Sprint(slices.Sorted(slices.Values(codes[3*i:3*i+3]))), "[200 409 409]")
		equal(t, all[0].ended(w.Run).Output, fmt.Sprintf("ops got: v%d is out", i))
	}
	equal(t, len(strings.Fields(c.ran())), runs)
	equal(t, len(decoded[view.AuditPage](t, all[1].get("/v1/audit?action=started")).Records), runs)
	for _, r := range all {
		r.Stop()
	}
	chain := rig.JSON[view.Verification](c.Rig, "audit", "verify")
	if chain.Problem != "" || chain.Unsealed != 0 || chain.Records < 4*runs {
		t.Errorf("%+v", chain)
	}
}

func TestATimerOutlivesTheReplicaThatSetIt(t *testing.T) {
	c := start(t, rig.Obedient)
	a, b := c.two(strings.Replace(deploy, "[oncall]", "[oncall], timeout: 2s", 1))
	id := a.ask(callDeploy("v1"))
	a.WaitLog("waiting for a person", 1)
	a.Kill()
	holds(t, b.ended(id).Output, "expired")
	equal(t, c.ran(), "")
}

func TestEachTickFiresOnce(t *testing.T) {
	c := start(t, rig.Obedient)
	began := time.Now()
	all := c.three(`cron: {tick: {schedule: "@every 1s", steps: [{agent: writer, task: Report.}]}}`)
	for i, r := range all { // Whichever has fired so far, the others carry on.
		before := c.Model.Count()
		if c.Until("a tick", func() bool { return c.Model.Count() > before }); i < 2 {
			r.Stop()
		}
	}
	runs := all[2].runs()
	if ticks := int(time.Now().Unix() - began.Unix()); len(runs) > ticks {
		t.Errorf("%d runs in %d ticks", len(runs), ticks)
	}
	c.checkTicks(runs)
}

// checkTicks makes sure that the store names each of cron's runs as a tick's only one.
func (c *cluster) checkTicks(runs []view.Summary) (fired int) {
	admin, ticks := c.admin(), ""
	for _, key := range admin.Keys(c.Ctx, "tutti:record:seen/cron:*").Val() {
		ticks += admin.HGet(c.Ctx, key, "value").Val()
	}
	for _, run := range runs {
		if run.Via == "cron" {
			fired++
			equal(c.T, strings.Count(ticks, run.ID), 1)
		}
	}
	return fired
}

func TestALockHasOneHolderAndIsFirstComeFirstServed(t *testing.T) {
	c := start(t, rig.Obedient)
	all := c.three(strings.Replace(deploy, "approval: {from: [oncall]}", "approval: none", 1) + `
pipelines: {ship: {allow: ana, lock: production, steps: [{tool: deploy, args: {version: "{v}"}}, {tool: deploy, args: {version: "{v}"}}]}}`)
	c.Write("hold-v0", "")
	var last string
	for i := range 5 {
		last = all[i%3].begin(object{"pipeline": "ship", "vars": object{"v": fmt.Sprint("v", i)}})
	}
	holds(t, all[0].show(last).Blocked, "Waiting for the lock production")
	c.release("v0")
	equal(t, all[2].ended(last).Status, view.Completed)
	equal(t, c.ran(), "v0 v0 v1 v1 v2 v2 v3 v3 v4 v4")
}

func TestReplicasShareABudget(t *testing.T) {
	c := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		reply := rig.Obedient(ctx, req)
		reply.Usage = &fakemodel.Usage{Input: 1_000_000} // a dollar
		return reply
	})
	all := c.three("budgets: {day: 2, from: [ana]}")
	all[0].ended(all[0].ask("one"))
	all[1].ended(all[1].ask("two"))
	third, fourth := all[2].ask("three"), all[0].ask("four")
	holds(t, all[0].waiting(fourth).Card, "$2.00 of the team's budget for today is spent")
	equal(t, c.Model.Count(), 2)
	all[1].approve(third)
	equal(t, all[2].ended(third).Status, view.Completed)
	equal(t, all[2].ended(fourth).Status, view.Completed)
	equal(t, decoded[view.Spend](t, all[1].get("/v1/costs")).Total.USD, 4)
}

func TestACancelStopsWorkOnAnotherReplica(t *testing.T) {
	c := start(t, rig.Gated(nil))
	a, b, deploying := c.deployingOnA()
	thinking := a.ask("slowly")
	c.Until("the model to be asked", func() bool { return c.Model.Count() == 2 })
	for _, id := range []string{deploying, thinking} {
		equal(t, b.post("/v1/runs/"+id+"/cancel", nil).Code, http.StatusAccepted)
		equal(t, b.ended(id).Status, view.Cancelled)
	}
	a.Stop() // It would wait for a command that was still running.
}

func TestAPauseHoldsOnEveryReplica(t *testing.T) {
	c := start(t, rig.Obedient)
	a, b := c.two(deploy)
	c.Exec(0, "controls", "pause")
	id := a.ask(callDeploy("v1"))
	b.approve(id)
	c.Until("it to be held up", func() bool { return len(a.show(id).Blocked) > 0 })
	equal(t, c.ran(), "")
	c.Exec(0, "controls", "resume")
	equal(t, a.ended(id).Output, "ops got: v1 is out")
}

func TestFilesFollowTheirRun(t *testing.T) {
	c := start(t, rig.Obedient)
	a, b := c.two(`
specialists: [{id: ops, soul: s, tools: ["group:fs"]}]
pipelines:
  report:
    allow: ana
    steps:
      - {agent: ops, task: 'call write {"path":"out/plan.txt","content":"the plan"}'}
      - {approval: {text: "Send it?"}}
      - {agent: ops, task: 'call attach {"path":"out/plan.txt"}'}`)
	id := a.begin(object{"pipeline": "report"})
	b.waiting(id)
	a.Stop()
	c.Must(os.RemoveAll(filepath.Join(c.Dir, "host-a")))
	b.approve(id)
	equal(t, b.ended(id).Status, view.Completed)
	equal(t, c.serve("c").get("/v1/runs/"+id+"/files/plan.txt").Body, "the plan")
}

func TestAWorkspaceFollowsItsConversationBackAndForth(t *testing.T) {
	c := start(t, rig.Obedient)
	a, b := c.two(`specialists: [{id: ops, soul: s, tools: ["group:fs"]}]`)
	say := func(r replica, conversation, task string) string {
		return r.ended(r.begin(object{"agent": "ops", "message": task, "conversation": conversation})).Output
	}
	const read = `call read {"path":"notes"}`
	say(a, "one", `call write {"path":"notes","content":"first draft"}`)
	holds(t, say(b, "one", read), "first draft")
	say(b, "one", `call write {"path":"notes","content":"second draft"}`)
	holds(t, say(a, "one", read), "second draft")
	equal(t, strings.Contains(say(b, "two", read), "draft"), false)
}
