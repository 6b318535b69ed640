package sqlite

import (
	"context"
	"time"
)

const (
	// longLog is in pages. A longer log would make checkpoints rarer, but their syncs slower.
	longLog = 1000
	// lookAfter is how long after a write the log is looked at.
	lookAfter = 15 * time.Millisecond
	// firstPatience is how long writes wait for a checkpoint at its first try.
	firstPatience = 4 * time.Millisecond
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
	// Each pass has less to copy than the one before.
	const pass = "PRAGMA wal_checkpoint(PASSIVE)"
	if err := c.script(pass + ";" + pass); err != nil {
		return err
	}
	// Only a pass that no write overtakes syncs the database, and lets the log start
	// over. Writes wait for it, but not for a long sync, which leaves the next pass a short one.
	for patience := firstPatience; ; patience *= 2 {
		s.writing.Lock()
		impatient := time.AfterFunc(patience, s.writing.Unlock)
		err := c.script(pass)
		if impatient.Stop() {
			s.writing.Unlock()
			return err
		}
	}
}
