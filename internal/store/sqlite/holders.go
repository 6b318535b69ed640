package sqlite

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"
)

// holdersDir has a file for each open Store, which keeps it locked. The system
// drops the lock when a process dies and at no other time, so a lease needs no
// renewal and no time limit.
const holdersDir = "holders"

func (s *Store) lockPath(holder int64) string {
	return filepath.Join(s.dir, holdersDir, strconv.FormatInt(holder, 10))
}

// join makes this Store a holder. Its lock is taken before others can see its row.
func (t *tx) join() (err error) {
	s := t.store
	if err := t.reap(); err != nil {
		return err
	}
	if s.holder, err = t.number("INSERT INTO holders DEFAULT VALUES RETURNING id"); err != nil {
		return err
	}
	s.alive = flock.New(s.lockPath(s.holder))
	locked, err := s.alive.TryLock()
	if err == nil && !locked {
		return errors.New("another process is using a database that was deleted or replaced; stop it first")
	}
	return err
}

func (s *Store) leave() {
	if s.alive != nil && s.alive.Locked() {
		s.alive.Close()
		os.Remove(s.alive.Path())
	}
}

// isGone is true only when the holder has surely closed or died.
func (s *Store) isGone(holder int64) bool {
	// A shared lock, so that two who look at once do not take each other for the holder.
	probe := flock.New(s.lockPath(holder), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return free || errors.Is(err, fs.ErrNotExist)
}

func (c *conn) holdersBesides(me int64) (ids []int64, err error) {
	err = c.query("SELECT id FROM holders WHERE id != ?", func(r row) { ids = append(ids, r.int(0)) }, me)
	return ids, err
}

// reap makes the tasks of departed holders due.
func (t *tx) reap() error {
	ids, err := t.holdersBesides(t.store.holder)
	if err != nil {
		return err
	}
	return each(ids, func(id int64) error {
		if !t.store.isGone(id) {
			return nil
		}
		t.reaped = true
		os.Remove(t.store.lockPath(id))
		if err := t.exec("UPDATE tasks SET holder = ?, due = min(due, ?) WHERE holder = ?", nobody, t.now, id); err != nil {
			return err
		}
		return t.exec("DELETE FROM holders WHERE id = ?", id)
	})
}

// others is what was last seen of the other processes.
type others struct {
	dataVersion int64
	holders     []int64
}

// changed reports whether another process has written or gone since the last call.
func (o *others) changed(s *Store) bool {
	s.writing.Lock()
	defer s.writing.Unlock()
	// A connection's data_version moves only with other connections' commits.
	version, err := s.writer.number("PRAGMA data_version")
	if err == nil && version != o.dataVersion {
		if o.holders, err = s.writer.holdersBesides(s.holder); err == nil {
			o.dataVersion = version
		}
		return true
	}
	before := len(o.holders)
	o.holders = slices.DeleteFunc(o.holders, s.isGone)
	return len(o.holders) < before
}

func (s *Store) poll(every time.Duration, seen others) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-s.closed:
			return
		case <-ticker.C:
			if seen.changed(s) {
				s.hub.Everything()
			}
		}
	}
}
