package telemetry

import (
	"bytes"
	"fmt"
	"maps"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
)

// buckets are in seconds. A run that waits for a person takes minutes or hours.
var buckets = [...]float64{0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800, 7200}

// Metrics counts the runs that this process has ended. It is ready to use as it is.
type Metrics struct {
	mu sync.Mutex
	// These are keyed by two labels, whose values are Tutti's own words.
	runs, steps, waits map[[2]string]int
	cost               run.Cost
	within             [len(buckets)]int
	count              int
	seconds            float64
}

// Ended counts a run.
func (m *Metrics) Ended(st *run.State) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.runs == nil {
		m.runs, m.steps, m.waits = map[[2]string]int{}, map[[2]string]int{}, map[[2]string]int{}
	}
	m.runs[[2]string{st.Request.By.Via, string(st.Status())}]++
	for _, n := range st.Steps {
		if n.Result != nil && !n.Reused {
			m.steps[[2]string{string(n.Step.Kind), string(n.Result.Status)}]++
		}
	}
	for _, n := range st.Waits {
		if n.Decision != nil {
			m.waits[[2]string{string(n.Wait.Kind), string(n.Decision.Choice)}]++
		}
	}
	c, took := st.Root.Cost, st.Root.Ended.Sub(st.Root.Began).Seconds()
	m.cost.USD += c.USD
	m.cost.Input += c.Input
	m.cost.Output += c.Output
	m.cost.Calls += c.Calls
	m.count++
	m.seconds += took
	for i, bound := range buckets {
		if took <= bound {
			m.within[i]++
		}
	}
}

type exposition struct{ bytes.Buffer }

func (e *exposition) family(name, kind, help string) {
	fmt.Fprintf(e, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

func (e *exposition) single(name, kind, help string, value any) {
	e.family(name, kind, help)
	fmt.Fprintln(e, name, value)
}

func (e *exposition) counts(name, help, first, second string, counts map[[2]string]int) {
	e.family(name, "counter", help)
	for _, key := range slices.SortedFunc(maps.Keys(counts), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		fmt.Fprintf(e, "%s{%s=%q,%s=%q} %d\n", name, first, key[0], second, key[1], counts[key])
	}
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Text returns the metrics in Prometheus's text format, version 0.0.4.
func (m *Metrics) Text(h view.Health) []byte {
	var e exposition
	e.single("tutti_ready", "gauge", "Whether work is taken.", bit(h.Ready))
	e.single("tutti_runs_working", "gauge", "Runs at work.", h.Working)
	e.single("tutti_runs_backlog", "gauge", "Runs that wait for a free place.", h.Backlog)
	e.single("tutti_chats_retrying", "gauge", "Chats whose messages are being tried again.", len(h.Retrying))
	e.single("tutti_messages_undelivered", "gauge", "Messages that were given up, counted up to 20.", len(h.Undelivered))
	e.family("tutti_channel_up", "gauge", "Whether a channel is connected, or on standby while another replica listens.")
	for _, name := range slices.Sorted(maps.Keys(h.Channels)) {
		fmt.Fprintf(&e, "tutti_channel_up{channel=%q} %d\n", name, bit(h.Channels[name] == "up" || h.Channels[name] == "standby"))
	}
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	e.single("go_goroutines", "gauge", "Goroutines that exist.", runtime.NumGoroutine())
	e.single("go_memstats_heap_alloc_bytes", "gauge", "Bytes of heap in use.", heap[0].Value.Uint64())

	m.mu.Lock()
	defer m.mu.Unlock()
	e.counts("tutti_runs_total", "Runs that have ended.", "via", "status", m.runs)
	e.counts("tutti_steps_total", "Steps and tool calls of those runs.", "kind", "status", m.steps)
	e.counts("tutti_waits_total", "Approvals and questions of those runs.", "kind", "decision", m.waits)
	e.single("tutti_model_calls_total", "counter", "Model calls of those runs.", m.cost.Calls)
	e.single("tutti_input_tokens_total", "counter", "Tokens that models read.", m.cost.Input)
	e.single("tutti_output_tokens_total", "counter", "Tokens that models wrote.", m.cost.Output)
	e.single("tutti_cost_usd_total", "counter", "Dollars spent on models whose price is known.", m.cost.USD)
	const duration = "tutti_run_duration_seconds"
	e.family(duration, "histogram", "Time from a request to its end, with any waits for people.")
	for i, bound := range buckets {
		fmt.Fprintf(&e, "%s_bucket{le=\"%g\"} %d\n", duration, bound, m.within[i])
	}
	fmt.Fprintf(&e, "%s_bucket{le=\"+Inf\"} %d\n%[1]s_count %[2]d\n%[1]s_sum %[3]g\n", duration, m.count, m.seconds)
	return e.Bytes()
}
