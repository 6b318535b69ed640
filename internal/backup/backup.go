// Package backup carries the whole of a store to a file or to another store.
package backup

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/store"
)

const (
	// restoringKey is in a store from a restore's first write to its last.
	restoringKey = "restoring"

	batchPieces, batchBytes = 1000, 4 << 20
)

var (
	errInUse     = errors.New("it is in use; stop every tutti serve and command on it first")
	errNotEmpty  = errors.New("it is not empty; name a new folder or an empty Redis database")
	errRestoring = errors.New("a restore into it is under way, or was cut off; if so, empty it and restore again")
)

// Source passes on the pieces of a store.
type Source func(take func(store.Piece) error) error

// Whole returns an error for a store that is only partly restored.
func Whole(ctx context.Context, db store.Store) error {
	mark, err := db.Get(ctx, restoringKey)
	if mark.Version != 0 {
		return errRestoring
	}
	return err
}

// Idle returns an error if another process has the store open.
func Idle(ctx context.Context, db store.Store) error {
	alone, err := db.Alone(ctx)
	if err == nil && !alone {
		return errInUse
	}
	return err
}

// Restore fills an empty store, which ends up paused and with every task due.
// finish runs before any process can open it.
func Restore(ctx context.Context, db store.Store, from Source, finish func() error) error {
	if err := reserve(ctx, db); err != nil {
		return err
	}
	var b store.Batch
	pieces, size := 0, 0
	flush := func() error {
		err := db.Commit(ctx, &b)
		b, pieces, size = store.Batch{}, 0, 0
		return err
	}
	err := from(func(p store.Piece) error {
		pieces, size = pieces+1, size+len(p.Value)
		if err := add(&b, p); err != nil || pieces < batchPieces && size < batchBytes {
			return err
		}
		return flush()
	})
	for _, step := range []func() error{flush, finish, func() error { return control.MarkRestored(ctx, db) }} {
		if err == nil {
			err = step()
		}
	}
	if err != nil {
		return fmt.Errorf("%w; it is partly filled, so empty it before you try again", err)
	}
	b.Delete(restoringKey)
	b.Sync = true
	return flush()
}

// reserve keeps others out. A process joins a store before it looks for the mark, so
// either it sees the mark or it is seen here.
func reserve(ctx context.Context, db store.Store) error {
	if err := Whole(ctx, db); err != nil {
		return err
	}
	if err := Idle(ctx, db); err != nil {
		return err
	}
	err := db.Snapshot(ctx, func(p store.Piece) error {
		if p.Kind == store.TaskPiece { // With no data behind it, a task comes to nothing.
			return nil
		}
		return errNotEmpty
	})
	if err != nil {
		return err
	}
	if err := db.Commit(ctx, &store.Batch{Puts: []store.Put{{Key: restoringKey, Value: []byte{}}}, Sync: true}); err != nil {
		return err
	}
	if err := Idle(ctx, db); err != nil {
		var b store.Batch
		b.Delete(restoringKey)
		return errors.Join(err, db.Commit(ctx, &b))
	}
	return nil
}

func add(b *store.Batch, p store.Piece) error {
	if p.Value == nil {
		p.Value = []byte{}
	}
	switch p.Kind {
	case store.EntryPiece:
		if last := len(b.Appends) - 1; last < 0 || b.Appends[last].Stream != p.Name {
			b.Appends = append(b.Appends, store.Append{Stream: p.Name, At: store.Any})
		}
		last := &b.Appends[len(b.Appends)-1]
		last.Entries = append(last.Entries, p.Value)
	case store.RecordPiece:
		b.Set(p.Name, p.Value)
	case store.CounterPiece:
		count, err := strconv.ParseInt(string(p.Value), 10, 64)
		b.Adds = append(b.Adds, store.Add{Group: p.Name, Name: p.Member, Delta: count})
		return err
	case store.TaskPiece:
		b.Task(store.Wake, p.Name, p.Member, time.Now())
	default:
		return fmt.Errorf("it holds a %q, which this version of Tutti does not know", p.Kind)
	}
	return nil
}
