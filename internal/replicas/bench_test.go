package replicas

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/rig"
)

// usage reads Redis's own counters.
func (c *cluster) usage() map[string]float64 {
	figures := map[string]float64{}
	for line := range strings.Lines(c.admin().Info(c.Ctx, "all").Val()) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		value, _, _ = strings.Cut(strings.TrimPrefix(value, "calls="), ",")
		figures[name], _ = strconv.ParseFloat(value, 64)
	}
	return figures
}

// BenchmarkRedisPerRun measures what one run costs a Redis that two replicas share.
// Redis works on one core, so its time for a run bounds the runs that it can carry.
func BenchmarkRedisPerRun(b *testing.B) {
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer target.Close()
	// A message is classified and answered by an agent.
	b.Run("message", func(b *testing.B) {
		measure(b, "", func(room rig.Room, name string, i int) {
			room.Say(name, fmt.Sprintf("question %d.", i)).Sees(fmt.Sprintf("says: question %d.", i))
		})
	})
	// An agent asks to call a tool, a person approves the card, and the agent reports.
	b.Run("approval", func(b *testing.B) {
		tool := fmt.Sprintf("tools: {deploy: {http: {method: POST, url: %q}, params: {version: string}, approval: {from: requester}}}", target.URL)
		measure(b, tool, func(room rig.Room, name string, i int) {
			version := fmt.Sprintf("v%d.", i)
			room.Press(name, room.Say(name, "@ops "+callDeploy(version)).Card(version), "Approve")
			room.Sees("done with " + callDeploy(version))
		})
	})
}

func measure(b *testing.B, config string, run func(room rig.Room, name string, i int)) {
	const chats, each = 64, 30
	c := newCluster(b, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		if len(req.Results()) > 0 {
			return fakemodel.Text("done with " + rig.Task(req))
		}
		return rig.Obedient(ctx, req)
	}, "telegram")
	config += "\npeople:"
	for chat := range chats {
		config += "\n  " + c.Person(fmt.Sprint("p", chat), "member")
	}
	c.Must(c.admin().ConfigSet(c.Ctx, "auto-aof-rewrite-percentage", "0").Err()) // so that its growth can be read
	c.listenerAndStandby(config)
	before := c.usage()
	b.ResetTimer()
	var people sync.WaitGroup
	for chat := range chats {
		people.Go(func() {
			name := fmt.Sprint("p", chat)
			for i := range each {
				run(c.Direct(0, name), name, i)
			}
		})
	}
	people.Wait()
	b.StopTimer()
	after := c.usage()
	perRun := func(names ...string) (sum float64) {
		for _, name := range names {
			sum += (after[name] - before[name]) / (chats * each)
		}
		return sum
	}
	var audit int64
	for _, key := range []string{"tutti:stream:audit", "tutti:stream:audit/links"} {
		audit += c.admin().MemoryUsage(c.Ctx, key, 0).Val()
	}
	cpu := perRun("used_cpu_user_main_thread", "used_cpu_sys_main_thread")
	for unit, figure := range map[string]float64{
		"ns/op":            0,
		"runs/s":           chats * each / b.Elapsed().Seconds(),
		"requests/run":     perRun("total_reads_processed"),
		"commands/run":     perRun("total_commands_processed"), // those within scripts too
		"net-KB/run":       perRun("total_net_input_bytes", "total_net_output_bytes") / 1000,
		"aof-KB/run":       perRun("aof_current_size") / 1000,
		"memory-KB/run":    (perRun("used_memory") - perRun("mem_clients_normal", "mem_aof_buffer")) / 1000,
		"audit-KB/run":     float64(audit) / (chats * each) / 1000,
		"redis-cpu-ms/run": cpu * 1000,
		"runs/redis-cpu-s": 1 / cpu,
	} {
		b.ReportMetric(figure, unit)
	}
}
