package run

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/tutti/tutti/internal/store"
)

// ErrNotFound means that there is no such run, or retention has removed it.
var ErrNotFound = errors.New("no such run")

// Stream is the name of a run's journal.
func Stream(id string) string { return "run/" + id }

// Load folds a run's whole journal.
func Load(ctx context.Context, db store.Store, id string) (*State, error) {
	s := NewState(id)
	_, err := s.CatchUp(ctx, db)
	if err == nil && s.Length == 0 {
		err = ErrNotFound
	}
	return s, err
}

// CatchUp applies the events that the state has not seen, and returns them.
func (s *State) CatchUp(ctx context.Context, db store.Store) ([]Event, error) {
	events, err := Read(ctx, db, s.ID, s.Length)
	for _, e := range events {
		s.Apply(e)
	}
	return events, err
}

// Read returns a run's events from a position on.
func Read(ctx context.Context, db store.Store, id string, from int) ([]Event, error) {
	entries, _, err := db.Read(ctx, Stream(id), from, 0)
	if err != nil {
		return nil, err
	}
	events := make([]Event, len(entries))
	for i, entry := range entries {
		if err := store.Decode(entry, &events[i]); err != nil {
			return nil, fmt.Errorf("event %d of run %s: %w", from+i, id, err)
		}
	}
	return events, nil
}

// Files starts the key of every file. An id, which tells its age, comes next.
const Files = "file/"

// PutFile adds a file to a batch. It is kept for as long as a run that uses it.
func PutFile(b *store.Batch, id, name, mime string, data []byte) File {
	f := File{Name: name, MIME: mime, Size: len(data), Key: fmt.Sprintf("%s%s/%x", Files, id, sha256.Sum256(data))}
	if data == nil {
		data = []byte{} // A nil value would delete the record.
	}
	b.Set(f.Key, data)
	return f
}
