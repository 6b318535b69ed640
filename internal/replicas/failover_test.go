//go:build unix

package replicas

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/rig"
)

// takeover is the time within which a dead replica's work must have moved on.
const takeover = 10 * time.Second

func TestADeadReplicasWorkResumesWithinTenSeconds(t *testing.T) {
	slow(t)
	open := make(chan struct{})
	c := start(t, rig.Gated(open), "telegram")
	a, b, deploying := c.deployingOnA()
	defer c.release("v1")
	ben := c.Direct(0, "ben").Say("ben", "@writer slowly")
	c.Until("the model to be asked", func() bool { return c.Model.Count() == 2 })
	a.Kill()
	died := time.Now()
	close(open)
	ben.Say("ben", "@writer meanwhile")
	ben.Sees("writer says: slowly")
	ben.Sees("writer says: meanwhile")
	question := b.waiting(deploying)
	took := time.Since(died)
	if t.Logf("the run, the chat and the command were taken up after %s", took); took > takeover {
		t.Errorf("that is over %s", takeover)
	}
	holds(t, question.Card, "Outcome unknown", "may still be running on", "host-a")
	b.choose(question, "done")
	equal(t, b.ended(deploying).Status, view.Completed)
	equal(t, c.ran(), "v1")
}

func TestARestartOnItsOwnHostWaitsForNoLease(t *testing.T) {
	open := make(chan struct{})
	c := start(t, rig.Gated(open), "telegram")
	c.Configure("")
	a := c.serve("a")
	ben := c.Direct(0, "ben").Say("ben", "@writer slowly")
	c.Until("it to be at work", func() bool { return c.Model.Count() == 1 })
	a.Kill()
	admin := c.admin()
	c.Must(admin.Persist(c.Ctx, "tutti:role:telegram").Err())
	c.Must(admin.ZIncrBy(c.Ctx, "tutti:holders", float64(time.Hour.Milliseconds()), admin.ZRange(c.Ctx, "tutti:holders", 0, 0).Val()[0]).Err())
	close(open)
	c.serve("a")
	ben.Say("ben", "@writer next").Sees("writer says: next")
	ben.Sees("writer says: slowly")
}

func TestARollingRestartDuringALongCommandLosesAndRepeatsNothing(t *testing.T) {
	slow(t)
	c := start(t, rig.Obedient, "telegram")
	c.Configure(deploy)
	a := c.serve("a")
	c.Write("hold-v1", "")
	ana := c.Direct(0, "ana").Say("ana", "@ops "+callDeploy("v1"))
	ana.Press("ana", ana.Card("v1"), "Approve")
	c.Until("the deploy to start", func() bool { return c.ran() == "v1" })
	b := c.serve("b")
	id, ben := b.runs()[0].ID, c.Direct(0, "ben")

	a.Signal(syscall.SIGTERM)
	c.Until("it to take no more", func() bool { return a.get("/readyz").Code == http.StatusServiceUnavailable })
	ben.Say("ben", "@writer one").Sees("writer says: one")
	b.Stop()
	ben.Say("ben", "@writer two")
	b = c.serve("b")
	ben.Sees("writer says: two")
	outlast(c.Ctx, takeover+2*time.Second)
	equal(t, b.show(id).Status, view.Running)
	equal(t, strings.Contains(a.Log(), "exited"), false)

	c.release("v1")
	a.WaitLog("exited: exit status 0", 1)
	a = c.serve("a")
	ana.Sees("ops got: v1 is out")
	a.Stop()
	b.Stop()
	equal(t, [...]int{ana.Count("ops got:"), ana.Count("Outcome unknown"), ben.Count("writer says")}, [...]int{1, 0, 2})
	equal(t, c.Model.Count(), 4)
	equal(t, c.ran(), "v1")
}

func TestAPausedReplicaIsFencedOffButItsCommandsResultCounts(t *testing.T) {
	slow(t)
	open := make(chan struct{})
	c := start(t, rig.Gated(open), "telegram")
	a, b, deploying := c.deployingOnA()
	ana := c.Direct(0, "ana").Say("ana", "@writer slowly")
	c.Until("the model to be asked", func() bool { return c.Model.Count() == 2 })
	a.Signal(syscall.SIGSTOP)
	close(open)
	c.release("v1")
	ana.Sees("writer says: slowly")
	equal(t, b.waiting(deploying).Kind, "outcome")

	a.Signal(syscall.SIGCONT)
	equal(t, b.ended(deploying).Output, "ops got: v1 is out")
	a.WaitLog("channel is on standby", 1)
	a.Stop()
	equal(t, ana.Count("writer says: slowly"), 1)
	equal(t, c.ran(), "v1")
}
