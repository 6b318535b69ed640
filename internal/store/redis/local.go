package redis

import (
	"context"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// holdersDir has a file for each Store that is open on this host, which keeps it locked.
const holdersDir = "redis-holders"

// succeed ends the leases of the processes that have died on this host, so that a
// restart need not wait for them to lapse.
func (s *Store) succeed(ctx context.Context, dir string) error {
	dir = filepath.Join(dir, holdersDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	earlier, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, file := range earlier {
		probe := flock.New(filepath.Join(dir, file.Name()), flock.SetFlag(os.O_RDONLY))
		if free, _ := probe.TryRLock(); free { // In doubt, the lease is left to lapse.
			discard(probe)
			if err := s.call(ctx, "dismiss", file.Name()).Err(); err != nil {
				return err
			}
		}
	}
	s.alive = flock.New(filepath.Join(dir, s.holder))
	return s.alive.Lock()
}

func discard(lock *flock.Flock) {
	lock.Close()
	os.Remove(lock.Path())
}
