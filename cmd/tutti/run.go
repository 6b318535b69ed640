package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway"
	"github.com/tutti/tutti/gateway/view"
)

func (a *app) runCommand() *cobra.Command {
	var r gateway.Request
	var vars, files []string
	var wait bool
	cmd := &cobra.Command{
		Use: "run [message]", Short: "Make one request",
		Long:    "Make one request. It exits 0 when completed, 1 when failed, partial or cancelled, 2 for bad usage or configuration, and 3 when left waiting for a person.",
		Example: "  tutti run \"why is the build red?\"\n  tutti run --agent ops \"check the disk\"\n  tutti run --pipeline release --var version=1.4.2",
		RunE: a.with(func(ctx context.Context, s session, args []string) (err error) {
			if r.Message = strings.Join(args, " "); r.Pipeline != "" && (r.Agent != "" || r.Message != "") {
				return usagef("--pipeline takes --var, and no message or --agent")
			} else if r.Pipeline == "" && len(vars) > 0 {
				return usagef("--var goes with --pipeline")
			} else if r.Pipeline == "" && r.Message == "" && len(files) == 0 {
				return usagef("give a message, or --pipeline NAME")
			}
			if r.Vars, err = parseVars(vars); err != nil {
				return err
			}
			for _, name := range files {
				data, err := os.ReadFile(name)
				if err != nil {
					return usageError{err}
				}
				r.Files = append(r.Files, gateway.File{Name: filepath.Base(name), Data: data})
			}
			id, err := s.client.Start(ctx, r)
			if err != nil {
				return err
			}
			return s.see(ctx, id, wait)
		}),
	}
	f := cmd.Flags()
	f.StringVar(&r.Agent, "agent", "", "give the message straight to this `agent`")
	f.StringVar(&r.Pipeline, "pipeline", "", "run this `pipeline`")
	f.StringArrayVar(&vars, "var", nil, "an input of the pipeline, as `name=value`")
	f.StringArrayVar(&files, "file", nil, "attach this `file`")
	f.BoolVar(&r.DryRun, "dry-run", false, "print the plan and run no step")
	f.BoolVar(&wait, "wait", false, "wait for answers from elsewhere, instead of exiting 3")
	return a.asFlag(cmd)
}

func parseVars(pairs []string) (map[string]any, error) {
	vars := map[string]any{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if _, twice := vars[name]; !ok || twice {
			return nil, usagef("--var %s: give each input once, as name=value", pair)
		}
		vars[name] = value
	}
	return vars, nil
}

// see follows a run to its end, or until it is left waiting, and prints its result.
func (s session) see(ctx context.Context, id string, wait bool) error {
	w := watcher{session: s, screen: s.err, prompt: terminal.IsTerminal(os.Stdin), patient: wait}
	r, err := w.watch(ctx, id)
	if err != nil {
		return err
	}
	err = s.print(r, func() {
		if s.out.Interactive {
			s.out.Markdown("", r.Output)
		} else if r.Output != "" {
			_, _ = io.WriteString(os.Stdout, r.Output+"\n") // A pipe gets it unchanged.
		}
		w.conclude(ctx, r)
	})
	switch {
	case err != nil || r.Status == view.Completed:
		return err
	case r.Status.Over():
		return exitFailed
	}
	return exitWaiting
}

func (a *app) chatCommand() *cobra.Command {
	return a.asFlag(&cobra.Command{
		Use: "chat", Short: "Talk to the team in the terminal", Args: cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, s session, _ []string) error {
			s.out.Line(terminal.Dim, "This is %s. /help lists commands, Ctrl-C cancels a run, and Ctrl-D leaves.", cmp.Or(s.gateway.Team().Name, "your team"))
			w, conversation := watcher{session: s, screen: s.out, prompt: true}, rand.Text()
			for {
				s.out.Prompt("\n> ")
				reading, stop := interruptible(ctx)
				line, err := s.keyboard.Read(reading)
				if stop(); !terminal.IsTerminal(os.Stdin) || err != nil {
					s.out.Line(terminal.Plain, "%s", line)
				}
				if err != nil || line == "/quit" || line == "/exit" {
					return nil //nolint:nilerr // The end of the input is how a chat ends.
				}
				if line == "" {
					continue
				}
				err = w.exchange(ctx, conversation, line)
				if refusal, ok := errors.AsType[*view.Error](err); ok {
					s.out.Line(terminal.Red, "%s", refusal.Message)
				} else if err != nil {
					return err
				}
			}
		}),
	})
}

func (w watcher) exchange(ctx context.Context, conversation, line string) error {
	answer, id, err := w.client.Say(ctx, conversation, line)
	if err != nil {
		return err
	}
	if w.screen.Markdown("", answer); id == "" {
		return nil
	}
	r, err := w.watch(ctx, id)
	if err == nil {
		w.screen.Markdown("", r.Output)
		w.conclude(ctx, r)
	}
	return err
}
