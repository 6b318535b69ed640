package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/tutti/tutti/gateway/chat"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/store/redis"
	"github.com/tutti/tutti/internal/workspace"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/webhooks"
)

const (
	serveLock = "serve.lock"
	// choresRole is what one replica does for all. Whoever serves stands for it.
	choresRole = "chores"

	sweepEvery = 6 * time.Hour
	// GitHub keeps deliveries for three days.
	missedEvery, missedReach = 5 * time.Minute, 72 * time.Hour
)

// server is what only a serving gateway has.
type server struct {
	*Gateway
	lock *flock.Flock // nil on a shared store
	// main serves everything, and hooks, if any, the signed routes alone.
	main, hooks net.Listener
	http        []*http.Server

	// intake ends when the server stops taking work. It is nil before Serve.
	intake    context.Context
	listening map[string]*listener
	tasks     sync.WaitGroup
}

type listener struct {
	channel channel
	stop    context.CancelFunc
	done    chan struct{}
}

// newServer claims the folder and the ports, before any work is taken up.
func newServer(g *Gateway, t *team.Team) (_ *server, err error) {
	s := &server{Gateway: g, listening: map[string]*listener{}}
	if !isShared(t.Store) {
		// A command that asks whether a server runs holds the lock for a moment.
		ctx, cancel := context.WithTimeout(context.Background(), 300*time.Millisecond)
		defer cancel()
		s.lock = flock.New(filepath.Join(g.dir, serveLock))
		if ok, err := s.lock.TryLockContext(ctx, 10*time.Millisecond); err != nil && ctx.Err() == nil {
			return nil, err
		} else if !ok {
			return nil, fmt.Errorf("another tutti serve is already running on %s", g.dir)
		}
	}
	if s.main, err = net.Listen("tcp", t.Listen); err == nil && t.WebhookListen != "" {
		s.hooks, err = net.Listen("tcp", t.WebhookListen)
	}
	if err != nil {
		s.close()
		return nil, errors.Join(err, s.unlock())
	}
	return s, nil
}

// Served reports whether some gateway is serving this store.
func (g *Gateway) Served() bool {
	if g.server != nil {
		return true
	}
	if g.shared != nil {
		filled, _ := g.shared.Filled(context.Background(), choresRole) // In doubt, none is.
		return filled
	}
	lock := flock.New(filepath.Join(g.dir, serveLock))
	free, err := lock.TryRLock()
	_ = lock.Unlock() // Closing the file has let go of it.
	return err == nil && !free
}

// Addr is the address that a Server listens on.
func (g *Gateway) Addr() net.Addr { return g.server.main.Addr() }

// Serve takes work from the channels, webhooks and schedules until ctx ends.
// Runs carry on until Close.
func (g *Gateway) Serve(ctx context.Context) error {
	s := g.server
	if s == nil {
		return errors.New("the gateway was not opened as a Server")
	}
	s.startHTTP()
	g.reloading.Lock()
	s.intake = ctx
	s.apply(ctx, g.current.Load())
	g.reloading.Unlock()
	s.tasks.Go(func() { g.service.ServeJobs(ctx) })
	s.tasks.Go(func() { g.service.Watch(ctx) })
	s.tasks.Go(func() { s.alone(ctx, redis.Role{Name: choresRole}, s.chores) })
	if s.shared != nil { // Each replica has a disk of its own.
		s.tasks.Go(func() { s.every(ctx, time.Hour, sweepEvery, "cannot remove idle workspaces", s.sweepWorkspaces) })
	}
	g.log.Info().Str("team", g.Team().Name).Stringer("listen", g.Addr()).Msg("serving")
	<-ctx.Done()
	g.log.Info().Msg("stopping: taking no new work, and waiting for running commands")
	g.reloading.Lock()
	defer g.reloading.Unlock()
	s.tasks.Wait()
	return nil
}

// apply brings the listeners and jobs in line with a configuration. The caller
// holds reloading.
func (s *server) apply(ctx context.Context, a *assembly) {
	if s.intake == nil || s.intake.Err() != nil {
		return
	}
	for name, l := range s.listening {
		if a.channels[name].Channel != l.channel.Channel || isClosed(l.done) {
			l.stop()
			<-l.done
			delete(s.listening, name)
		}
	}
	for name, c := range a.channels {
		if s.listening[name] == nil {
			s.listening[name] = s.listen(name, c)
		}
	}
	for _, warning := range a.crew.Team.Warnings() {
		s.log.Warn().Msg(warning)
	}
	if err := s.service.Adopt(ctx); err != nil {
		s.log.Error().Err(err).Msg("cannot take in the file's jobs, caps and freezes")
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// listen runs one channel. Its failure shows in the health report, and stops nothing else.
func (s *server) listen(name string, c channel) *listener {
	ctx, stop := context.WithCancel(s.intake)
	l := &listener{channel: c, stop: stop, done: make(chan struct{})}
	s.tasks.Go(func() {
		defer close(l.done)
		listen := func(ctx context.Context) {
			if err := c.Listen(ctx, chat.NewSink(s.service, name)); ctx.Err() == nil {
				s.service.ChannelHealth(name, fmt.Errorf("stopped until the next reload: %w", err))
			}
		}
		if c.path != "" { // Its platform may post to any replica.
			listen(ctx)
			return
		}
		// Discord does not send again what nobody heard, and bears two connections.
		s.alone(ctx, redis.Role{Name: name, Stubborn: name == "discord", Standby: func() { s.service.ChannelStandby(name) }}, listen)
	})
	return l
}

// alone runs work in one replica at a time.
func (s *server) alone(ctx context.Context, role redis.Role, work func(context.Context)) {
	if s.shared != nil {
		s.shared.Play(ctx, role, work)
	} else {
		work(ctx)
	}
}

func (s *server) chores(ctx context.Context) {
	var both sync.WaitGroup
	defer both.Wait()
	both.Go(func() { s.every(ctx, 0, missedEvery, "cannot ask GitHub for missed deliveries", s.askForMissed) })
	interval := min(sweepEvery, max(s.Team().Limits.Retention.Duration, time.Second))
	s.every(ctx, min(time.Minute, interval), interval, "cannot apply retention", func(ctx context.Context) error {
		err := s.service.Sweep(ctx, time.Now())
		idle, failure := s.service.SweepWorkspaces(time.Now())
		return errors.Join(err, failure, workspace.Sweep(ctx, s.db, idle))
	})
}

func (s *server) sweepWorkspaces(context.Context) error {
	_, err := s.service.SweepWorkspaces(time.Now())
	return err
}

func (s *server) every(ctx context.Context, first, interval time.Duration, failure string, work func(context.Context) error) {
	for wait := first; ; wait = interval {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
		if err := work(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn().Err(err).Msg(failure)
		}
	}
}

func (s *server) askForMissed(ctx context.Context) (err error) {
	a := s.current.Load()
	for _, route := range a.crew.Team.Webhooks {
		if route.GitHub != nil {
			err = errors.Join(err, s.redeliver(ctx, route.Path, a.routes[route.Path]))
		}
	}
	return err
}

// redeliver has GitHub send again what failed since the last look. It never
// reaches back to before the route was first served.
func (s *server) redeliver(ctx context.Context, path string, route *webhooks.Route) error {
	var failure error
	err := store.Update(ctx, s.db, func(tx *store.Tx) error {
		now, key := time.Now(), "missed/"+path
		since := now
		if tx.Load(key, &since); now.Sub(since) > missedReach {
			since = now.Add(-missedReach)
		}
		var asked int
		// Until none is left, the same stretch is looked at again.
		if asked, failure = route.Missed(ctx, since); asked > 0 {
			s.log.Info().Str("route", path).Int("deliveries", asked).Msg("asked GitHub to deliver again")
		} else if failure == nil && now.Sub(since) > missedEvery {
			since = now.Add(-missedEvery)
		}
		tx.Save(key, since) // A first look marks the start even if it fails.
		return nil
	})
	return errors.Join(failure, err)
}

func (s *server) close() {
	for _, srv := range s.http {
		_ = srv.Close() // Nothing is left to do about a failure.
	}
	for _, l := range []net.Listener{s.main, s.hooks} {
		if l != nil {
			_ = l.Close() // It may be closed already.
		}
	}
}

func (s *server) unlock() error {
	if s.lock == nil {
		return nil
	}
	return s.lock.Unlock()
}
