package conversation

import (
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/store/sqlite"
)

type talk struct {
	t   *testing.T
	db  store.Store
	now time.Time
}

func newTalk(t *testing.T) *talk {
	c := &talk{t: t, now: time.Now()}
	db, err := sqlite.Open(t.TempDir(), sqlite.Options{})
	c.must(err)
	t.Cleanup(func() { db.Close() })
	c.db = db
	return c
}

func (c *talk) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *talk) add(name string, e Entry) {
	tx := store.Begin(c.t.Context(), c.db)
	c.now = c.now.Add(time.Second)
	Add(tx, name, c.now, e)
	c.must(tx.Commit())
}

func (c *talk) exchanges(count int) {
	for i := range count {
		c.add("chat", Entry{Run: "r" + strconv.Itoa(i), Asked: "Well?", Answer: "Yes."})
	}
}

func (c *talk) recent() Window {
	w, err := Recent(c.t.Context(), c.db, "chat")
	c.must(err)
	return w
}

func (c *talk) expectPinned(w Window) {
	c.t.Helper()
	pinned, err := Pinned(c.t.Context(), c.db, "chat", w.Pin)
	c.must(err)
	if !reflect.DeepEqual(pinned, w) {
		c.t.Errorf("the pin gives %d entries from %q, want %d from %q", len(pinned.Entries), pinned.Pin.From, len(w.Entries), w.Pin.From)
	}
}

func TestUndoingPushesNothingOutOfTheWindow(t *testing.T) {
	c := newTalk(t)
	c.add("chat", Entry{Summary: "Long ago."})
	c.exchanges(maxEntries - 1)
	for i := range 10 {
		id := "mistake" + strconv.Itoa(i)
		c.add("chat", Entry{Run: id, Asked: "Oops.", Answer: "Done."})
		c.add("chat", Entry{Undo: id})
	}
	w := c.recent()
	if len(w.Entries) != maxEntries || w.Entries[0].Summary == "" {
		t.Errorf("the window has %d entries, from %+v", len(w.Entries), w.Entries[0])
	}
	c.expectPinned(w)
}

func TestALaterSummaryLeavesAPinAsItWas(t *testing.T) {
	c := newTalk(t)
	c.exchanges(2 * maxEntries)
	w := c.recent()
	tx := store.Begin(t.Context(), c.db)
	shorter := w.Summarise(tx, w.Overflow(func() int { return 1 << 20 }), "In short.")
	c.must(tx.Commit())
	c.expectPinned(w)
	c.expectPinned(shorter)
}
