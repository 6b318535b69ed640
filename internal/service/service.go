// Package service is what people and triggers can do with Tutti, and who may do
// it. Every way in calls these same methods. Errors meant for the caller are
// *view.Error.
package service

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/outbox"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/scheduler"
	"github.com/tutti/tutti/scheduler/cron"
	"github.com/tutti/tutti/scheduler/gate"
	"github.com/tutti/tutti/team"
)

// Options configure a Service.
type Options struct {
	Store store.Store
	// Relay is nil unless the store is shared by replicas.
	Relay Relay
	// Crew and Channel return what is in force; Channel gives nil for an unknown name.
	Crew    func() *scheduler.Crew
	Channel func(name string) channels.Channel
	// Dir, Local and Served are as for the scheduler.
	Dir    string
	Local  bool
	Served func() bool
	// Ended, if set, is told of each run that this process has ended. It must not block.
	Ended func(*run.State)
	Log   zerolog.Logger
}

// Service is safe for concurrent use.
type Service struct {
	Options
	scheduler *scheduler.Scheduler
	outbox    *outbox.Outbox
	cron      *cron.Cron
	followers followers
	// health holds each listening channel's state, as a string.
	health sync.Map
	// toldOf holds when a chat's failed delivery was last announced.
	toldOf *lru.Cache[string, time.Time]
	// refusals and strays limit what anyone at all can have written to the store.
	refusals, strays  *rate.Limiter
	alerting, sealing sync.Mutex
	sealDue           atomic.Bool
}

// New starts the scheduler and the outbox.
func New(o Options) *Service {
	s := &Service{Options: o, refusals: rate.NewLimiter(10, 1000), strays: rate.NewLimiter(1, 100)}
	s.toldOf, _ = lru.New[string, time.Time](1024) // It fails only for a size below 1.
	s.outbox = outbox.New(outbox.Options{Store: o.Store, Sender: s.sender, Failed: s.undeliverable, Local: o.Local, Log: o.Log})
	s.cron = &cron.Cron{Store: o.Store, Team: s.Team, Start: s.startJob, Missed: s.missedJob, Log: o.Log}
	s.scheduler = scheduler.New(scheduler.Options{
		Store: o.Store, Crew: o.Crew, Observer: recorder{s}, Gather: s.gather,
		Dir: o.Dir, Local: o.Local, Served: o.Served, Log: o.Log,
	})
	return s
}

// Team is the configuration in force.
func (s *Service) Team() *team.Team { return s.Crew().Team }

// Adopt takes in the file, at start and after a reload: its jobs, and the caps and
// freezes that may no longer hold a run up.
func (s *Service) Adopt(ctx context.Context) error {
	return errors.Join(s.cron.Sync(ctx), control.WakeAll(ctx, s.Store))
}

// Drain starts nothing new and waits for running commands, until ctx ends.
func (s *Service) Drain(ctx context.Context) { s.scheduler.Stop(ctx) }

// Flush sends what is left to say, until ctx ends, and stops the outbox.
func (s *Service) Flush(ctx context.Context) {
	s.outbox.Stop(ctx)
	s.seal()
}

// public gives the errors that callers may see their codes and words.
func public(err error) error {
	if refusal, ok := errors.AsType[*gate.Refusal](err); ok {
		if refusal.Forbidden {
			return view.Errorf(view.Forbidden, "%s", refusal)
		}
		return view.Errorf(view.Invalid, "%s", refusal)
	}
	switch {
	case errors.Is(err, scheduler.ErrBusy), errors.Is(err, store.ErrFull):
		return view.Errorf(view.Overloaded, "I can't take this now: %s. Nothing was started, so please send it again later.", err)
	case errors.Is(err, run.ErrNotFound):
		return view.Errorf(view.NotFound, "There is no such run.")
	case errors.Is(err, cron.ErrNoJob):
		return view.Errorf(view.NotFound, "There is no such job.")
	case errors.Is(err, scheduler.ErrOver):
		return view.Errorf(view.Conflict, "That run has already ended.")
	case errors.Is(err, scheduler.ErrClosed):
		return view.Errorf(view.Conflict, "That is no longer waiting for an answer.")
	}
	return err
}
