// Package store is the one interface to everything that Tutti keeps: streams,
// records, counters and tasks, all written through an all-or-nothing batch.
// It knows no product rule.
package store

import (
	"context"
	"errors"
)

var (
	// ErrConflict means that a batch expected a length or version that has
	// since changed. Nothing was written.
	ErrConflict = errors.New("store: changed by someone else")
	// ErrFull means that there is too little room to take on new work.
	ErrFull = errors.New("the disk is nearly full")
	// ErrClosed is returned by a Store after Close.
	ErrClosed = errors.New("store: closed")
)

// Any, as an expected length or version, skips the check.
const Any = -1

// Store is safe for concurrent use. Each open Store is one holder of leases: it
// renews them by itself, and they lapse when it closes or its process dies.
type Store interface {
	// Commit applies all of the batch or none of it. After an error other than
	// ErrConflict the batch may or may not have been applied; a task that it
	// may have taken becomes due.
	Commit(ctx context.Context, b *Batch) error

	// Read returns a stream's entries from position from (the first is 0), at
	// most limit of them (0 means all), and the stream's whole length. A
	// negative from counts back from the end.
	Read(ctx context.Context, stream string, from, limit int) (entries [][]byte, length int, err error)
	// Get returns a record. A missing one has Version 0.
	Get(ctx context.Context, key string) (Record, error)
	// Range returns records in the byte order of their keys.
	Range(ctx context.Context, r Range) ([]Record, error)
	// Counters returns a group's counters by name.
	Counters(ctx context.Context, group string) (map[string]int64, error)

	// Claim returns the ids of the queue's due tasks, without waiting: every one
	// that this Store already holds, and up to limit others, oldest first, which
	// it leases. A returned task is no longer due. The tasks of a holder that
	// has gone away are due at once.
	Claim(ctx context.Context, queue string, limit int) ([]string, error)
	// Due receives when Claim may have something new to return. It may fire
	// for nothing, and serves one reader per queue.
	Due(queue string) <-chan struct{}
	// Watch receives after any process may have appended to the stream. It never
	// delays a writer. Call stop when done.
	Watch(stream string) (changed <-chan struct{}, stop func())

	// Snapshot passes on everything in the store as it was at one moment, each
	// stream's entries in order, while others carry on writing.
	Snapshot(ctx context.Context, take func(Piece) error) error
	// Alone reports whether no other live Store is open on the same data.
	Alone(ctx context.Context) (bool, error)

	// Room returns why new work should be refused, such as ErrFull. It is cheap
	// enough to call for each request.
	Room(ctx context.Context) error
	// Close gives up every lease, which makes those tasks due.
	Close() error
}

// Record is a value under a key; Get sets Key even when it is missing. Its
// version changes with every put, and is never used again for that key, even
// after a delete.
type Record struct {
	Key     string
	Value   []byte
	Version int64
}

// Range selects the records whose keys start with Prefix.
type Range struct {
	Prefix  string
	After   string // a whole key to resume after, in the direction of travel
	Limit   int    // 0 means all
	Reverse bool
}

// Bounds returns the keys that r selects: low and above, and below high. An
// empty high means no upper bound.
func (r Range) Bounds() (low, high string) {
	low = r.Prefix
	for i := len(low) - 1; i >= 0 && high == ""; i-- {
		if low[i] != 0xff {
			high = low[:i] + string([]byte{low[i] + 1})
		}
	}
	switch {
	case r.After == "":
	case !r.Reverse:
		low = max(low, r.After+"\x00")
	case high == "" || r.After < high:
		high = r.After
	}
	return low, high
}
