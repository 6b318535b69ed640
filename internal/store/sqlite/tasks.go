package sqlite

import (
	"context"
	"math"

	"github.com/tutti/tutti/internal/store"
)

const (
	nobody int64 = 0
	never  int64 = math.MaxInt64
)

// task is a row of the tasks table. Times are Unix microseconds.
type task struct {
	holder int64
	due    int64
	woken  int64 // the earliest Wake that Claim has not returned
}

var noTask = task{holder: nobody, due: never, woken: never}

func (k *task) wake(at int64) { k.due, k.woken = min(k.due, at), min(k.woken, at) }

func (t *tx) changeTask(change *store.Task) error {
	old := noTask
	err := t.query("SELECT holder, due, woken FROM tasks WHERE queue = ? AND id = ?",
		func(r row) { old = task{r.int(0), r.int(1), r.int(2)} }, change.Queue, change.ID)
	if err != nil {
		return err
	}
	k := t.changed(old, change)
	if k.due != never && (k.holder == nobody || k.holder == t.store.holder) {
		t.due = append(t.due, dueTime{change.Queue, k.due})
	}
	switch k {
	case old:
		return nil
	case noTask:
		return t.exec("DELETE FROM tasks WHERE queue = ? AND id = ?", change.Queue, change.ID)
	}
	return t.exec("REPLACE INTO tasks VALUES (?, ?, ?, ?, ?)", change.Queue, change.ID, k.holder, k.due, k.woken)
}

func (t *tx) changed(k task, change *store.Task) task {
	me, at := t.store.holder, never
	if !change.At.IsZero() {
		at = change.At.UnixMicro()
	}
	switch {
	case change.Op == store.Take:
		change.Taken = k.holder == nobody || k.holder == me || t.store.isGone(k.holder)
		if change.Taken {
			k.holder = me
		} else {
			k.wake(t.now)
		}
	case change.Op == store.Release && k.holder == me:
		k.holder, k.due = nobody, min(at, k.woken)
	case change.Op == store.Wake && at == never:
		k.wake(t.now)
	default:
		k.wake(at)
	}
	return k
}

// Claim implements [store.Store].
func (s *Store) Claim(ctx context.Context, queue string, limit int) (ids []string, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	err = s.write(false, func(t *tx) (err error) {
		ids, err = t.claim(queue, max(limit, 0))
		return err
	})
	if err != nil {
		return nil, err
	}
	return ids, nil
}

func (t *tx) claim(queue string, limit int) (ids []string, err error) {
	if err := t.reap(); err != nil {
		return nil, err
	}
	const selectDue = "SELECT id FROM tasks WHERE holder = ? AND queue = ? AND due <= ? ORDER BY due LIMIT ? + 0"
	me := t.store.holder
	collect := func(r row) { ids = append(ids, r.text(0)) }
	if err := t.query(selectDue, collect, me, queue, t.now, noLimit); err != nil {
		return nil, err
	}
	if err := t.query(selectDue, collect, nobody, queue, t.now, int64(limit)); err != nil {
		return nil, err
	}
	for _, id := range ids {
		if err := t.exec("REPLACE INTO tasks VALUES (?, ?, ?, ?, ?)", queue, id, me, never, never); err != nil {
			return nil, err
		}
	}
	// What is left over is worth another Claim, except to a caller with no room.
	after := int64(math.MinInt64)
	if limit == 0 {
		after = t.now
	}
	return ids, t.query(`SELECT min(due) FROM tasks WHERE holder = ?1 AND queue = ?3 AND due > ?4
		UNION ALL SELECT min(due) FROM tasks WHERE holder = ?2 AND queue = ?3`, func(r row) {
		if r[0] != nil && r.int(0) != never {
			t.due = append(t.due, dueTime{queue, r.int(0)})
		}
	}, nobody, me, queue, after)
}
