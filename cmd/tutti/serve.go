package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/tutti/tutti/gateway"
)

func (a *app) serveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "serve", Short: "Run the gateway", Args: cobra.NoArgs,
		Long: "Run the gateway. SIGHUP reloads the file. SIGTERM stops it once running commands have ended; a second one stops it at once.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			stopProfile, err := profile(os.Getenv("TUTTI_CPU_PROFILE"))
			if err != nil {
				return err
			}
			defer stopProfile()
			// The live heap is a few MB, so Go would collect it every few dozen messages. These pages,
			// never touched, put that off by a fixed amount, where GOGC would multiply a large heap.
			defer runtime.KeepAlive(make([]byte, 8<<20))
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			serving, stop := interruptible(cmd.Context())
			defer stop()
			t, err := a.load()
			if err != nil {
				return err
			}
			g, err := gateway.Open(t, gateway.Options{Server: true, Log: a.log(), LogLevel: logLevel("info")})
			if err != nil {
				return usageError{err}
			}
			go func() {
				for range hangups {
					a.reload(serving, g)
				}
			}()
			err = g.Serve(serving)
			draining, stopNow := interruptible(cmd.Context())
			defer stopNow()
			return errors.Join(err, g.Close(draining))
		},
	}
}

func (a *app) reload(ctx context.Context, g *gateway.Gateway) {
	t, err := a.load()
	if err == nil {
		err = g.Reload(ctx, t)
	}
	log := zerolog.New(a.log()).With().Timestamp().Logger()
	if err != nil {
		log.Error().Err(err).Msg("not reloaded: the old configuration still holds")
	} else {
		log.Info().Msg("reloaded")
	}
}

// profile writes a CPU profile to the file at path, if one is named, until stop.
func profile(path string) (stop func(), err error) {
	if path == "" {
		return func() {}, nil
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return pprof.StopCPUProfile, pprof.StartCPUProfile(file)
}

// log is readable in a terminal, and JSON elsewhere.
func (a *app) log() io.Writer {
	if a.err.Interactive && !a.json {
		return zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly}
	}
	return os.Stderr
}

func logLevel(otherwise string) string { return cmp.Or(os.Getenv("TUTTI_LOG"), otherwise) }
