package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/store"
)

func appendTo(stream string, at int, entries ...string) store.Batch {
	a := store.Append{Stream: stream, At: at}
	for _, entry := range entries {
		a.Entries = append(a.Entries, []byte(entry))
	}
	return store.Batch{Appends: []store.Append{a}}
}

func put(key string, version int64, value string) store.Batch {
	return store.Batch{Puts: []store.Put{{Key: key, Version: version, Value: []byte(value)}}}
}

func remove(key string, version int64) store.Batch {
	return store.Batch{Puts: []store.Put{{Key: key, Version: version}}}
}

// read returns the entries and the length, as in "a,b/2".
func (w *world) read(stream string, from, limit int) string {
	w.Helper()
	entries, length, err := w.b.Read(w.Context(), stream, from, limit)
	w.must(err)
	return fmt.Sprintf("%s/%d", bytes.Join(entries, []byte(",")), length)
}

func (w *world) get(key string) store.Record {
	w.Helper()
	record, err := w.b.Get(w.Context(), key)
	w.must(err)
	return record
}

func (w *world) counters(group string) map[string]int64 {
	w.Helper()
	values, err := w.b.Counters(w.Context(), group)
	w.must(err)
	return values
}

func streams(w *world) {
	w.equal("missing stream", w.read("s", 0, 0), "/0")
	w.conflicts(w.a, appendTo("s", 1, "x"))
	w.commit(w.a, appendTo("s", 0, "a", "b"))
	w.conflicts(w.b, appendTo("s", 0, "x"))
	w.commit(w.b, appendTo("s", 2, "c"))
	w.commit(w.a, appendTo("s", store.Any, "d"))
	w.commit(w.a, appendTo("s", 4))
	w.conflicts(w.a, appendTo("s", 3))
	w.commit(w.a, appendTo("s2", 0, "other"))
	for _, c := range []struct {
		from, limit int
		want        string
	}{
		{0, 0, "a,b,c,d/4"}, {1, 2, "b,c/4"}, {3, 9, "d/4"}, {4, 0, "/4"}, {9, 1, "/4"},
		{-1, 0, "d/4"}, {-3, 2, "b,c/4"}, {-9, 0, "a,b,c,d/4"}, {-9, 1, "a/4"}, {1, math.MaxInt, "b,c,d/4"},
	} {
		w.equal(fmt.Sprintf("from %d limit %d", c.from, c.limit), w.read("s", c.from, c.limit), c.want)
	}
	w.commit(w.a, store.Batch{DropStreams: []string{"s", "missing"}})
	w.equal("dropped stream", w.read("s", 0, 0), "/0")
	w.equal("its neighbour", w.read("s2", 0, 0), "other/1")
	w.commit(w.a, appendTo("s", 0, "again"))
}

func records(w *world) {
	w.equal("missing record", w.get("k"), store.Record{Key: "k"})
	w.conflicts(w.a, put("k", 7, "x"))
	w.commit(w.a, put("k", 0, "one"))
	first := w.get("k")
	w.equal("value", string(first.Value), "one")
	w.conflicts(w.b, put("k", 0, "x"))
	w.commit(w.b, put("k", first.Version, "two"))
	w.conflicts(w.a, put("k", first.Version, "x"))
	w.conflicts(w.a, remove("k", first.Version))
	w.conflicts(w.a, remove("k", 0))
	w.commit(w.a, put("k", store.Any, "three"))
	w.equal("value", string(w.get("k").Value), "three")
	w.commit(w.a, remove("k", w.get("k").Version))
	w.equal("deleted record", w.get("k"), store.Record{Key: "k"})
	w.commit(w.a, remove("k", 0))
	w.commit(w.a, remove("k", store.Any))
}

func versionsAreNeverReused(w *world) {
	seen := map[int64]bool{}
	for i := range 12 {
		s := []store.Store{w.a, w.b, nil}[i%3]
		if s == nil {
			s = w.open()
		}
		w.commit(s, put("k", store.Any, "same"))
		version := w.get("k").Version
		if version <= 0 || seen[version] {
			w.Fatalf("version %d after %v", version, seen)
		}
		seen[version] = true
		if i%2 == 0 {
			w.commit(s, remove("k", version))
		}
	}
}

func valuesOfEverySize(w *world) {
	for _, value := range []string{"", "\x00\xff 1:", strings.Repeat("0123456789", 1<<20)} {
		key := "k\x00\xfe" + strconv.Itoa(len(value))
		b := put(key, 0, value)
		b.Appends = appendTo(key, 0, value).Appends
		w.commit(w.a, b)
		record := w.get(key)
		if record.Version == 0 || record.Value == nil || string(record.Value) != value {
			w.Fatalf("a record of %d bytes came back changed", len(value))
		}
		if w.read(key, 0, 0) != value+"/1" {
			w.Fatalf("an entry of %d bytes came back changed", len(value))
		}
	}
}

func ranges(w *world) {
	for _, key := range []string{"b/2", "a", "b/10", "b/", "b/\xff", "b/1", "b/1\x00", "b0", "B", "\xff\xff", "b/gone"} {
		w.commit(w.a, put(key, 0, "of "+key))
	}
	w.commit(w.a, remove("b/gone", store.Any))
	for r, want := range map[store.Range]string{
		{}:                             "B a b/ b/1 b/1\x00 b/10 b/2 b/\xff b0 \xff\xff",
		{Reverse: true, Limit: 2}:      "\xff\xff b0",
		{Prefix: "b/"}:                 "b/ b/1 b/1\x00 b/10 b/2 b/\xff",
		{Prefix: "b/\xff"}:             "b/\xff",
		{Prefix: "\xff"}:               "\xff\xff",
		{Prefix: "c"}:                  "",
		{Prefix: "b/", After: "b/1"}:   "b/1\x00 b/10 b/2 b/\xff",
		{Prefix: "b/", After: "b/11"}:  "b/2 b/\xff",
		{Prefix: "b/", After: "c"}:     "",
		{Prefix: "b/1", Reverse: true}: "b/10 b/1\x00 b/1",

		{Prefix: "b/", After: "B", Limit: 2}:                  "b/ b/1",
		{Prefix: "b/", After: "b/2", Reverse: true, Limit: 1}: "b/10",
		{Prefix: "b/", After: "z", Reverse: true, Limit: 1}:   "b/\xff",
		{Prefix: "b/", After: "a", Reverse: true}:             "",
	} {
		found, err := w.b.Range(w.Context(), r)
		w.must(err)
		var keys []string
		for _, record := range found {
			w.equal("record", record, w.get(record.Key))
			keys = append(keys, record.Key)
		}
		w.equal(fmt.Sprintf("%#v", r), strings.Join(keys, " "), want)
	}
}

func counters(w *world) {
	w.equal("missing group", len(w.counters("g")), 0)
	const large = 1<<60 + 1
	w.commit(w.a, store.Batch{Adds: []store.Add{
		{Group: "g", Name: "x", Delta: 2}, {Group: "g", Name: "x", Delta: 3},
		{Group: "g", Name: "y", Delta: large}, {Group: "g2", Name: "x", Delta: 1},
	}})
	w.commit(w.b, store.Batch{Adds: []store.Add{{Group: "g", Name: "x", Delta: -7}}})
	w.equal("group", w.counters("g"), map[string]int64{"x": -2, "y": large})
	w.commit(w.a, store.Batch{DropCounters: []string{"g"}})
	w.equal("dropped group", len(w.counters("g")), 0)
	w.equal("its neighbour", w.counters("g2"), map[string]int64{"x": 1})
}

func conflictWritesNothing(w *world) {
	w.commit(w.a, appendTo("kept", 0, "a"))
	b := appendTo("s", 0, "a")
	b.Set("k", []byte("v"))
	b.Puts = append(b.Puts, store.Put{Key: "stale", Version: 5})
	b.Adds = []store.Add{{Group: "g", Name: "x", Delta: 1}}
	b.DropStreams = []string{"kept"}
	b.Task(store.Wake, queue, "woken", past)
	taken := b.Task(store.Take, queue, "taken", time.Time{})
	w.conflicts(w.a, b)
	w.equal("stream", w.read("s", 0, 0), "/0")
	w.equal("dropped stream", w.read("kept", 0, 0), "a/1")
	w.equal("record", w.get("k").Version, int64(0))
	w.equal("counters", len(w.counters("g")), 0)
	w.equal("Taken", taken.Taken, false)
	w.claims(w.a, 9, "")
	w.equal("another's Take", w.task(w.b, store.Take, "taken", time.Time{}), true)
}

func checksComeBeforeWrites(w *world) {
	both := func(x, y store.Batch) store.Batch {
		return store.Batch{Appends: append(x.Appends, y.Appends...), Puts: append(x.Puts, y.Puts...)}
	}
	w.conflicts(w.a, both(appendTo("s", 0, "a"), appendTo("s", 1, "b")))
	w.commit(w.a, both(appendTo("s", 0, "a"), appendTo("s", 0, "b")))
	w.equal("stream", w.read("s", 0, 0), "a,b/2")
	w.commit(w.a, both(put("k", 0, "first"), put("k", 0, "second")))
	record := w.get("k")
	w.equal("record", string(record.Value), "second")
	w.commit(w.a, both(remove("k", record.Version), put("k", record.Version, "third")))
	w.equal("record", string(w.get("k").Value), "third")
}

func largeBatch(w *world) {
	const n = 10_000
	b := appendTo("s", 0, make([]string, n)...)
	for i := range n {
		b.Set(strconv.Itoa(i), []byte("v"))
	}
	w.commit(w.a, b)
	entries, length, err := w.b.Read(w.Context(), "s", 0, 0)
	w.must(err)
	found, err := w.b.Range(w.Context(), store.Range{})
	w.must(err)
	w.equal("entries, length and records", []int{len(entries), length, len(found)}, []int{n, n, n})
}

// racingWriters fight over one stream. Each also writes a stream of its own,
// which the others' conflicts must never fail.
func racingWriters(w *world) {
	const writers, rounds = 8, 15
	var wg sync.WaitGroup
	for i := range writers {
		s, own := []store.Store{w.a, w.b}[i%2], "own"+strconv.Itoa(i)
		wg.Go(func() {
			for done := 0; done < rounds; {
				_, length, err := s.Read(w.Context(), "shared", -1, 0)
				b := appendTo("shared", length, strconv.Itoa(length))
				b.Adds = []store.Add{{Group: "g", Name: "wins", Delta: 1}}
				if err == nil {
					err = s.Commit(w.Context(), &b)
				}
				if errors.Is(err, store.ErrConflict) {
					continue
				}
				b = appendTo(own, done, "x")
				if err := errors.Join(err, s.Commit(w.Context(), &b)); err != nil {
					w.Error(err)
					return
				}
				done++
			}
		})
	}
	wg.Wait()
	var want []string
	for i := range writers * rounds {
		want = append(want, strconv.Itoa(i))
	}
	w.equal("stream", w.read("shared", 0, 0), fmt.Sprintf("%s/%d", strings.Join(want, ","), len(want)))
	w.equal("wins", w.counters("g")["wins"], int64(len(want)))
}

func watch(w *world) {
	_, stopUnread := w.a.Watch("s")
	defer stopUnread()
	changed, stop := w.a.Watch("s")
	for i := range 6 {
		w.commit([]store.Store{w.a, w.b}[i%2], appendTo("s", i, "x"))
		w.receive("Watch", changed)
	}
	stop()
	stop()
	select {
	case <-changed:
	default:
	}
	w.commit(w.a, appendTo("s", store.Any, "x"))
	w.equal("signals after stop", len(changed), 0)
}

func lifecycle(w *world) {
	w.must(w.a.Room(w.Context()))
	w.commit(w.a, store.Batch{})
	b := put("k", 0, "synced")
	b.Sync = true
	w.commit(w.a, b)

	cancelled, cancel := context.WithCancel(w.Context())
	cancel()
	b = put("k", store.Any, "too late")
	if err := w.a.Commit(cancelled, &b); !errors.Is(err, context.Canceled) {
		w.Fatalf("Commit with an ended context: %v", err)
	}
	w.must(errors.Join(w.a.Close(), w.a.Close(), w.b.Close()))
	_, err := w.a.Get(w.Context(), "k")
	if commitErr := w.a.Commit(w.Context(), &b); !errors.Is(err, store.ErrClosed) || !errors.Is(commitErr, store.ErrClosed) {
		w.Fatalf("after Close: Get says %v and Commit says %v", err, commitErr)
	}
	w.b = w.open()
	w.equal("after reopening", string(w.get("k").Value), "synced")
}
