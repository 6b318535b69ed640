package webtest

import (
	"bytes"
	"fmt"
	"net"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/audit"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/store/sqlite"
)

// fill stores copies of a run, each with its journal and an audit record.
func (s *site) fill(id string, copies int) {
	db := must(sqlite.Open(filepath.Join(s.dir, ".tutti"), sqlite.Options{}))
	defer db.Close()
	journal, _, err := db.Read(s.Context(), run.Stream(id), 0, 0)
	check(err)
	summary := must(db.Get(s.Context(), "summary/"+id)).Value
	for batch := range copies / 1000 {
		tx := store.Begin(s.Context(), db)
		for i := range 1000 {
			twin := run.NewID(time.Now().Add(-time.Duration(copies-batch*1000-i) * time.Second))
			tx.Set("summary/"+twin, bytes.ReplaceAll(summary, []byte(id), []byte(twin)))
			tx.Appends = append(tx.Appends, store.Append{Stream: run.Stream(twin), Entries: journal})
			audit.Add(tx, view.Record{Action: "decided", Actor: "ben", Requester: "cleo", Run: twin, Outcome: "approve", Calls: []view.Call{{Tool: "deploy"}}})
		}
		check(tx.Commit())
	}
}

// BenchmarkPages has 100,000 ended runs and 100 that wait. ana is an admin, ben
// may approve all of them, and dev sees none, which is the longest search.
func BenchmarkPages(b *testing.B) {
	s := serve(b)
	id := s.start("cleo", release)
	s.expect(200, "ben", "POST /v1/approvals/"+s.waiting(id).ID, `{"choice": "approve"}`)
	s.fill(s.ended(id).ID, 100_000)
	for range 100 {
		s.waiting(s.start("cleo", release))
	}
	lists := []string{"v1/runs", "v1/runs?status=failed", "v1/runs?search=absent", "v1/approvals", "v1/costs?days=400", "console/runs?search=absent"}
	for _, path := range pages {
		lists = append(lists, "console/"+path)
	}
	for person, paths := range map[string][]string{
		"ana": append(slices.Clip(lists), "v1/runs?limit=500", "v1/audit?tool=absent", "console/runs/"+id, "console/webhooks", "console/audit", "console/audit?person=absent"),
		"ben": lists, "dev": lists,
	} {
		cookie := s.signIn(person).cookie
		for _, path := range paths {
			b.Run(person+"/"+path, func(b *testing.B) {
				var worst time.Duration
				for b.Loop() {
					began := time.Now()
					s.expect(200, person, "GET /"+path, "", "Cookie", cookie)
					worst = max(worst, time.Since(began))
				}
				b.ReportMetric(worst.Seconds()*1000, "worst-ms")
			})
		}
	}
}

// BenchmarkOpenStreams reports the heap and stacks that 1,000 event streams add,
// each on a run of its own.
func BenchmarkOpenStreams(b *testing.B) {
	s := serve(b)
	ids := make([]string, 1000)
	for i := range ids {
		ids[i] = s.waiting(s.start("cleo", release)).Run
	}
	inUse := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapInuse+m.StackInuse) / 1e6
	}
	before, most := inUse(), 0.0
	for b.Loop() {
		var streams []net.Conn
		for _, id := range ids {
			c := must(net.Dial("tcp", s.Addr().String()))
			fmt.Fprintf(c, "GET /v1/runs/%s/events HTTP/1.1\r\nHost: tutti\r\nAuthorization: Bearer %s\r\n\r\n", id, token("cleo"))
			for seen, buffer := "", make([]byte, 4096); !strings.Contains(seen, "event: "+view.RunStalled); {
				seen += string(buffer[:must(c.Read(buffer))])
			}
			streams = append(streams, c)
		}
		most = max(most, inUse())
		for _, c := range streams {
			c.Close()
		}
	}
	b.ReportMetric(most-before, "added-MB")
	b.ReportMetric(most, "total-MB")
}
