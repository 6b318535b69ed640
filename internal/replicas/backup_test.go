package replicas

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/rig"
	"github.com/tutti/tutti/internal/store/redis/redistest"
)

func (c *cluster) emptyStore(kind string) string {
	if kind == "redis" {
		return redistest.Start(c.T).URL
	}
	return filepath.Join(c.T.TempDir(), "store")
}

// past is a store with some of everything in it.
type past struct {
	*cluster
	server replica
	// done has ended, and the others wait for a yes.
	done, spent, open string
}

const notes = `specialists: [{id: ops, soul: s, tools: [deploy, "group:fs"]}]`

func newPast(t *testing.T, kind string) past {
	t.Parallel()
	c := &cluster{Rig: rig.New(t, rig.Obedient)}
	c.Store = `"${STORE}"`
	c.use(c.emptyStore(kind))
	c.Configure(deploy + notes + hook)
	p := past{cluster: c, server: c.serve("old")}
	p.done = p.server.ended(p.server.begin(object{"agent": "ops", "conversation": "one", "message": `call write {"path":"notes","content":"the plan"}`})).ID
	p.spent = p.server.ask(callDeploy("spent"))
	p.open = decoded[view.Run](t, p.server.post("/in", object{"text": callDeploy("open")}, "Idempotency-Key", "once")).ID
	p.server.waiting(p.spent)
	p.server.waiting(p.open)
	return p
}

// shown is what the command line says of a store.
func (c *cluster) shown() (text string) {
	for _, command := range []string{"runs", "approvals", "costs"} {
		text += c.Exec(0, command, "--json")
	}
	return text
}

// carriesOn checks that a store that was filled from p's works, once it is resumed.
func (p past) carriesOn(r replica, ranBefore string) {
	t := p.T
	holds(t, p.Exec(0, "controls"), "restored from a backup")
	holds(t, r.post("/in", object{"text": "again"}, "Idempotency-Key", "once"), p.open, `"duplicate":true`)
	question := r.askedAgain(p.open)
	r.choose(question, "approve")
	p.Until("the pause to hold it up", func() bool { return len(r.show(p.open).Blocked) > 0 })
	equal(t, p.ran(), ranBefore)
	p.Exec(0, "controls", "resume")
	equal(t, r.ended(p.open).Output, "ops got: open is out")
	holds(t, r.ended(r.begin(object{"agent": "ops", "conversation": "one", "message": `call read {"path":"notes"}`})).Output, "the plan")
	requests := p.Model.Requests()
	holds(t, requests[len(requests)-1].Messages[0].Text, "call write")
}

// askedAgain waits until the restored store has put a new question in an old one's place.
func (r replica) askedAgain(id string) (w view.Wait) {
	r.c.Until("a new question", func() bool { w = r.waiting(id); return strings.Contains(w.Card, "may already have run") })
	return w
}

func betweenStores(t *testing.T, test func(t *testing.T, p past, to string)) {
	t.Parallel()
	for _, from := range []string{"sqlite", "redis"} {
		for _, to := range []string{"sqlite", "redis"} {
			t.Run(fmt.Sprint(from, " to ", to), func(t *testing.T) {
				p := newPast(t, from)
				test(t, p, p.emptyStore(to))
			})
		}
	}
}

func TestAnOldBackupReArmsNoSpentApproval(t *testing.T) {
	betweenStores(t, func(t *testing.T, p past, to string) {
		p.Exec(0, "controls", "pause")
		p.server.approve(p.spent)
		p.Until("the yes to lie unused", func() bool { return len(p.server.show(p.spent).Blocked) > 0 })
		before := p.shown()
		holds(t, p.Exec(0, "store", "backup", "monday.gz"), "Saved")
		p.Exec(0, "controls", "resume")
		equal(t, p.server.ended(p.spent).Status, view.Completed)
		p.server.Stop()

		p.use(to)
		holds(t, p.Exec(0, "store", "restore", "monday.gz"), "Restored", "paused")
		equal(t, p.shown(), before)
		r := p.serve("new")
		p.carriesOn(r, "spent")
		r.choose(r.askedAgain(p.spent), "deny")
		holds(t, r.ended(p.spent).Output, "denied")
		equal(t, p.ran(), "spent open")
		r.Stop()
		holds(t, p.Exec(0, "audit", "verify"), "The chain is whole")
	})
}

func TestACopyCarriesEverything(t *testing.T) {
	betweenStores(t, func(t *testing.T, p past, to string) {
		holds(t, p.Exec(1, "store", "copy", to), "in use")
		p.server.Stop()
		before, chain := p.shown(), rig.JSON[view.Verification](p.Rig, "audit", "verify")
		holds(t, p.Exec(0, "store", "copy", to), "Copied")
		holds(t, p.Exec(1, "store", "copy", to), "not empty")
		p.use(to)
		equal(t, p.shown(), before)
		equal(t, rig.JSON[view.Verification](p.Rig, "audit", "verify"), chain)
		r := p.serve("new")
		p.carriesOn(r, "")
	})
}

func TestABadBackupOrTargetChangesNothing(t *testing.T) {
	p := newPast(t, "sqlite")
	p.Exec(0, "store", "backup", "whole.gz")
	holds(t, p.Exec(1, "store", "backup", "whole.gz"), "exists already")
	holds(t, p.Exec(1, "store", "restore", "whole.gz"), "in use")
	p.server.Stop()
	holds(t, p.Exec(1, "store", "restore", "whole.gz"), "not empty")

	whole := p.Read("whole.gz")
	p.Write("short.gz", whole[:len(whole)-4])
	p.use(p.emptyStore("sqlite"))
	for file, cause := range map[string]string{"short.gz": "cut short", "tutti.yaml": "did not make it", "missing.gz": "no such file"} {
		holds(t, p.Exec(1, "store", "restore", file), cause)
	}
	p.Exec(0, "store", "restore", "whole.gz")
	holds(t, p.Exec(0, "runs", "show", p.done), "completed")
}

func TestARestoredStoreAsksAboutACommandThatWasRunning(t *testing.T) {
	c := start(t, rig.Obedient)
	a, b, id := c.deployingOnA()
	c.Exec(0, "store", "backup", "midway.gz")
	c.release("v1")
	equal(t, b.ended(id).Status, view.Completed)
	a.Stop()
	b.Stop()
	c.use(c.emptyStore("redis"))
	c.Exec(0, "store", "restore", "midway.gz")
	c.Exec(0, "controls", "resume")
	a = c.serve("a")
	question := a.waiting(id)
	equal(t, question.Kind, "outcome")
	a.choose(question, "done")
	equal(t, a.ended(id).Status, view.Completed)
	equal(t, c.ran(), "v1")
}
