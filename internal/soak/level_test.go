//go:build linux

package soak

import (
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tutti/tutti/internal/rig"
	"github.com/tutti/tutti/internal/service"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/store/sqlite"
	"github.com/tutti/tutti/scheduler"
	"github.com/tutti/tutti/team"
)

func (s *soak) metric(name string) float64 {
	text := s.Send(http.MethodGet, s.url+"/metrics", "", rig.As("ana")...).Body
	value, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^` + name + ` (\S+)`).FindStringSubmatch(text)[1], 64)
	s.Must(err)
	return value
}

// remains applies retention as it will stand in two years, and counts what is left by its kind.
func (s *soak) remains() map[string]int {
	t, err := team.Load(filepath.Join(s.Dir, "tutti.yaml"))
	s.Must(err)
	db, err := sqlite.Open(t.Store, sqlite.Options{})
	s.Must(err)
	defer db.Close()
	sweeper := service.New(service.Options{Store: db, Local: true, Crew: func() *scheduler.Crew { return &scheduler.Crew{Team: t} }})
	defer sweeper.Drain(s.Ctx)
	s.Must(sweeper.Sweep(s.Ctx, time.Now().AddDate(2, 0, 0)))
	counts := map[string]int{}
	s.Must(db.Snapshot(s.Ctx, func(p store.Piece) error {
		if kind, _, _ := strings.Cut(p.Name, "/"); kind != "audit" {
			counts[string(p.Kind)+" "+kind]++
		}
		return nil
	}))
	return counts
}

func TestMemoryGoroutinesAndTheStoreLevelOff(t *testing.T) {
	s := newSoak(t)
	s.server = s.Restart()
	var heaps, goroutines []float64
	var stores []map[string]int
	for range 4 {
		s.traffic(40)
		s.Until("the last messages", func() bool { return s.metric("tutti_runs_working") == 0 })
		heaps, goroutines = append(heaps, s.metric("go_memstats_heap_alloc_bytes")/(1<<20)), append(goroutines, s.metric("go_goroutines"))
		stores = append(stores, s.remains())
	}
	t.Logf("after each quarter of %d requests: %.0f MB of heap, %.0f goroutines, and %v", s.sent, heaps, goroutines, stores)
	// Idle connections come and go, and the heap holds garbage between collections.
	if heaps[3] > 64 || goroutines[3] > goroutines[0]+60 {
		t.Error("memory or goroutines keep growing")
	}
	for kind, count := range stores[3] {
		if count > stores[1][kind]+3*chatsEach {
			t.Errorf("the store keeps more and more of %s", kind)
		}
	}
}
