package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/gateway"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/templates"
)

func (a *app) load() (*team.Team, error) {
	if a.missing() {
		return nil, usagef("there is no %s; tutti init writes one", a.file)
	}
	t, err := team.Load(a.file)
	if _, isFaults := errors.AsType[team.Faults](err); err != nil && !isFaults {
		err = usageError{err}
	}
	return t, err
}

func (a *app) missing() bool {
	_, err := os.Stat(a.file)
	return errors.Is(err, fs.ErrNotExist)
}

// loadOrDefault falls back to the dev-team template, on the model that the
// environment gives access to.
func (a *app) loadOrDefault(ctx context.Context) (*team.Team, error) {
	if a.explicit || !a.missing() {
		return a.load()
	}
	m, err := gateway.DetectModel(ctx)
	if errors.Is(err, gateway.ErrNoModel) {
		return nil, usagef("there is no %s, and %w. Set one, run tutti init, or try tutti demo", a.file, err)
	} else if err != nil {
		return nil, usageError{err}
	}
	files, err := templates.Files("dev-team", templates.Options{Provider: m.Provider, Model: m.Model, BaseURL: m.BaseURL})
	if err != nil {
		return nil, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	return team.Parse(files["tutti.yaml"], team.Source{Name: "dev-team", Dir: dir, Getenv: os.LookupEnv})
}

// session is a gateway that one command has opened.
type session struct {
	*app
	gateway *gateway.Gateway
	client  *gateway.Client
}

// with runs a command on the team's store, whether or not a server is running.
func (a *app) with(do func(ctx context.Context, s session, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		t, err := a.loadOrDefault(cmd.Context())
		if err != nil {
			return err
		}
		return a.open(cmd.Context(), t, func(s session) error { return do(cmd.Context(), s, args) })
	}
}

func (a *app) open(ctx context.Context, t *team.Team, do func(session) error) error {
	g, err := gateway.Open(t, gateway.Options{Log: a.log(), LogLevel: logLevel("error")})
	if err != nil {
		return usageError{err}
	}
	s := session{app: a, gateway: g, client: g.Operator()}
	if a.as != "" {
		s.client, err = g.As(a.as)
	}
	if err == nil {
		err = do(s)
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	if closeErr := g.Close(ctx); closeErr != nil && err == nil {
		err = fmt.Errorf("closing the store: %w", closeErr)
	}
	return err
}

func (a *app) asFlag(cmd *cobra.Command) *cobra.Command {
	cmd.PersistentFlags().StringVar(&a.as, "as", os.Getenv("TUTTI_AS"), "act as this `person` from the file")
	return cmd
}

// interruptible ends at the next Ctrl-C or SIGTERM.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}
