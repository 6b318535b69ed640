package sqlite

import (
	"context"

	"github.com/tutti/tutti/internal/store"
)

// Commit implements [store.Store]. Once the batch is in line, ctx is ignored,
// so that the caller always learns the outcome.
func (s *Store) Commit(ctx context.Context, b *store.Batch) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := s.write(b.Sync, func(t *tx) error { return t.apply(b) })
	if err != nil {
		for _, task := range b.Tasks {
			task.Taken = false
		}
	}
	return err
}

func (t *tx) apply(b *store.Batch) error {
	lengths, err := t.check(b)
	if err != nil {
		return err
	}
	if b.Sync {
		// SQLite syncs only a transaction that writes, and a batch may just check.
		if err := t.reserveVersions(); err != nil {
			return err
		}
	}
	for _, a := range b.Appends {
		for _, entry := range a.Entries {
			if entry == nil {
				entry = []byte{}
			}
			if err := t.exec("INSERT INTO entries VALUES (?, ?, ?)", a.Stream, lengths[a.Stream], entry); err != nil {
				return err
			}
			lengths[a.Stream]++
		}
		if len(a.Entries) > 0 {
			t.appended = append(t.appended, a.Stream)
		}
	}
	if err := each(b.Puts, t.put); err != nil {
		return err
	}
	if err := each(b.Adds, t.add); err != nil {
		return err
	}
	if err := each(b.Tasks, t.changeTask); err != nil {
		return err
	}
	if err := each(b.DropStreams, t.dropStream); err != nil {
		return err
	}
	return each(b.DropCounters, t.dropCounters)
}

func each[T any](items []T, do func(T) error) error {
	for _, item := range items {
		if err := do(item); err != nil {
			return err
		}
	}
	return nil
}

// check tests every expectation, and returns the length of each stream.
func (t *tx) check(b *store.Batch) (map[string]int64, error) {
	lengths := make(map[string]int64, len(b.Appends))
	for _, a := range b.Appends {
		length, err := t.length(a.Stream)
		if err != nil {
			return nil, err
		}
		if a.At != store.Any && int64(a.At) != length {
			return nil, store.ErrConflict
		}
		lengths[a.Stream] = length
	}
	for _, p := range b.Puts {
		if p.Version == store.Any {
			continue
		}
		version, err := t.number("SELECT version FROM records WHERE key = ?", p.Key)
		if err != nil {
			return nil, err
		}
		if version != p.Version {
			return nil, store.ErrConflict
		}
	}
	return lengths, nil
}

func (t *tx) put(p store.Put) error {
	if p.Value == nil {
		return t.exec("DELETE FROM records WHERE key = ?", p.Key)
	}
	v := &t.store.versions
	if v.last == v.reserved {
		if err := t.reserveVersions(); err != nil {
			return err
		}
	}
	v.last++
	return t.exec(`INSERT INTO records VALUES (?, ?, ?)
		ON CONFLICT DO UPDATE SET version = excluded.version, value = excluded.value`, p.Key, v.last, p.Value)
}

// versions is a block of record versions that no other process will use.
// Reserving many at once saves writing a page in every commit.
type versions struct{ last, reserved int64 }

func (t *tx) reserveVersions() error {
	const block = 1024
	reserved, err := t.number("UPDATE versions SET reserved = reserved + ? RETURNING reserved", int64(block))
	t.store.versions = versions{last: reserved - block, reserved: reserved}
	return err
}

func (t *tx) add(a store.Add) error {
	return t.exec(`INSERT INTO counters VALUES (?, ?, ?)
		ON CONFLICT DO UPDATE SET value = value + excluded.value`, a.Group, a.Name, a.Delta)
}

func (t *tx) dropStream(stream string) error {
	return t.exec("DELETE FROM entries WHERE stream = ?", stream)
}

func (t *tx) dropCounters(group string) error {
	return t.exec("DELETE FROM counters WHERE family = ?", group)
}
