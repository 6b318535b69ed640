package store

import (
	"context"
	jsonv2 "encoding/json/v2"
	"errors"
	"math/rand/v2"
	"time"
)

// Tx lets several packages build one batch. The first error sticks, and fails
// the commit, so that they need not check each read.
type Tx struct {
	Batch
	ctx   context.Context
	store Store
	err   error
	done  []func(err error)
}

// Begin starts a batch. It must end in Commit, even after Fail.
func Begin(ctx context.Context, s Store) *Tx { return &Tx{ctx: ctx, store: s} }

// Update builds and commits a batch, and starts over on a conflict.
func Update(ctx context.Context, s Store, build func(*Tx) error) error {
	for attempt := 0; ; attempt++ {
		tx := Begin(ctx, s)
		tx.Fail(build(tx))
		if err := tx.Commit(); !errors.Is(err, ErrConflict) {
			return err
		}
		if err := Yield(ctx, attempt); err != nil {
			return err
		}
	}
}

// Yield pauses after repeated conflicts, so that rivals fall out of step.
func Yield(ctx context.Context, conflicts int) error {
	if conflicts > 2 {
		time.Sleep(rand.N(time.Duration(min(conflicts, 50)) * time.Millisecond))
	}
	return ctx.Err()
}

// Fail makes the commit fail with err, unless that is nil.
func (tx *Tx) Fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

// Load decodes a record, as committed, into v. A missing one leaves v alone.
func (tx *Tx) Load(key string, v any) Record {
	r, err := Load(tx.ctx, tx.store, key, v)
	tx.Fail(err)
	return r
}

// Last decodes a stream's last entry into v, and returns the stream's length.
func (tx *Tx) Last(stream string, v any) int {
	entries, length, err := tx.store.Read(tx.ctx, stream, -1, 1)
	if tx.Fail(err); len(entries) > 0 {
		tx.Fail(Decode(entries[0], v))
	}
	return length
}

// Read returns a whole stream, as committed.
func (tx *Tx) Read(stream string) [][]byte {
	entries, _, err := tx.store.Read(tx.ctx, stream, 0, 0)
	tx.Fail(err)
	return entries
}

// Range reads records as committed.
func (tx *Tx) Range(r Range) []Record {
	records, err := tx.store.Range(tx.ctx, r)
	tx.Fail(err)
	return records
}

// Encode returns v as JSON.
func (tx *Tx) Encode(v any) []byte {
	data, err := jsonv2.Marshal(v, storedJSON)
	tx.Fail(err)
	return data
}

// Save writes v whatever the record's version.
func (tx *Tx) Save(key string, v any) { tx.Set(key, tx.Encode(v)) }

// Done calls f with the outcome of the commit.
func (tx *Tx) Done(f func(err error)) { tx.done = append(tx.done, f) }

// Committed calls f if the commit succeeds.
func (tx *Tx) Committed(f func()) {
	tx.Done(func(err error) {
		if err == nil {
			f()
		}
	})
}

// Commit writes the batch, if there is anything in it.
func (tx *Tx) Commit() error {
	writes := len(tx.Appends) + len(tx.Puts) + len(tx.Adds) + len(tx.Tasks) + len(tx.DropStreams) + len(tx.DropCounters)
	if tx.err == nil && writes > 0 {
		tx.err = tx.store.Commit(tx.ctx, &tx.Batch)
	}
	for _, f := range tx.done {
		f(tx.err)
	}
	return tx.err
}
