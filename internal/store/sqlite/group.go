package sqlite

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/poke"
	"github.com/tutti/tutti/internal/store"
)

// line is the writes that wait for a transaction. Whoever is first in line
// commits for everyone behind, so a lone write involves no other goroutine.
type line struct {
	mu      sync.Mutex
	waiting []*write
	led     bool
}

type write struct {
	// apply must return ErrConflict before it has changed anything. It may run twice.
	apply func(*tx) error
	sync  bool
	err   error
	turn  chan bool // true to lead, false when err is set
}

// tx is a write transaction, and whom to tell once it has committed.
type tx struct {
	*conn
	store    *Store
	now      int64
	appended []string
	due      []dueTime
	reaped   bool
}

type dueTime struct {
	queue string
	at    int64
}

// write returns when apply has been committed or has failed, and never sooner.
func (s *Store) write(sync bool, apply func(*tx) error) error {
	w := &write{apply: apply, sync: sync}
	if s.line.enter(w) {
		if lead := <-w.turn; !lead {
			return w.err
		}
		// There is a crowd. Those who are ready to run may as well join this group.
		runtime.Gosched()
	}
	s.writing.Lock()
	group := s.line.take()
	s.commitGroup(group)
	s.writing.Unlock()
	s.line.passOn()
	for _, follower := range group[1:] {
		follower.turn <- false
	}
	return w.err
}

// enter reports whether w must wait for its turn.
func (l *line) enter(w *write) (wait bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if wait, l.led = l.led, true; wait {
		w.turn = make(chan bool, 1)
	}
	l.waiting = append(l.waiting, w)
	return wait
}

func (l *line) take() (group []*write) {
	l.mu.Lock()
	defer l.mu.Unlock()
	group, l.waiting = l.waiting, nil
	return group
}

func (l *line) passOn() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.led = len(l.waiting) > 0; l.led {
		l.waiting[0].turn <- true
	}
}

// commitGroup sets the err of every write.
func (s *Store) commitGroup(group []*write) {
	t, err := s.transact(group)
	if err == nil {
		t.announce()
		return
	}
	s.versions = versions{} // their reservation may have been rolled back
	for i, w := range group {
		w.err = err
		// One large batch on a full disk must not take the small ones with it.
		if len(group) > 1 && errors.Is(err, store.ErrFull) {
			s.commitGroup(group[i : i+1])
		}
	}
}

func (s *Store) transact(group []*write) (*tx, error) {
	if s.writer == nil {
		return nil, store.ErrClosed
	}
	if slices.ContainsFunc(group, func(w *write) bool { return w.sync }) {
		if err := s.writer.script("PRAGMA synchronous = FULL"); err != nil {
			return nil, err
		}
		defer func() { _ = s.writer.script("PRAGMA synchronous = NORMAL") }() // failing only costs speed
	}
	t := &tx{conn: s.writer, store: s}
	return t, t.transaction("BEGIN IMMEDIATE", func() error {
		t.now = time.Now().UnixMicro()
		for _, w := range group {
			if w.err = w.apply(t); w.err != nil && !errors.Is(w.err, store.ErrConflict) {
				return w.err
			}
		}
		return nil
	})
}

func (t *tx) announce() {
	poke.Send(t.store.wrote)
	hub := &t.store.hub
	for _, stream := range t.appended {
		hub.Appended(stream)
	}
	for _, d := range t.due {
		hub.DueAt(d.queue, time.UnixMicro(d.at))
	}
	if t.reaped {
		hub.Everything()
	}
}
