package sqlite

import (
	"context"
	"time"
)

const (
	// A checkpoint syncs the disk twice, so it is worth a log of 12 MB to make them rare.
	longLog = 3000
	// lookAfter is how long after a write the log is looked at.
	lookAfter = 50 * time.Millisecond
)

// keepLogShort makes the checkpoints that SQLite would make inside a commit, where
// everyone would wait for the disk.
func (s *Store) keepLogShort() {
	for {
		select {
		case <-s.closed:
			return
		case <-s.wrote:
		}
		select {
		case <-s.closed:
			return
		case <-time.After(lookAfter):
		}
		_ = s.read(context.Background(), false, s.checkpoint) // SQLite's own comes later, if these fail.
	}
}

func (s *Store) checkpoint(c *conn) error {
	var pages int64
	err := c.query("PRAGMA wal_checkpoint(NOOP)", func(r row) { pages = r.int(1) - r.int(2) })
	if err != nil || pages < longLog {
		return err
	}
	// The log starts over only once all of it is copied. Each pass has less to do
	// than the one before, and only the last keeps writes waiting.
	const pass = "PRAGMA wal_checkpoint(PASSIVE)"
	if err := c.script(pass + ";" + pass); err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return c.script(pass)
}
