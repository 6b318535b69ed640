package replicas

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/faketelegram"
	"github.com/tutti/tutti/internal/rig"
	"github.com/tutti/tutti/internal/store/redis/redistest"
)

func (r replica) waitReady() {
	r.c.T.Helper()
	r.c.Until("it to be ready", func() bool { return r.get("/readyz").ok() })
}

func TestWhileRedisIsAwayNothingIsAcknowledged(t *testing.T) {
	c := start(t, rig.Obedient, "telegram")
	a, b := c.listenerAndStandby(deploy + hook)
	c.Write("hold-v1", "")
	running := a.ask(callDeploy("v1"))
	a.approve(running)
	open := a.waiting(a.ask(callDeploy("v2")))
	c.Until("the deploy to start", func() bool { return c.ran() == "v1" })

	c.redis.Kill()
	c.release("v1")
	ben := c.Direct(0, "ben").Say("ben", "@writer meanwhile")
	for _, r := range []replica{a, b} {
		for _, got := range []answer{
			r.post("/in", object{"text": "lost"}), r.post("/v1/runs", object{"message": "lost"}), r.choose(open, "approve"),
			r.get("/v1/runs/" + running), r.get("/readyz"),
		} {
			equal(t, got.Code, http.StatusServiceUnavailable)
		}
		equal(t, r.get("/healthz").Code, http.StatusOK)
	}
	a.WaitLog("channel is down", 1)
	equal(t, c.Chats[0].(*faketelegram.Server).Pending(), 1)

	c.redis.Restart()
	b.waitReady()
	equal(t, b.ended(running).Output, "ops got: v1 is out")
	b.approve(open.Run)
	equal(t, b.ended(open.Run).Output, "ops got: v2 is out")
	ben.Sees("writer says: meanwhile")
	equal(t, len(b.runs()), 3)
	equal(t, c.ran(), "v1 v2")
}

func TestARedisThatMayForgetIsRefused(t *testing.T) {
	c := start(t, rig.Obedient)
	c.Configure("")
	for setting, fix := range map[string]string{
		"maxmemory-policy allkeys-lru": "maxmemory-policy noeviction", "appendonly no": "appendonly yes", "appendfsync no": "appendfsync always",
	} {
		c.use(redistest.Start(t, setting).URL)
		holds(t, c.Exec(2, "serve"), fix)
	}
}

func TestAFullRedisTakesNoNewWork(t *testing.T) {
	c := start(t, rig.Obedient)
	a, b := c.two(deploy)
	id := a.ask(callDeploy("v1"))
	a.waiting(id)
	c.Must(c.admin().ConfigSet(c.Ctx, "maxmemory", "1").Err())
	c.Until("it to notice", func() bool { return strings.Contains(b.get("/readyz").Body, "maxmemory") })
	holds(t, b.post("/v1/runs", object{"message": "hello"}), "503", "maxmemory")
	c.Must(c.admin().ConfigSet(c.Ctx, "maxmemory", "0").Err())
	b.waitReady()
	b.approve(id)
	equal(t, a.ended(id).Output, "ops got: v1 is out")
}

func TestAPasswordAndTLS(t *testing.T) {
	c := start(t, rig.Obedient)
	server, cert := redistest.StartTLS(t, "requirepass hunter/2222")
	c.Configure(deploy)

	c.use("rediss://:hunter%2F2222@" + server.Addr)
	said := c.Exec(2, "serve")
	holds(t, said, "certificate")
	c.Env = append(c.Env, "SSL_CERT_FILE="+cert)
	a, b := c.serve("a"), c.serve("b")
	id := a.ask(callDeploy("v1"))
	b.approve(id)
	equal(t, a.ended(id).Output, "ops got: v1 is out")

	c.use("rediss://:hunter3333@" + server.Addr)
	said += c.Exec(2, "serve")
	holds(t, said, "WRONGPASS")
	equal(t, strings.Contains(said+a.Log(), "hunter"), false)
}

func TestASentinelFailoverKeepsDecisions(t *testing.T) {
	slow(t)
	c := start(t, rig.Obedient)
	for range 2 { // One takes over, and the other then confirms its writes.
		redistest.StartReplica(t, c.redis)
	}
	admin := c.admin()
	c.Until("Redis's replicas", func() bool { return strings.Count(admin.Info(c.Ctx, "replication").Val(), "state=online") == 2 })
	sentinel := redistest.StartSentinel(t, c.redis)
	watcher := goredis.NewSentinelClient(&goredis.Options{Addr: sentinel.Addr})
	defer watcher.Close()
	c.Until("the Sentinel to find them", func() bool {
		return len(slices.DeleteFunc(watcher.Replicas(c.Ctx, "tutti").Val(), func(r map[string]string) bool { return r["master-link-status"] != "ok" })) == 2
	})
	c.use(sentinel.URL)
	a, b := c.two(deploy)
	c.Write("hold-v1", "")
	open := b.waiting(b.ask(callDeploy("v2")))
	running := a.ask(callDeploy("v1"))
	a.approve(running)
	c.Until("the deploy to start", func() bool { return c.ran() == "v1" })

	c.redis.Kill()
	c.release("v1")
	a.waitReady()
	b.waitReady()
	equal(t, b.ended(running).Output, "ops got: v1 is out")
	c.Until("the answer to be taken", func() bool { return a.choose(open, "approve").Code != http.StatusServiceUnavailable })
	equal(t, b.ended(open.Run).Output, "ops got: v2 is out")
	equal(t, c.ran(), "v1 v2")
}

func TestMemoryLevelsOff(t *testing.T) {
	slow(t)
	const rounds, runs = 3, 100
	c := start(t, rig.Obedient)
	all := c.three(deploy + "limits: {retention: 2s}")
	admin := c.admin()
	var kept []int64
	for round := range rounds {
		together(all, runs, func(r replica, i int) {
			name := fmt.Sprint("v", round, "-", i)
			for e := range r.events(r.begin(object{"agent": "ops", "message": callDeploy(name), "conversation": name}), 0) {
				if e.Type == view.WaitOpened {
					all[round].choose(*e.Wait, "approve")
				}
			}
		})
		c.Until("every run to be removed", func() bool { return admin.ZCard(c.Ctx, "tutti:records").Val() == 0 })
		var size int64
		for _, key := range admin.Keys(c.Ctx, "*").Val() {
			if !strings.HasPrefix(key, "tutti:stream:audit") {
				size += admin.MemoryUsage(c.Ctx, key, 0).Val()
			}
		}
		kept = append(kept, size)
	}
	equal(t, len(strings.Fields(c.ran())), rounds*runs)
	t.Logf("bytes kept after each round, the audit trail aside: %v", kept)
	// One key for each run would take more than this, and emptied tables vary by less.
	if grown := kept[rounds-1] - kept[0]; grown > 50*runs*(rounds-1) {
		t.Errorf("it grew by %d bytes: %v", grown, admin.Keys(c.Ctx, "*").Val())
	}
}
