package service

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
)

// followers passes the text that agents are writing to those who follow a run.
// Each keeps only the newest version, so a slow one costs the run nothing.
type followers struct {
	mu    sync.RWMutex
	byRun map[string][]*follower
}

type follower struct {
	mu      sync.Mutex
	texts   map[string]view.Event
	written chan struct{}
}

func (f *followers) write(id, path, text string, reply bool) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, one := range f.byRun[id] {
		one.mu.Lock()
		one.texts[path] = view.Event{Type: view.TextWritten, At: time.Now(), Path: path, Text: text, Reply: reply}
		one.mu.Unlock()
		select {
		case one.written <- struct{}{}:
		default:
		}
	}
}

func (f *followers) add(id string) (_ *follower, remove func()) {
	one := &follower{texts: map[string]view.Event{}, written: make(chan struct{}, 1)}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byRun == nil {
		f.byRun = map[string][]*follower{}
	}
	f.byRun[id] = append(f.byRun[id], one)
	return one, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.byRun[id] = slices.DeleteFunc(f.byRun[id], func(other *follower) bool { return other == one }); len(f.byRun[id]) == 0 {
			delete(f.byRun, id)
		}
	}
}

func (f *follower) take() []view.Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer clear(f.texts)
	return slices.Collect(maps.Values(f.texts))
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

func (s *Service) follow(ctx context.Context, by run.Caller, id string, since int, yield func(view.Event) bool) error {
	st, err := s.visible(ctx, by, id)
	if err != nil {
		return err
	}
	st = run.NewState(st.ID)
	changed, stop := s.Store.Watch(run.Stream(st.ID))
	defer stop()
	live, remove := s.followers.add(st.ID)
	defer remove()
	for {
		// Text is taken first, so that the step it belongs to is in what is read next.
		texts := live.take()
		events, err := run.Read(ctx, s.Store, st.ID, st.Length)
		if err != nil {
			return err
		}
		for _, e := range events {
			if st.Apply(e); st.Length <= since {
				continue
			}
			if v := s.eventView(st, e); v.Type != "" && !yield(v) {
				return nil
			}
		}
		if st.Root.Result != nil {
			return nil
		}
		for _, e := range texts {
			if e.Text = s.Crew().Mask.Partial(e.Text); st.Node(e.Path).Result == nil && !yield(e) {
				return nil
			}
		}
		select {
		case <-changed:
		case <-live.written:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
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
