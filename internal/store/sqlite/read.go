package sqlite

import (
	"context"
	"path/filepath"

	"github.com/tutti/tutti/internal/store"
)

// Queries say "LIMIT ? + 0" because SQLite compiles a statement again each time
// a bare LIMIT parameter is bound.
const noLimit int64 = -1

// shortRead is the most rows that a read may take while it keeps writes waiting.
const shortRead = 256

func sqlLimit(limit int) int64 {
	if limit <= 0 {
		return noLimit
	}
	return int64(limit)
}

// read lends do a connection. A short read borrows the writer's if it is idle,
// as that is the only one whose page cache outlasts a commit.
func (s *Store) read(ctx context.Context, short bool, do func(*conn) error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if short && s.writing.TryLock() {
		defer s.writing.Unlock()
		if s.writer == nil {
			return store.ErrClosed
		}
		return do(s.writer)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s.closed:
		return store.ErrClosed
	case c := <-s.readers:
		defer func() { s.readers <- c }()
		if c == nil {
			if c, err = openConn(filepath.Join(s.dir, fileName), readerSettings); err != nil {
				return err
			}
		}
		return do(c)
	}
}

func (c *conn) length(stream string) (int64, error) {
	return c.number("SELECT max(position) + 1 FROM entries WHERE stream = ?", stream)
}

// Read implements [store.Store].
func (s *Store) Read(ctx context.Context, stream string, from, limit int) (entries [][]byte, length int, err error) {
	if from == -1 {
		return s.last(ctx, stream)
	}
	long := false
	fetch := func(c *conn, short bool) error {
		n, err := c.length(stream)
		if err != nil {
			return err
		}
		length = int(n)
		first := from
		if from < 0 {
			first = max(length+from, 0)
		}
		count := length - first
		if limit > 0 {
			count = min(count, limit)
		}
		if long = short && count > shortRead; long || count <= 0 {
			return nil
		}
		entries = make([][]byte, 0, count)
		return c.query("SELECT data FROM entries WHERE stream = ? AND position >= ? AND position < ? ORDER BY position",
			func(r row) { entries = append(entries, r.bytes(0)) }, stream, int64(first), int64(first+count))
	}
	// Only the stream's length tells whether the read is short.
	for _, short := range []bool{true, false} {
		err = s.read(ctx, short, func(c *conn) error {
			return c.transaction("BEGIN", func() error { return fetch(c, short) })
		})
		if err != nil || !long {
			break
		}
	}
	return entries, length, err
}

// last is the most frequent Read, in one statement.
func (s *Store) last(ctx context.Context, stream string) (entries [][]byte, length int, err error) {
	err = s.read(ctx, true, func(c *conn) error {
		return c.query("SELECT position + 1, data FROM entries WHERE stream = ? ORDER BY position DESC LIMIT 1",
			func(r row) { length, entries = int(r.int(0)), [][]byte{r.bytes(1)} }, stream)
	})
	return entries, length, err
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, key string) (store.Record, error) {
	record := store.Record{Key: key}
	err := s.read(ctx, true, func(c *conn) error {
		return c.query("SELECT version, value FROM records WHERE key = ?",
			func(r row) { record.Version, record.Value = r.int(0), r.bytes(1) }, key)
	})
	return record, err
}

// Range implements [store.Store].
func (s *Store) Range(ctx context.Context, r store.Range) (records []store.Record, err error) {
	const between = "SELECT key, value, version FROM records WHERE key >= ? AND key < ? ORDER BY key "
	sql := between + "LIMIT ? + 0"
	if r.Reverse {
		sql = between + "DESC LIMIT ? + 0"
	}
	low, high := r.Bounds()
	var end any = high
	if high == "" {
		end = []byte{} // a blob sorts after all text
	}
	err = s.read(ctx, r.Limit > 0 && r.Limit <= shortRead, func(c *conn) error {
		return c.query(sql, func(r row) {
			records = append(records, store.Record{Key: r.text(0), Value: r.bytes(1), Version: r.int(2)})
		}, low, end, sqlLimit(r.Limit))
	})
	return records, err
}

// Counters implements [store.Store].
func (s *Store) Counters(ctx context.Context, group string) (map[string]int64, error) {
	counters := map[string]int64{}
	err := s.read(ctx, true, func(c *conn) error {
		return c.query("SELECT name, value FROM counters WHERE family = ?",
			func(r row) { counters[r.text(0)] = r.int(1) }, group)
	})
	return counters, err
}
