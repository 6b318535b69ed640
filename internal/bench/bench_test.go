//go:build linux

// Package bench measures the built binary through its real interfaces, beside a
// peer if that is installed. docs/benchmarks.md gives the method and the command.
package bench

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/rig"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == asFloor {
		serveFloor(os.Args[2], os.Args[3])
	}
	rig.Main(m)
}

func newRig(b *testing.B, handler fakemodel.Handler, platforms ...string) *rig.Rig {
	b.ReportMetric(0, "ns/op") // Each benchmark sets its own size, and reports what it is about.
	r := rig.NewPatient(b, 5*time.Minute, handler, platforms...)
	if dir := os.Getenv("TUTTI_BENCH_PROFILES"); dir != "" {
		r.Env = append(r.Env, "TUTTI_CPU_PROFILE="+dir+"/"+strings.ReplaceAll(b.Name(), "/", "-")+".prof")
	}
	return r
}

// cpu is the time that a process has spent running, in user and system mode.
func cpu(p *os.Process) time.Duration {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))
	user, _ := strconv.Atoi(fields[12])
	system, _ := strconv.Atoi(fields[13])
	return time.Duration(user+system) * 10 * time.Millisecond
}

// memory reads one of a process's figures, such as VmHWM, in MB.
func memory(p *os.Process, name string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid))
	kB, _ := strconv.ParseFloat(string(regexp.MustCompile(name + `:\s+(\d+)`).FindSubmatch(status)[1]), 64)
	return kB / 1024
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// load is how a number of jobs went.
type load struct {
	wall, cpu time.Duration
	times     []time.Duration // sorted
}

func (l load) perSecond() float64         { return float64(len(l.times)) / l.wall.Seconds() }
func (l load) cpuEach() float64           { return ms(l.cpu) / float64(len(l.times)) }
func (l load) quantile(q float64) float64 { return ms(l.times[int(q*float64(len(l.times)))]) }

// drive does count jobs, so many at a time, and measures them and the process.
func drive(p *os.Process, count, atOnce int, job func(worker, i int)) load {
	l, began := load{times: make([]time.Duration, count), cpu: -cpu(p)}, time.Now()
	var next atomic.Int32
	var workers sync.WaitGroup
	for worker := range atOnce {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				start := time.Now()
				job(worker, i)
				l.times[i] = time.Since(start)
			}
		})
	}
	workers.Wait()
	l.wall, l.cpu = time.Since(began), l.cpu+cpu(p)
	slices.Sort(l.times)
	return l
}
