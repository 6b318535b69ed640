// Package sqlite is the default store: one SQLite file in a folder that several
// processes on one machine may share.
package sqlite

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/store/notify"
)

const (
	fileName = "tutti.db"
	// readers is how many reads can run beside a write.
	readers = 2
)

// Options may be left zero.
type Options struct {
	// MinFree is the free disk space, in bytes, below which Room refuses new
	// work. The default is 256 MB.
	MinFree uint64
	// Poll is how often to look for other processes' changes. The default is 80 ms.
	Poll time.Duration
}

// Store implements [store.Store].
type Store struct {
	dir    string
	holder int64
	alive  *flock.Flock // held until Close, or until the process dies
	hub    notify.Hub
	room   room
	line   line
	wrote  chan struct{}

	writing  sync.Mutex // guards writer and versions
	writer   *conn      // nil after Close
	versions versions
	readers  chan *conn // a nil one is opened when first needed

	closed    chan struct{}
	chores    sync.WaitGroup
	closeOnce sync.Once
}

var _ store.Store = (*Store)(nil)

// Open opens the store in dir, creating or upgrading it if need be.
func Open(dir string, opts Options) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{
		dir:     dir,
		room:    room{minFree: cmp.Or(opts.MinFree, 256<<20)},
		readers: make(chan *conn, readers),
		wrote:   make(chan struct{}, 1),
		closed:  make(chan struct{}),
	}
	for range readers {
		s.readers <- nil
	}
	if err := s.open(); err != nil {
		if s.writer != nil {
			s.writer.close()
		}
		s.leave()
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	var seen others
	seen.changed(s)
	s.chores.Go(s.keepLogShort)
	s.chores.Go(func() { s.poll(cmp.Or(opts.Poll, 80*time.Millisecond), seen) })
	return s, nil
}

func (s *Store) open() error {
	if err := os.MkdirAll(filepath.Join(s.dir, holdersDir), 0o700); err != nil {
		return err
	}
	// SQLite fails, rather than waits, when two processes turn on WAL at once.
	opening := flock.New(filepath.Join(s.dir, "open.lock"))
	if err := opening.Lock(); err != nil {
		return err
	}
	defer opening.Close()

	// Never open an existing file here: closing it would drop SQLite's locks.
	path := filepath.Join(s.dir, fileName)
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	if s.writer, err = openConn(path, writerSettings); err != nil {
		return err
	}
	if err := migrate(s.writer, migrations); err != nil {
		return err
	}
	return s.write(false, (*tx).join)
}

// Due implements [store.Store].
func (s *Store) Due(queue string) <-chan struct{} { return s.hub.Due(queue) }

// Watch implements [store.Store].
func (s *Store) Watch(stream string) (<-chan struct{}, func()) { return s.hub.Watch(stream) }

// Close implements [store.Store]. It is safe to repeat.
func (s *Store) Close() (err error) {
	s.closeOnce.Do(func() {
		close(s.closed)
		s.chores.Wait()
		for range readers {
			if c := <-s.readers; c != nil {
				err = errors.Join(err, c.close())
			}
		}
		s.writing.Lock()
		defer s.writing.Unlock()
		// Letting go of the lock is all it takes to give up the leases.
		s.leave()
		err = errors.Join(err, s.writer.close())
		s.writer = nil
		s.hub.Stop()
	})
	return err
}
