package service

import (
	"context"
	"iter"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/cards"
	"github.com/tutti/tutti/internal/poke"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
)

// followers passes the text that agents are writing to those who follow a run.
// Each keeps only the newest version, so a slow one costs the run nothing.
type followers struct {
	mu    sync.RWMutex
	byRun map[string][]*follower
	count int
}

// maxFollowers bounds the event streams that one process keeps open.
const maxFollowers = 10_000

type follower struct {
	mu      sync.Mutex
	texts   map[string]liveText
	written chan struct{}
}

func (f *followers) write(id string, text liveText) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, one := range f.byRun[id] {
		one.mu.Lock()
		one.texts[text.Path] = text
		one.mu.Unlock()
		poke.Send(one.written)
	}
}

func (f *followers) add(id string) (_ *follower, remove func(), err error) {
	one := &follower{texts: map[string]liveText{}, written: make(chan struct{}, 1)}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.count == maxFollowers {
		return nil, nil, view.Errorf(view.Overloaded, "There are already %d open event streams.", maxFollowers)
	}
	if f.count++; f.byRun == nil {
		f.byRun = map[string][]*follower{}
	}
	f.byRun[id] = append(f.byRun[id], one)
	return one, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.count--
		if f.byRun[id] = slices.DeleteFunc(f.byRun[id], func(other *follower) bool { return other == one }); len(f.byRun[id]) == 0 {
			delete(f.byRun, id)
		}
	}, nil
}

func (f *follower) take() map[string]liveText {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer clear(f.texts)
	return maps.Clone(f.texts)
}

// Follow yields a run's events after the one numbered since, as they happen,
// until the run or ctx ends.
func (s *Service) Follow(ctx context.Context, by run.Caller, id string, since int) iter.Seq2[view.Event, error] {
	return func(yield func(view.Event, error) bool) {
		if err := s.follow(ctx, by, id, since, func(e view.Event) bool { return yield(e, nil) }); err != nil {
			yield(view.Event{}, err)
		}
	}
}

// Await returns a run once it has ended, or as it stands when the wait is over.
func (s *Service) Await(ctx context.Context, by run.Caller, id string, wait time.Duration) (view.Run, error) {
	if wait > 0 {
		waiting, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		// A failure only cuts the wait short. If it matters, Run meets it too.
		_ = s.follow(waiting, by, id, math.MaxInt, func(view.Event) bool { return true })
	}
	return s.Run(ctx, by, id)
}

// quiet is how long a follower keeps a run's state with no news of it. Reading the
// journal again costs less than a copy for every idle stream.
const quiet = time.Second

// reader turns a journal into events as it grows.
type reader struct {
	id          string
	read, since int
	state       *run.State // nil while the run is quiet
}

func (r *reader) next(ctx context.Context, db store.Store) ([]run.Event, error) {
	events, err := run.Read(ctx, db, r.id, r.read)
	if len(events) > 0 && r.state == nil {
		if r.state, r.since = run.NewState(r.id), max(r.since, r.read); r.read > 0 {
			r.read = 0
			events, err = run.Read(ctx, db, r.id, 0)
		}
	}
	r.read += len(events)
	return events, err
}

func (s *Service) follow(ctx context.Context, by run.Caller, id string, since int, yield func(view.Event) bool) error {
	st, err := s.visible(ctx, by, id)
	if err != nil {
		return err
	}
	r := reader{id: st.ID, since: since}
	changed, stop := s.Store.Watch(run.Stream(r.id))
	defer stop()
	live, remove, err := s.followers.add(r.id)
	if err != nil {
		return err
	}
	defer remove()
	defer s.hearOthers(r.id)()
	idle, turnEnds := time.NewTimer(quiet), map[string]int{}
	for {
		// Text is taken first, so that the step it belongs to is in what is read next.
		texts := live.take()
		events, err := r.next(ctx, s.Store)
		if err != nil {
			return err
		}
		for _, e := range events {
			r.state.Apply(e)
			if step := writer(e); step != "" {
				turnEnds[step] = r.state.Length
			}
			if r.state.Length <= r.since {
				continue
			}
			if v := s.eventView(r.state, e); v.Type != "" && !yield(v) {
				return nil
			}
		}
		if len(events) > 0 {
			if idle.Reset(quiet); r.state.Root.Result != nil {
				return nil
			}
			if stalled(r.state) {
				e := view.Event{Type: view.RunStalled, At: time.Now(), Run: new(s.view(r.state))}
				if r.state = nil; !yield(e) {
					return nil
				}
			}
		}
		for step, text := range texts {
			e := view.Event{Type: view.TextWritten, At: time.Now(), Path: step, Text: s.Crew().Mask.Partial(text.Text), Reply: text.Reply}
			if text.After >= turnEnds[step] && !yield(e) { // A turn's text must not come after its end.
				return nil
			}
		}
		select {
		case <-changed:
		case <-live.written:
		case <-idle.C:
			r.state = nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// writer is the step whose writing an event ends, if any.
func writer(e run.Event) string {
	switch e.Type {
	case run.Turned:
		return path.Dir(e.Path)
	case run.Ended:
		return e.Path
	}
	return ""
}

// stalled reports whether nothing more will happen until a person answers.
func stalled(st *run.State) bool {
	return slices.ContainsFunc(st.Open, func(n *run.Node) bool { return n.Wait != nil }) &&
		!slices.ContainsFunc(st.Steps, func(n *run.Node) bool { return cards.StepStatus(st, n) == view.Running })
}

func (s *Service) eventView(st *run.State, e run.Event) view.Event {
	v, n := view.Event{Seq: st.Length, At: e.At, Path: e.Path}, st.Node(e.Path)
	switch e.Type {
	case run.Planned:
		v.Type, v.Run = view.RunPlanned, new(s.view(st))
	case run.Started:
		v.Type, v.Step = view.StepStarted, new(stepView(st, n))
	case run.Ended, run.Reused:
		v.Type, v.Step = view.StepEnded, new(stepView(st, n))
	case run.Turned:
		if e.Turn.Message.Text != "" {
			v.Type, v.Path, v.Text = view.TurnEnded, writer(e), e.Turn.Message.Text
		}
	case run.Proposed:
		if step, first := strings.CutSuffix(e.Path, firstStart); first && st.Node(step).Step != nil {
			v.Type, v.Path, v.Step = view.ToolCalled, step, new(stepView(st, st.Node(step)))
		}
	case run.Replied:
		v.Type, v.Text = view.EarlyReply, n.Result.Output
	case run.Asked:
		v.Type, v.Wait = view.WaitOpened, new(s.waitView(st, n))
	case run.Decided:
		v.Type, v.Wait = view.WaitClosed, new(s.waitView(st, n))
	case run.Blocked:
		v.Type, v.Text = view.RunBlocked, e.Text
	case run.Finished:
		v.Type, v.Run = view.RunFinished, new(s.view(st))
	}
	return v
}
