package gateway

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/team"
)

// mortal is a store whose process dies at its fatal write to a journal: just
// before that is applied, or just after.
type mortal struct {
	store.Store
	fatal  int32
	after  bool
	writes atomic.Int32
	died   chan struct{}
	once   sync.Once
}

func (m *mortal) die() { m.once.Do(func() { close(m.died) }) }

func (m *mortal) Commit(ctx context.Context, b *store.Batch) error {
	if isClosed(m.died) {
		return store.ErrClosed
	}
	journals := slices.ContainsFunc(b.Appends, func(a store.Append) bool { return strings.HasPrefix(a.Stream, "run/") && len(a.Entries) > 0 })
	if !journals || m.writes.Add(1) != m.fatal {
		return m.Store.Commit(ctx, b)
	}
	if m.after {
		_ = m.Store.Commit(ctx, b)
	}
	m.die()
	return store.ErrClosed
}

const crashRules = `rules:
  - {caller: classifier, json: {strategy: parallel, steps: [{id: a, agent: ops, task: Ship.}, {id: b, agent: writer, task: Tell.}]}}
  - {caller: ops, calls: [{tool: deploy, args: {version: "1.2"}}]}
  - {caller: ops, result: "", text: "{result}"}
  - {text: All done.}
`

// world is a team's folder, with a gateway that comes and goes.
type world struct {
	*testing.T
	ctx    context.Context
	dir    string
	policy string
	*Gateway
	mortal *mortal
	// deploy is what the tool does.
	deploy func(args map[string]any)
}

func newWorld(t *testing.T, policy string) *world {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	w := &world{T: t, ctx: ctx, dir: t.TempDir(), policy: policy}
	w.must(os.WriteFile(filepath.Join(w.dir, "rules.yaml"), []byte(crashRules), 0o600))
	t.Cleanup(func() {
		w.crash()
		cancel()
	})
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) team() *team.Team {
	deploy := func(_ context.Context, _ string, args map[string]any) (string, error) {
		w.deploy(args)
		return "Deployed.", nil
	}
	t, err := team.Parse([]byte(`
listen: 127.0.0.1:0
models: {default: {provider: script, script: rules.yaml}}
people: {ana: {token: token-a}, ben: {token: token-b}, cat: {token: token-c}, dan: {token: token-d}, eve: {token: token-e}}
principal: {id: lead, soul: Lead.}
specialists: [{id: ops, soul: Operate., tools: [deploy]}, {id: writer, soul: Write.}]
tools: {deploy: {params: {version: string}, approval: `+w.policy+`}}`), team.Source{Dir: w.dir, Functions: map[string]team.Func{"deploy": deploy}})
	w.must(err)
	return t
}

func (w *world) start(fatal int, after bool) {
	m := &mortal{fatal: int32(fatal), after: after, died: make(chan struct{})}
	g, err := Open(w.team(), Options{Server: true, adapt: func(s store.Store) store.Store { m.Store = s; return m }})
	w.must(err)
	w.Gateway, w.mortal = g, m
}

func (w *world) crash() {
	w.mortal.die()
	gone, cancel := context.WithCancel(w.ctx)
	cancel()
	_ = w.Close(gone)
}

func (w *world) as(name string) *Client {
	c, err := w.As(name)
	w.must(err)
	return c
}

// settle submits the request, and answers whatever it asks, until the run ends or
// the gateway dies.
func (w *world) settle(outcome string) (end view.Run) {
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	go func(died <-chan struct{}) {
		select {
		case <-died:
			cancel()
		case <-ctx.Done():
		}
	}(w.mortal.died)
	id, err := w.as("ana").Start(ctx, Request{Message: "ship and tell", Conversation: "c", Key: "k"})
	if err != nil {
		return end
	}
	for e, err := range w.Operator().Events(ctx, id, 0) {
		switch {
		case err != nil:
		case e.Type == view.RunFinished:
			return *e.Run
		case e.Type == view.WaitOpened:
			_, _ = w.as("ben").Answer(ctx, e.Wait.ID, map[string]string{"approval": "approve", "outcome": outcome}[e.Wait.Kind], "")
		}
	}
	w.must(w.ctx.Err())
	return end
}

func TestACrashAtEveryJournalWrite(t *testing.T) {
	t.Parallel()
	for _, after := range []bool{false, true} {
		// Parallel steps sometimes share a write, so a sweep can miss the one that matters.
		cutOff := 0
		for sweeps := 0; cutOff == 0 && sweeps < 10; sweeps++ {
			cutOff = crashAtEachWrite(t, after)
		}
		if cutOff == 0 {
			t.Error("no crash cut the tool off")
		}
	}
}

// crashAtEachWrite returns how many of the crashes cut the tool off.
func crashAtEachWrite(t *testing.T, after bool) (cutOff int) {
	for fatal, survived := 1, false; !survived; fatal++ {
		t.Run(fmt.Sprintf("write %d applied %t", fatal, after), func(t *testing.T) {
			survived = true
			var starts atomic.Int32
			w := newWorld(t, "{from: ben}")
			w.deploy = func(map[string]any) { starts.Add(1) }
			w.start(fatal, after)
			w.settle("done")
			survived = !isClosed(w.mortal.died)
			w.crash()
			w.start(0, false)
			end := w.settle("done")
			marked := strings.Contains(fmt.Sprint(end.Steps), "marked it as done")
			if marked {
				cutOff++
			}
			runs, err := w.Operator().Runs(w.ctx, view.Filter{})
			if err != nil || len(runs) != 1 || end.Status != view.Completed || starts.Load() > 1 || starts.Load() == 0 && !marked {
				t.Errorf("%d runs (%v), ending %s; the tool started %d times", len(runs), err, end.Status, starts.Load())
			}
		})
	}
	return cutOff
}

// history is what the people did to one run, as they know it themselves.
type history struct {
	mu sync.Mutex
	// yeses are by wait: those who pressed Approve while they had the right to.
	yeses   map[string]map[string]bool
	shown   map[string]string
	stopped bool // a Deny or a cancel was accepted before any start
	starts  int
}

func TestAnActionRunsAtMostOnceAndOnlyWithItsQuorum(t *testing.T) {
	t.Parallel()
	ran := 0
	for seed := range uint64(80) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { ran += interleave(t, rand.New(rand.NewPCG(seed, 1))) })
	}
	if ran == 0 || ran == 80 {
		t.Errorf("the action ran in %d histories, so they prove little", ran)
	}
}

func interleave(t *testing.T, r *rand.Rand) int {
	approvers, timeout := []string{"ana", "ben", "cat", "dan"}, []string{"1h", "1h", "15ms"}[r.IntN(3)]
	policy := func() string {
		return fmt.Sprintf("{from: [%s], quorum: 2, four_eyes: true, timeout: %s}", strings.Join(approvers, ", "), timeout)
	}
	w, h := newWorld(t, policy()), &history{yeses: map[string]map[string]bool{}, shown: map[string]string{}}
	w.deploy = func(args map[string]any) {
		h.mu.Lock()
		defer h.mu.Unlock()
		justified := false
		for id, names := range h.yeses {
			justified = justified || len(names) >= 2 && h.shown[id] == fmt.Sprint(args)
		}
		if h.starts++; h.starts > 1 || !justified || h.stopped {
			t.Errorf("start %d with %v, after the yeses %v; stopped: %t", h.starts, args, h.yeses, h.stopped)
		}
	}
	w.start(0, false)
	id, err := w.as("ana").Start(w.ctx, Request{Message: "ship and tell"})
	w.must(err)
	for range 12 {
		wait, over := w.nextWait(id)
		if over {
			break
		}
		name := func() string { return []string{"ana", "ben", "cat", "dan", "eve"}[r.IntN(5)] }
		switch move := r.IntN(20); {
		case wait.Kind == "outcome":
			for _, name := range approvers {
				_, _ = w.as(name).Answer(w.ctx, wait.ID, "done", "")
			}
		case move < 12:
			h.approve(w, wait, approvers, name(), name(), name())
		case move == 12:
			if _, err := w.as(name()).Answer(w.ctx, wait.ID, "deny", ""); err == nil {
				h.stop()
			}
		case move == 13:
			if w.Operator().Cancel(w.ctx, id) == nil {
				h.stop()
			}
		case move < 17:
			approvers = slices.Delete([]string{"ana", "ben", "cat", "dan"}, move-13, move-12)
			w.policy = policy()
			w.must(w.Reload(w.ctx, w.team()))
		default:
			w.crash()
			w.start(1+r.IntN(4), r.IntN(2) == 0)
		}
	}
	w.crash()
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.starts
}

// nextWait returns the run's open wait, and starts the gateway again if it dies.
func (w *world) nextWait(id string) (_ view.Wait, over bool) {
	for tick := time.Tick(time.Millisecond); ; <-tick {
		if isClosed(w.mortal.died) {
			w.crash()
			w.start(0, false)
		}
		r, err := w.Operator().Run(w.ctx, id)
		if w.must(err); len(r.Waits) > 0 {
			return r.Waits[0], false
		} else if r.Status.Over() {
			return view.Wait{}, true
		}
	}
}

// approve has each of the people press twice, all at the same moment.
func (h *history) approve(w *world, wait view.Wait, approvers []string, names ...string) {
	h.mu.Lock()
	if h.yeses[wait.ID] == nil {
		h.yeses[wait.ID], h.shown[wait.ID] = map[string]bool{}, fmt.Sprint(wait.Calls[0].Args)
	}
	for name := range h.yeses[wait.ID] {
		if !slices.Contains(approvers, name) {
			defer func() { h.mu.Lock(); h.yeses[wait.ID][name] = true; h.mu.Unlock() }() // They may come back.
			delete(h.yeses[wait.ID], name)
		}
	}
	for _, name := range names {
		if name != "ana" && slices.Contains(approvers, name) && time.Now().Before(wait.Expires) {
			h.yeses[wait.ID][name] = true
		}
	}
	h.mu.Unlock()
	var presses sync.WaitGroup
	for _, name := range slices.Concat(names, names) {
		c := w.as(name)
		presses.Go(func() { _, _ = c.Answer(w.ctx, wait.ID, "approve", "") })
	}
	presses.Wait()
}

func (h *history) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stopped = true
}
