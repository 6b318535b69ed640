// Package gateway wires Tutti's parts together, and is its Go API. Open a team,
// then either Serve it or drive it through a Client.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/eval"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/store/redis"
	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/scheduler"
	"github.com/tutti/tutti/team"
)

// Options may be left zero.
type Options struct {
	// Server makes the gateway take up all unfinished work in its store, and lets
	// it Serve. Otherwise it drives only the runs that its own clients start or answer.
	Server bool
	// Log takes one JSON object a line, with secrets masked. LogLevel is debug,
	// info (the default), warn or error.
	Log      io.Writer
	LogLevel string

	// wrap, if set, stands between the gate and each tool, and adapt between the
	// gateway and its store.
	wrap  func(tool.Tool) tool.Tool
	adapt func(store.Store) store.Store
	// wrapAgent stands before an agent that brings its own tools.
	wrapAgent func(eval.Remote) eval.Remote
	// deviceDir, if set, is where a scratch gateway finds the real one's key for OpenClaw.
	deviceDir string
}

// Gateway is a team at work. It is safe for concurrent use.
type Gateway struct {
	options   Options
	log       zerolog.Logger
	db        store.Store
	shared    *redis.Store // db, if it is one that replicas share
	dir       string
	service   *service.Service
	server    *server // nil unless options.Server
	telemetry telemetry
	openClaws openClaws

	// current is replaced whole by a reload, under reloading.
	current   atomic.Pointer[assembly]
	reloading sync.Mutex
	// retired are the MCP servers of earlier configurations, which may have calls in flight.
	retired []mcpServer
	close   sync.Once
}

// Open opens a team's store and starts working. Close it when done.
func Open(t *team.Team, options Options) (_ *Gateway, err error) {
	g := &Gateway{options: options, log: zerolog.Nop(), dir: localDir(t)}
	if options.Log != nil {
		level, err := zerolog.ParseLevel(strings.ToLower(options.LogLevel))
		if err != nil {
			return nil, fmt.Errorf("the log level %q is not debug, info, warn or error", options.LogLevel)
		}
		if level == zerolog.NoLevel {
			level = zerolog.InfoLevel
		}
		g.log = zerolog.New(maskedLog{g, options.Log}).Level(level).With().Timestamp().Logger()
	}
	if err := makeDir(g.dir); err != nil {
		return nil, err
	}
	if options.Server {
		if g.server, err = newServer(g, t); err != nil {
			return nil, err
		}
	}
	defer func() {
		if err != nil {
			_ = g.release() // The first error is the one to report.
		}
	}()
	if g.db, err = openStore(context.Background(), t); err != nil {
		return nil, err
	}
	var relay service.Relay
	if g.shared, _ = g.db.(*redis.Store); g.shared != nil {
		relay = g.shared
	}
	if options.adapt != nil {
		g.db = options.adapt(g.db)
	}
	a, err := g.assemble(t)
	if err != nil {
		return nil, err
	}
	g.current.Store(a)
	g.telemetry.start(g)
	g.service = service.New(service.Options{
		Store: g.db, Relay: relay, Dir: g.dir, Local: !options.Server, Served: g.Served, Ended: g.ended, Log: g.log,
		Crew:    func() *scheduler.Crew { return g.current.Load().crew },
		Channel: func(name string) channels.Channel { return g.current.Load().channels[name].Channel },
	})
	return g, nil
}

func (g *Gateway) ended(st *run.State) {
	g.telemetry.ended(st)
	g.abortOpenClaw(st)
}

// Check builds a team's models and tools without opening anything, and so finds
// the faults in files that the configuration names.
func Check(t *team.Team) error {
	g := &Gateway{log: zerolog.Nop(), dir: localDir(t)}
	a, err := g.assemble(t)
	if err != nil {
		return err
	}
	return a.knowledge.Check()
}

// Team is the configuration in force.
func (g *Gateway) Team() *team.Team { return g.current.Load().crew.Team }

// Reload puts another configuration in force, without dropping a run. After an
// error the old one still holds.
func (g *Gateway) Reload(ctx context.Context, t *team.Team) error {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	if old := g.Team(); t.Store != old.Store || t.Listen != old.Listen || t.WebhookListen != old.WebhookListen {
		return errors.New("store, listen and webhook_listen change only with a restart")
	}
	a, err := g.assemble(t)
	if err != nil {
		return err
	}
	for name, server := range g.current.Swap(a).servers {
		if a.servers[name] != server {
			server.Retire()
			g.retired = append(g.retired, server)
		}
	}
	if g.server != nil {
		g.server.apply(ctx, a)
	}
	return nil
}

// flushTime is how long a stop waits for the last messages. The rest stay stored.
const flushTime = 5 * time.Second

// Close starts nothing new, lets running commands finish and closes the store.
// If ctx ends first, commands are left running, as by a crash.
func (g *Gateway) Close(ctx context.Context) (err error) {
	g.close.Do(func() {
		g.service.Drain(ctx)
		g.reloading.Lock()
		defer g.reloading.Unlock()
		for _, server := range slices.AppendSeq(g.retired, maps.Values(g.current.Load().servers)) {
			server.Close()
		}
		ctx, cancel := context.WithTimeout(ctx, flushTime)
		defer cancel()
		g.service.Flush(ctx)
		g.telemetry.stop(ctx)
		err = g.release()
	})
	return err
}

func (g *Gateway) release() (err error) {
	g.openClaws.close()
	if g.server != nil {
		g.server.close()
	}
	if g.db != nil {
		err = g.db.Close()
	}
	if g.server != nil {
		err = errors.Join(err, g.server.unlock())
	}
	return err
}

type maskedLog struct {
	gateway *Gateway
	to      io.Writer
}

func (m maskedLog) Write(line []byte) (int, error) {
	masked := line
	if a := m.gateway.current.Load(); a != nil {
		masked = a.crew.Mask.Bytes(line)
	}
	_, err := m.to.Write(masked)
	return len(line), err
}
