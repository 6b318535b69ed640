//go:build unix

package replicas

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/rig"
)

const (
	chaosRuns, chaosAtOnce = 2000, 200
	// chaosPace spreads the runs over the whole list of faults.
	chaosPace = 25 * time.Millisecond
	// One run in denyEvery is denied, and one in chatEvery comes with a message in chat.
	denyEvery, chatEvery = 20, 40
	// pastLease is a fault long enough for a replica's work to move.
	pastLease = 8 * time.Second
)

// Commands and model calls take a moment, so that every fault finds some in flight.
const chaosTeam = `
tools:
  deploy: {run: [sh, -c, 'echo "$1" >> ran; exec sleep 0.1', --, "{version}"], params: {version: string}, approval: {from: [oncall]}}
cron: {tick: {schedule: "@every 2s", steps: [{agent: writer, task: Report.}]}}` + hook

// chaos is three replicas, each reaching Redis through a proxy of its own.
type chaos struct {
	*cluster
	replicas [3]atomic.Pointer[replica]
	proxies  [3]*toxiproxy.Proxy
	// doubted holds the versions whose outcome a person was asked about.
	doubted  sync.Map
	finished atomic.Int64
}

func (c *chaos) replace(i int, host string) {
	c.replicas[i].Store(new(c.serve(host, "STORE=redis://"+c.proxies[i].Listen)))
}

// faults names what can go wrong with a replica. Each returns once it is mended.
func (c *chaos) faults() map[string]func(i int) {
	pause := func(i int, d time.Duration) {
		c.replicas[i].Load().Signal(syscall.SIGSTOP)
		outlast(c.Ctx, d)
		c.replicas[i].Load().Signal(syscall.SIGCONT)
	}
	return map[string]func(int){
		"kill and restart": func(i int) {
			c.replicas[i].Load().Kill()
			c.replace(i, fmt.Sprint(i))
		},
		"lose the host": func(i int) {
			c.replicas[i].Load().Kill()
			c.replace(i, fmt.Sprint("new-", i))
		},
		"pause briefly":     func(i int) { pause(i, 2*time.Second) },
		"pause for a lease": func(i int) { pause(i, pastLease) },
		"cut off": func(i int) {
			c.proxies[i].Stop()
			outlast(c.Ctx, pastLease)
			c.Must(c.proxies[i].Start())
		},
		"drop Redis's replies": func(i int) {
			_, err := c.proxies[i].Toxics.AddToxicJson(strings.NewReader(`{"name": "deaf", "type": "timeout", "stream": "downstream"}`))
			c.Must(err)
			outlast(c.Ctx, pastLease)
			c.Must(c.proxies[i].Toxics.RemoveToxic(c.Ctx, "deaf"))
		},
		"kill Redis": func(int) {
			c.redis.Kill()
			outlast(c.Ctx, 2*time.Second)
			c.redis.Restart()
		},
	}
}

// caller is a sender and an approver who tries another replica when one fails.
type caller struct {
	*chaos
	random *rand.Rand
}

func (c caller) try(method, path string, body any, headers ...string) answer {
	for {
		ctx, cancel := context.WithTimeout(c.Ctx, 2*time.Second)
		got := send(ctx, method, c.replicas[c.random.IntN(3)].Load().URL+path, body, headers...)
		if cancel(); got.Code != 0 && got.Code != http.StatusServiceUnavailable || c.Ctx.Err() != nil {
			return got
		}
		outlast(c.Ctx, 100*time.Millisecond)
	}
}

// see starts one run and answers it until it ends.
func (c caller) see(version, choice string) error {
	got := c.try(http.MethodPost, "/in", object{"text": callDeploy(version)}, "Idempotency-Key", version)
	var id string
	for answered := map[string]bool{}; ; got = c.try(http.MethodGet, "/v1/runs/"+id, nil) {
		var run view.Run
		if json.Unmarshal([]byte(got.Body), &run) != nil || !got.ok() {
			return fmt.Errorf("%s, the run %q: %v", version, id, got)
		}
		if id = run.ID; run.Status == view.Completed {
			return nil
		} else if run.Status != "" && run.Status.Over() {
			return fmt.Errorf("%s: %s", version, got.Body)
		}
		for _, w := range run.Waits {
			if answered[w.Kind] {
				return fmt.Errorf("%s asks again after an answer: %s", version, w.Card)
			}
			if w.Kind == "outcome" {
				c.doubted.Store(version, true)
				choice = "done"
			}
			c.try(http.MethodPost, "/v1/approvals/"+w.ID, object{"choice": choice})
			answered[w.Kind] = true
		}
		outlast(c.Ctx, 300*time.Millisecond)
	}
}

func (c *chaos) load(chat rig.Room) error {
	var callers errgroup.Group
	callers.SetLimit(chaosAtOnce)
	pace := time.Tick(chaosPace)
	for i := 0; i < chaosRuns && c.Ctx.Err() == nil; i++ {
		if <-pace; i%chatEvery == 0 {
			chat.Say("ben", fmt.Sprintf("@writer note %d.", i))
		}
		choice := "approve"
		if i%denyEvery == 0 {
			choice = "deny"
		}
		callers.Go(func() error {
			defer c.finished.Add(1)
			return caller{c, rand.New(rand.NewPCG(1, uint64(i)))}.see(fmt.Sprint("v", i), choice)
		})
	}
	return callers.Wait()
}

func TestChaos(t *testing.T) {
	slow(t)
	c := &chaos{cluster: newCluster(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		outlast(ctx, 50*time.Millisecond)
		return rig.Obedient(ctx, req)
	}, "telegram")}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	c.Ctx = ctx
	c.Configure(chaosTeam + "people:\n  ana: {roles: [oncall, admin], token: token-of-ana}\n  " + c.Person("ben", "member"))
	for i := range c.proxies {
		api := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
		c.proxies[i] = toxiproxy.NewProxy(api, "redis", "127.0.0.1:0", c.redis.Addr)
		c.Must(c.proxies[i].Start())
		t.Cleanup(c.proxies[i].Stop)
		c.replace(i, fmt.Sprint(i))
	}

	var load errgroup.Group
	defer func() { cancel(); _ = load.Wait() }()
	began, chat := time.Now(), c.Direct(0, "ben")
	load.Go(func() error { return c.load(chat) })
	script := []string{
		"pause for a lease", "kill and restart", "cut off", "kill Redis", "lose the host",
		"drop Redis's replies", "pause briefly", "kill and restart", "kill Redis",
	}
	for i, name := range script {
		// Faults keep step with the work, however fast the machine is.
		c.Until("more runs to end", func() bool { return c.finished.Load() >= int64((i+1)*chaosRuns/(len(script)+3)) })
		t.Logf("%4.1fs, %4d runs ended: %s (replica %d)", time.Since(began).Seconds(), c.finished.Load(), name, i%3)
		c.faults()[name](i % 3)
	}
	c.Must(load.Wait())
	t.Logf("%4.1fs: all have ended", time.Since(began).Seconds())
	c.checkCommands()
	for i := 0; i < chaosRuns; i += chatEvery {
		chat.Sees(fmt.Sprintf("writer says: note %d.", i))
	}
	t.Logf("%4.1fs: the chat has been answered", time.Since(began).Seconds())
	c.checkRuns()
}

func (c *chaos) checkCommands() {
	starts, doubts := map[string]int{}, 0
	for version := range strings.FieldsSeq(c.ran()) {
		starts[version]++
	}
	for i := range chaosRuns {
		version, least, most := fmt.Sprint("v", i), 1, 1
		if _, doubted := c.doubted.Load(version); i%denyEvery == 0 {
			least, most = 0, 0
		} else if doubted {
			least, doubts = 0, doubts+1
		}
		if starts[version] < least || starts[version] > most {
			c.T.Errorf("%s ran %d times", version, starts[version])
		}
	}
	c.T.Logf("%d commands ran; a person was asked about %d", len(starts), doubts)
}

func (c *chaos) checkRuns() {
	last, calm := *c.replicas[0].Load(), time.Now()
	c.Until("cron to carry on", func() bool {
		var page view.Page
		_ = json.Unmarshal([]byte(last.get("/v1/runs?limit=1").Body), &page)
		return len(page.Runs) == 1 && page.Runs[0].Created.After(calm) && page.Runs[0].Status == view.Completed
	})
	runs, by := last.runs(), map[string]int{}
	for _, run := range runs {
		if by[run.Via]++; run.Status != view.Completed && run.Created.Before(calm) {
			c.T.Errorf("%+v", run)
		}
	}
	equal(c.T, by["webhook"], chaosRuns)
	equal(c.T, by["telegram"], chaosRuns/chatEvery)
	c.T.Logf("%d ticks fired", c.checkTicks(runs))
	for i := range c.replicas {
		c.replicas[i].Load().Stop()
	}
	holds(c.T, c.Exec(0, "audit", "verify"), "The chain is whole")
}
