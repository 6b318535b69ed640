package sqlite

import (
	"cmp"
	"context"
	"slices"

	"github.com/tutti/tutti/internal/store"
)

// Snapshot implements [store.Store], with one read transaction.
func (s *Store) Snapshot(ctx context.Context, take func(store.Piece) error) error {
	return s.read(ctx, false, func(c *conn) error {
		return c.transaction("BEGIN", func() error {
			return each([]string{
				"SELECT 'record', key, '', value FROM records",
				"SELECT 'entry', stream, '', data FROM entries ORDER BY stream, position",
				"SELECT 'counter', family, name, CAST(value AS BLOB) FROM counters",
				"SELECT 'task', queue, id, NULL FROM tasks",
			}, func(sql string) (failed error) {
				err := c.query(sql, func(r row) {
					if failed = cmp.Or(failed, ctx.Err()); failed == nil {
						failed = take(store.Piece{Kind: store.Kind(r.text(0)), Name: r.text(1), Member: r.text(2), Value: r.bytes(3)})
					}
				})
				return cmp.Or(failed, err)
			})
		})
	})
}

// Alone implements [store.Store].
func (s *Store) Alone(ctx context.Context) (bool, error) {
	var holders []int64
	err := s.read(ctx, true, func(c *conn) (err error) {
		holders, err = c.holdersBesides(s.holder)
		return err
	})
	return err == nil && len(slices.DeleteFunc(holders, s.isGone)) == 0, err
}
