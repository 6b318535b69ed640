// Package scheduler runs plans durably. Each run that has work to do has one
// driver. The driver makes a pass over the run's state, which yields events and
// jobs; it commits the events, starts the jobs, and makes another pass when one
// ends. A pass is the same on a fresh run and on a replayed one, so a restart
// needs no code of its own.
package scheduler

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/tutti/tutti/classifier"
	"github.com/tutti/tutti/internal/agent"
	"github.com/tutti/tutti/internal/ledger"
	"github.com/tutti/tutti/internal/people"
	"github.com/tutti/tutti/internal/poke"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/secret"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/scheduler/gate"
	"github.com/tutti/tutti/team"
)

// Crew is a team, ready to work. A reload replaces it whole.
type Crew struct {
	Team       *team.Team
	Models     map[string]agent.Model
	Classifier *classifier.Classifier
	Gate       *gate.Gate
	People     *people.Directory
	Mask       *secret.Masker
	Budget     *ledger.Budget
}

// Observer makes what happens in runs visible. It must not keep a state.
type Observer interface {
	// Record adds to the batch that commits the events, already applied to s.
	Record(tx *store.Tx, s *run.State, events []run.Event)
	// Progress is called now and then for a run that has lasted over a second.
	// With onlyIfShown it has mostly waited, which is no reason to start showing it.
	Progress(s *run.State, onlyIfShown bool)
	// Writing returns what takes the unmasked text of an agent's turn so far, or
	// nil. For a reply, that text will be the run's answer unless tools are called.
	Writing(s *run.State, path string, reply bool) func(soFar string)
}

// Options configure a Scheduler.
type Options struct {
	Store    store.Store
	Crew     func() *Crew
	Observer Observer
	// Gather fetches a request's attachments and thread. Its error is for the person.
	Gather func(ctx context.Context, r run.Request) (run.Request, error)
	// Dir holds what stays on this host: workspaces, and the locks of commands.
	Dir string
	// Local drives only the runs that this process starts or answers, and keeps
	// them while they wait.
	Local bool
	// Served tells a Local scheduler whether a server is there to carry on with
	// the runs that it answers.
	Served func() bool
	Log    zerolog.Logger
}

// Scheduler is safe for concurrent use.
type Scheduler struct {
	Options
	host string
	// alive ends when the scheduler is aborted, and thinking, which bounds model
	// calls, ends a little while after it starts to drain.
	alive, thinking     context.Context
	abort, stopThinking context.CancelFunc
	draining            atomic.Bool

	mu      sync.Mutex
	drivers map[string]*driver
	busy    int         // drivers that have a place
	backlog [queues]int // about how many runs wait for one
	senders map[string]*rate.Limiter
	freed   chan struct{}
	idle    *sync.Cond
	claims  sync.WaitGroup
}

// New starts a scheduler, which takes up unfinished runs at once.
func New(o Options) *Scheduler {
	s := &Scheduler{Options: o, drivers: map[string]*driver{}, senders: map[string]*rate.Limiter{}, freed: make(chan struct{}, 1)}
	// Commands hold their locks in Dir, so two folders on one machine are two hosts.
	name, _ := os.Hostname()
	s.host = name + ":" + o.Dir
	s.idle = sync.NewCond(&s.mu)
	s.alive, s.abort = context.WithCancel(context.Background())
	s.thinking, s.stopThinking = context.WithCancel(s.alive)
	s.claims.Go(s.claimLoop)
	return s
}

// thinkingGrace is how long a stop waits for model calls, which are safe to
// repeat but cost money.
const thinkingGrace = 5 * time.Second

// Stop starts nothing new and waits for running commands. If ctx ends first it
// leaves them running, as a crash would.
func (s *Scheduler) Stop(ctx context.Context) {
	s.draining.Store(true)
	defer time.AfterFunc(thinkingGrace, s.stopThinking).Stop()
	defer context.AfterFunc(ctx, s.abort)()
	s.mu.Lock()
	for _, d := range s.drivers {
		d.wake()
	}
	for len(s.drivers) > 0 {
		s.idle.Wait()
	}
	s.mu.Unlock()
	s.abort()
	s.claims.Wait()
}

// Load returns how many runs are at work here, and about how many wait for a place.
func (s *Scheduler) Load() (working, backlog int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.drivers), s.waiting()
}

// resume makes sure that a run's driver, new or not, looks at its journal again.
func (s *Scheduler) resume(q queue, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d := s.drivers[id]; d != nil {
		d.stale.Store(true)
		d.wake()
	} else if !s.draining.Load() || len(s.drivers) > 0 { // While Stop waits, a driver hands it back.
		s.busy++
		go s.register(q, id).drive()
	}
}

// register adds a driver. The caller holds mu, and has counted it as busy.
func (s *Scheduler) register(q queue, id string) *driver {
	d := &driver{Scheduler: s, id: id, queue: q, since: time.Now(), poke: make(chan struct{}, 1)}
	s.drivers[id] = d
	return d
}

// retire removes a driver, unless news has come for it.
func (s *Scheduler) retire(d *driver) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.stale.Load() && !s.draining.Load() {
		return false
	}
	delete(s.drivers, d.id)
	if !d.deferred {
		s.busy--
	}
	if s.waiting() > 0 {
		poke.Send(s.freed)
	}
	if len(s.drivers) == 0 {
		s.idle.Broadcast()
	}
	return true
}
