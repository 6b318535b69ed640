package scheduler

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/scheduler/gate"
)

var (
	// ErrOver means that the run has already ended.
	ErrOver = errors.New("that run has already ended")
	// ErrClosed means that the wait has been decided, or never existed.
	ErrClosed = errors.New("that is no longer waiting for an answer")
	// ErrLate means that an album's run has gone ahead without this part.
	ErrLate = errors.New("the run has already begun")
)

// amend adds events to a run from outside its driver, in any process. The append
// expects the length that change saw, so of two rival answers only one counts.
func (s *Scheduler) amend(ctx context.Context, id string, change func(*journal) error) error {
	return store.Update(ctx, s.Store, func(tx *store.Tx) error {
		state, err := run.Load(ctx, s.Store, id)
		if err != nil {
			return err
		}
		j := newJournal(tx, state, s.Crew())
		if err := change(j); err != nil || len(j.events) == 0 {
			return err
		}
		j.flush(s.Observer)
		q := queueOf(&state.Request)
		tx.Task(store.Wake, q.String(), id, j.now)
		if !s.Local || !s.Served() {
			// A person is waiting, so this goes ahead of any backlog.
			tx.Committed(func() { s.resume(q, id) })
		}
		return nil
	})
}

// Answer gives a person's answer to the wait at path, and returns the decision
// if it brought one about. An answer that does not count is a *gate.Refusal.
func (s *Scheduler) Answer(ctx context.Context, id, path string, a run.Answer) (*run.Decision, error) {
	var decision *run.Decision
	err := s.amend(ctx, id, func(j *journal) (err error) {
		n := j.state.Node(path)
		if n.Wait == nil || n.Decision != nil {
			return ErrClosed
		}
		if a.Press != "" && slices.ContainsFunc(n.Answers, func(b run.Answer) bool { return b.Press == a.Press }) {
			return &gate.Refusal{Reason: "That has been counted."}
		}
		if decision, err = j.crew.Gate.Judge(ctx, j.state, n, a, j.now); err != nil {
			return err
		}
		j.emit(run.Event{Type: run.Answered, Path: path, Answer: &a})
		if decision != nil {
			j.emit(run.Event{Type: run.Decided, Path: path, Decision: decision})
		}
		j.tx.Sync = true
		return nil
	})
	return decision, err
}

// Cancel winds a run down: its commands are stopped and its waits withdrawn.
func (s *Scheduler) Cancel(ctx context.Context, id, why string) error {
	return s.amend(ctx, id, func(j *journal) error {
		if j.state.Root.Result != nil {
			return ErrOver
		}
		if j.state.Cancel == "" {
			j.emit(run.Event{Type: run.Cancelling, Text: why})
			j.tx.Sync = true
		}
		return nil
	})
}

// Withdraw makes a run stop wherever it waits, or would, for an approval or a lock.
// Whatever it is doing is left to finish.
func (s *Scheduler) Withdraw(ctx context.Context, id, why string) error {
	return s.amend(ctx, id, func(j *journal) error {
		if j.state.Root.Result == nil && j.state.Obsolete == "" {
			j.emit(run.Event{Type: run.Obsoleted, Text: why})
		}
		return nil
	})
}

// albumPause is how long an album's run waits for another part.
const albumPause = time.Second

// Attach adds another part of an album, known by key, to its run.
func (s *Scheduler) Attach(ctx context.Context, id, key string, more run.Request) error {
	return s.amend(ctx, id, func(j *journal) error {
		if j.tx.Load(SeenPrefix+key, &Seen{}).Version != 0 {
			return nil
		}
		if j.state.Gathered || j.state.Root.Result != nil {
			return ErrLate
		}
		MarkSeen(j.tx, key, id)
		j.emit(run.Event{Type: run.Attached, Request: &more})
		return nil
	})
}
