//go:build linux

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/rig"
)

// deliver posts a push, which must be taken.
func deliver(r *rig.Rig, url string, i int) string {
	a := r.GitHub(url, "push", push(i))
	if a.Code >= 300 {
		r.T.Error(a.Body)
	}
	return a.Body
}

func push(i int) string {
	return fmt.Sprintf(`{"ref": "refs/heads/main", "after": "%040d", "padding": %q}`, i, strings.Repeat("x", 7000))
}

func route(pipeline string) string {
	return fmt.Sprintf("\npipelines: {p: {allow: ana, inputs: {v: {default: x}}, steps: %s}}\nwebhooks: [{path: /push, verify: github, secret: %s, when: body.ref == 'refs/heads/main', pipeline: p, vars: {v: body.after}}]", pipeline, rig.Secret)
}

func runOf(r *rig.Rig, s *rig.Server, i int) (run view.Run) {
	r.Must(json.Unmarshal([]byte(deliver(r, s.URL+"/push?wait=5m", i)), &run))
	if run.Status != view.Completed {
		r.T.Fatalf("%s: %s", run.Status, run.Error)
	}
	return run
}

// Each delivery is a 7 KB push. Its run goes as far as the approval of its deploy.
func BenchmarkWebhooksAndWaitingApprovals(b *testing.B) {
	started := make(chan time.Time, 1)
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { started <- time.Now() }))
	defer target.Close()
	r := newRig(b, instant(1))
	s := r.Start(fmt.Sprintf("tools: {deploy: {http: {method: POST, url: %q}, params: {v: string}, approval: {from: ana, timeout: 24h}}}", target.URL) + route(`[{tool: deploy, args: {v: "{v}"}}]`))
	restart := func() (took time.Duration, private float64) {
		s.Stop()
		began := time.Now()
		s = r.Serve()
		took = time.Since(began)
		time.Sleep(time.Second)
		return took, memory(s.Process, "RssAnon")
	}
	flood := func(first, count, atOnce int) load {
		return drive(s.Process, count, atOnce, func(_, i int) { deliver(r, s.URL+"/push", first+i) })
	}
	emptyStart, emptyMemory := restart()
	b.ReportMetric(flood(-500, 500, 1).quantile(0.5), "new-run-ms-empty")
	l := flood(0, 100_000, 16)
	b.ReportMetric(l.perSecond(), "deliveries/s")
	b.ReportMetric(l.quantile(0.99), "p99-ms")
	b.ReportMetric(l.cpuEach(), "cpu-ms/delivery")
	fullStart, fullMemory := restart()
	b.ReportMetric(ms(emptyStart), "start-ms-empty")
	b.ReportMetric(ms(fullStart), "start-ms-100k")
	b.ReportMetric(fullMemory-emptyMemory, "added-MB-100k")
	b.ReportMetric(ms(drive(s.Process, 1, 1, func(int, int) { time.Sleep(5 * time.Second) }).cpu)/5, "idle-cpu-ms/s")
	b.ReportMetric(flood(100_000, 500, 1).quantile(0.5), "new-run-ms-100k")

	var lags []time.Duration
	for _, wait := range rig.JSON[[]view.Wait](r, "approvals")[:101] {
		pressed := time.Now()
		if a := r.Send(http.MethodPost, s.URL+"/v1/approvals/"+wait.ID, `{"choice": "approve"}`, rig.As("ana")...); a.Code != http.StatusOK {
			b.Fatal(a.Body)
		}
		lags = append(lags, (<-started).Sub(pressed))
	}
	slices.Sort(lags)
	b.ReportMetric(ms(lags[len(lags)/2]), "press-to-start-ms")
	s.Stop()
}

func BenchmarkLongPipeline(b *testing.B) {
	for _, steps := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(steps), func(b *testing.B) {
			r := newRig(b, instant(1))
			s := r.Start(route("[" + strings.Repeat("{agent: writer, task: Go on.},\n  ", steps) + "]"))
			defer s.Stop()
			var took time.Duration
			for i := range 10_000 / steps {
				run := runOf(r, s, i)
				took += run.Ended.Sub(run.Created)
			}
			b.ReportMetric(ms(took)/10_000, "ms/step")
		})
	}
}

// A takes 3 s. Beside it, B takes 1 s and then C takes 2 s.
func BenchmarkNoBarrier(b *testing.B) {
	r := newRig(b, func(_ context.Context, req *fakemodel.Request) fakemodel.Reply {
		delay, _ := time.ParseDuration(rig.Task(req))
		time.Sleep(delay)
		return fakemodel.Text(end)
	})
	s := r.Start(route("[{id: a, agent: ops, task: 3s}, {id: b, agent: ops, task: 1s, depends_on: []}, {id: c, agent: ops, task: 2s}]"))
	b.ReportMetric(drive(s.Process, 1, 1, func(int, int) { runOf(r, s, 0) }).wall.Seconds(), "s")
}

// An agent makes 15 calls in a row of a tool that does next to nothing. The time is
// all that passes between one answer of the model's and its next request.
func BenchmarkToolCall(b *testing.B) {
	var gaps []time.Duration
	var answered time.Time
	r := newRig(b, func(_ context.Context, req *fakemodel.Request) fakemodel.Reply {
		if len(req.Results()) > 0 {
			gaps = append(gaps, time.Since(answered))
		}
		if answered = time.Now(); len(req.Messages) > 30 {
			return fakemodel.Text(end)
		}
		return fakemodel.CallTool("read", fmt.Sprintf(`{"path":"%d"}`, len(req.Messages)))
	})
	s := r.Start("specialists: [{id: ops, soul: You operate., tools: [read]}]" + route("[{agent: ops, task: Read.}]"))
	for i := range 100 {
		runOf(r, s, i)
	}
	slices.Sort(gaps)
	b.ReportMetric(ms(gaps[len(gaps)/2]), "ms/call")
}

func BenchmarkCommandLine(b *testing.B) {
	r := newRig(b, instant(1))
	r.Configure("")
	for name, args := range map[string][]string{"run": {"run", "hello"}, "runs": {"runs"}, "validate": {"validate"}} {
		began := time.Now()
		for range 20 {
			r.Exec(0, args...)
		}
		b.ReportMetric(ms(time.Since(began))/20, name+"-ms")
	}
}

// One step runs for each item of a list, side by side.
func BenchmarkWidePipeline(b *testing.B) {
	for _, items := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(items), func(b *testing.B) {
			r := newRig(b, instant(1))
			s := r.Start(route(fmt.Sprintf("[{agent: writer, task: 'Do {item}.', for_each: '1..%d', max_items: 10000}]", items)))
			defer s.Stop()
			l := drive(s.Process, 10_000/items, 1, func(_, i int) { runOf(r, s, i) })
			b.ReportMetric(ms(l.wall)/10_000, "ms/item")
		})
	}
}

// The work of BenchmarkTeam, asked for through the API, on each store.
func BenchmarkAPI(b *testing.B) {
	for _, store := range []string{"sqlite", "redis"} {
		b.Run(store, func(b *testing.B) {
			b.Setenv("TUTTI_TEST_STORE", store)
			r := newRig(b, instant(1))
			s := r.Start("")
			defer s.Stop()
			l := drive(s.Process, 30*chats, chats, func(_, i int) {
				if a := r.Send(http.MethodPost, s.URL+"/v1/runs?wait=1m", fmt.Sprintf(`{"message": "request %d"}`, i), rig.As("ana")...); !strings.Contains(a.Body, end) {
					b.Error(a.Body)
				}
			})
			b.ReportMetric(l.cpuEach(), "cpu-ms/run")
			b.ReportMetric(l.perSecond(), "runs/s")
		})
	}
}

// A store in memory shows what the disk's syncs cost.
func BenchmarkSteadyWebhooks(b *testing.B) {
	b.Run("disk", steadyWebhooks)
	b.Run("memory", func(b *testing.B) {
		b.Setenv("TMPDIR", "/dev/shm")
		steadyWebhooks(b)
	})
}

// Deliveries are due at a steady rate, and each is timed from when it was due.
func steadyWebhooks(b *testing.B) {
	const count, gap = 40_000, time.Second / 2000
	r := newRig(b, instant(1))
	s := r.Start("tools: {deploy: {run: [echo], params: {v: string}, approval: {from: ana, timeout: 24h}}}" + route(`[{tool: deploy, args: {v: "{v}"}}]`))
	defer s.Stop()
	began, lags := time.Now(), make([]time.Duration, count)
	l := drive(s.Process, count, 64, func(_, i int) {
		due := began.Add(time.Duration(i) * gap)
		time.Sleep(time.Until(due))
		deliver(r, s.URL+"/push", i)
		lags[i] = time.Since(due)
	})
	slices.Sort(lags)
	b.ReportMetric(l.perSecond(), "deliveries/s")
	b.ReportMetric(load{times: lags}.quantile(0.99), "p99-ms")
}
