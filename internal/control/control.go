// Package control holds the switches that people throw by hand: the pause, the
// freeze, locks and raised budgets. A batch that reads them commits only if they
// have not changed since, so a switch takes effect at once in every process.
package control

import (
	"context"
	"time"

	"github.com/tutti/tutti/internal/store"
)

const (
	// stream has the whole Board in each entry.
	stream = "controls"
	// sleepers lists the runs to wake at the next change.
	sleepers = "controls/held"
)

// Hold is a switch that is on.
type Hold struct {
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
}

func (h Hold) String() string {
	text := "by " + h.By + " since " + h.Since.UTC().Format("2 Jan 15:04 UTC")
	if h.Reason != "" {
		text += ": " + h.Reason
	}
	return text
}

// Board is every switch.
type Board struct {
	Pause  *Hold `json:"pause,omitempty"`
	Freeze *Hold `json:"freeze,omitempty"`
	// Locks are by name or glob.
	Locks map[string]Hold `json:"locks,omitempty"`
	// Raised holds caps, in USD, by the key of a budget's period.
	Raised map[string]float64 `json:"raised,omitempty"`
	// Restored is when the store was last restored from a backup.
	Restored time.Time `json:"restored,omitzero"`
}

type sleeper struct{ Queue, Run string }

// Read returns the board, and makes tx conflict with a change to it.
func Read(tx *store.Tx) *Board {
	var b Board
	tx.Appends = append(tx.Appends, store.Append{Stream: stream, At: tx.Last(stream, &b)})
	return &b
}

// WakeOnChange has a run woken when the board that tx has read is changed.
func WakeOnChange(tx *store.Tx, queue, run string) {
	tx.Appends = append(tx.Appends, store.Append{Stream: sleepers, At: store.Any, Entries: [][]byte{tx.Encode(sleeper{queue, run})}})
}

// Write replaces the board that tx has read, and wakes the runs that wait on it.
func Write(tx *store.Tx, b *Board) {
	tx.Appends = append(tx.Appends, store.Append{Stream: stream, At: store.Any, Entries: [][]byte{tx.Encode(b)}})
	entries, woken, now := tx.Read(sleepers), map[sleeper]bool{}, time.Now()
	for _, entry := range entries {
		var s sleeper
		if tx.Fail(store.Decode(entry, &s)); !woken[s] {
			woken[s] = true
			tx.Task(store.Wake, s.Queue, s.Run, now)
		}
	}
	tx.Appends = append(tx.Appends, store.Append{Stream: sleepers, At: len(entries)})
	tx.DropStreams, tx.Sync = append(tx.DropStreams, sleepers), true
}

// WakeAll wakes the runs that wait on the board, after a change to something else
// that may hold them up.
func WakeAll(ctx context.Context, db store.Store) error {
	if _, waiting, err := db.Read(ctx, sleepers, -1, 1); err != nil || waiting == 0 {
		return err
	}
	return store.Update(ctx, db, func(tx *store.Tx) error {
		Write(tx, Read(tx)) // Only a write to the board keeps two who wake them apart.
		return nil
	})
}

// MarkRestored pauses a store that has come from a backup. Every run in it then
// asks before each side effect, since that may have happened after the backup.
func MarkRestored(ctx context.Context, db store.Store) error {
	return store.Update(ctx, db, func(tx *store.Tx) error {
		b, now := Read(tx), time.Now()
		b.Restored, b.Pause = now, &Hold{By: "tutti", Reason: "the store was restored from a backup", Since: now}
		Write(tx, b)
		return nil
	})
}
