package sqlite

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/store"
)

// room remembers the disk's answer for a second.
type room struct {
	minFree uint64

	mu      sync.Mutex
	checked time.Time
	err     error
}

// Room implements [store.Store].
func (s *Store) Room(context.Context) error {
	r := &s.room
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.checked) < time.Second {
		return r.err
	}
	r.checked, r.err = time.Now(), nil
	// A file system that cannot say is no reason to refuse work.
	if free, err := freeSpace(s.dir); err == nil && free < r.minFree {
		r.err = fmt.Errorf("%w: %d MB is free and %d MB is needed", store.ErrFull, free>>20, r.minFree>>20)
	}
	return r.err
}
