package storetest

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/tutti/tutti/internal/store"
)

// snapshot returns the values of the pieces under each name, and calls meanwhile at the first.
func (w *world) snapshot(meanwhile func()) map[string]string {
	w.Helper()
	got := map[string]string{}
	w.must(w.a.Snapshot(w.Context(), func(p store.Piece) error {
		if len(got) == 0 {
			meanwhile()
		}
		got[fmt.Sprint(p.Kind, " ", p.Name, " ", p.Member)] += string(p.Value) + ","
		return nil
	}))
	return got
}

func snapshotIsOfOneMoment(w *world) {
	const many = 600 // more than a page of keys, or of entries
	var before, meanwhile store.Batch
	want := map[string]string{"record odd\xff\n ": "\x00\xff,", "record empty ": ","}
	before.Set("odd\xff\n", []byte("\x00\xff"))
	before.Set("empty", []byte{})
	grow := func(b *store.Batch, stream, entry string) {
		b.Appends = append(b.Appends, appendTo(stream, store.Any, entry).Appends...)
	}
	for i := range many {
		n := strconv.Itoa(i)
		for _, stream := range []string{"long", "long and dropped", "s" + n} {
			grow(&before, stream, n)
			grow(&meanwhile, stream, "later")
			want["entry "+stream+" "] += n + ","
		}
		before.Set("r"+n, []byte(n))
		before.Adds = append(before.Adds, store.Add{Group: "g" + n, Name: "c", Delta: int64(-i)})
		before.Task(store.Wake, "q"+n, "t", future)
		want["record r"+n+" "], want["counter g"+n+" c"], want["task q"+n+" t"] = n+",", strconv.Itoa(-i)+",", ","

		meanwhile.Set("new"+n, []byte(n))
		grow(&meanwhile, "new"+n, n)
		meanwhile.Task(store.Wake, "q"+n, "new", past)
		if i%2 == 0 {
			meanwhile.Set("r"+n, []byte("later"))
			meanwhile.Adds = append(meanwhile.Adds, store.Add{Group: "g" + n, Name: "c", Delta: 1})
		} else {
			meanwhile.Delete("r" + n)
			meanwhile.DropStreams, meanwhile.DropCounters = append(meanwhile.DropStreams, "s"+n), append(meanwhile.DropCounters, "g"+n)
		}
	}
	meanwhile.DropStreams = append(meanwhile.DropStreams, "long and dropped")
	w.commit(w.b, before)
	w.equal("the snapshot", w.snapshot(func() { w.commit(w.b, meanwhile) }), want)

	errEnough := errors.New("enough")
	w.equal("its error", w.a.Snapshot(w.Context(), func(store.Piece) error { return errEnough }), errEnough)
	w.equal("the next one", w.snapshot(func() {})["record r0 "], "later,")
}

func alone(w *world) {
	for _, want := range []bool{false, true} {
		got, err := w.a.Alone(w.Context())
		w.must(err)
		w.equal("Alone", got, want)
		w.must(w.b.Close())
	}
}
