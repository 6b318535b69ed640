package main

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway/view"
)

func (a *app) runsCommand() *cobra.Command {
	var f view.Filter
	cmd := listing("runs", "List runs, newest first", a.with(func(ctx context.Context, s session, _ []string) error {
		runs, err := s.client.Runs(ctx, f)
		if err != nil {
			return err
		}
		return a.print(runs, func() {
			var rows [][]string
			for _, r := range runs {
				rows = append(rows, []string{r.ID, stamp(r.Created), string(r.Status), r.By, cmp.Or(r.Pipeline, r.Strategy, "-"), r.Cost.String(), r.Title})
			}
			a.table("No runs.", "ID STARTED STATUS BY PLAN COST REQUEST", rows)
		})
	}))
	flags := cmd.PersistentFlags()
	flags.StringVar((*string)(&f.Status), "status", "", "only runs with this `status`")
	flags.StringVar(&f.Pipeline, "pipeline", "", "only runs of this `pipeline`")
	flags.StringVar(&f.Search, "search", "", "only runs whose request or requester holds this `text`")
	flags.StringVar(&f.Before, "before", "", "only runs older than this `id`")
	flags.IntVarP(&f.Limit, "limit", "n", 20, "how many to list")
	cmd.AddCommand(
		a.showCommand(), a.forkCommand(),
		&cobra.Command{
			Use: "cancel ID", Short: "Stop a run", Args: cobra.ExactArgs(1),
			RunE: a.with(func(ctx context.Context, s session, args []string) error {
				if err := s.client.Cancel(ctx, args[0]); err != nil {
					return err
				}
				return s.carryOn(ctx, args[0], "Cancelling.")
			}),
		},
		&cobra.Command{
			Use: "retry ID", Short: "Carry on from where a run went wrong", Args: cobra.ExactArgs(1),
			RunE: a.with(func(ctx context.Context, s session, args []string) error {
				id, err := s.client.Retry(ctx, args[0])
				if err != nil {
					return err
				}
				return s.see(ctx, id, false)
			}),
		},
		&cobra.Command{
			Use: "file ID NAME", Short: "Print a file that a run made", Args: cobra.ExactArgs(2),
			RunE: a.with(func(ctx context.Context, s session, args []string) error {
				data, err := s.client.File(ctx, args[0], args[1])
				if err == nil {
					_, err = os.Stdout.Write(data)
				}
				return err
			}),
		},
	)
	return a.asFlag(cmd)
}

func (a *app) showCommand() *cobra.Command {
	var markdown bool
	cmd := &cobra.Command{
		Use: "show ID", Short: "Show a run's steps and result", Args: cobra.ExactArgs(1),
		RunE: a.with(func(ctx context.Context, s session, args []string) error {
			if !markdown {
				return s.showRun(ctx, args[0])
			}
			text, err := s.client.Timeline(ctx, args[0])
			if err == nil {
				_, err = os.Stdout.WriteString(text)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&markdown, "markdown", false, "write an incident timeline")
	return cmd
}

func (a *app) forkCommand() *cobra.Command {
	var f view.Fork
	var vars []string
	cmd := &cobra.Command{
		Use: "fork ID", Short: "Run it anew from a step, with the file as it is now", Args: cobra.ExactArgs(1),
		RunE: a.with(func(ctx context.Context, s session, args []string) (err error) {
			if f.Vars, err = parseVars(vars); err != nil {
				return err
			}
			id, err := s.client.Fork(ctx, args[0], f)
			if err != nil {
				return err
			}
			return s.see(ctx, id, false)
		}),
	}
	cmd.Flags().StringVar(&f.From, "from", "", "the first `step` to do anew (default all)")
	cmd.Flags().StringVar(&f.Model, "model", "", "give every agent this `model`")
	cmd.Flags().StringVar(&f.Message, "message", "", "other `words` for the request")
	cmd.Flags().StringArrayVar(&vars, "var", nil, "another input for the pipeline, as `name=value`")
	return cmd
}

// carryOn follows a run that this command has set going again. If a server is
// running, it does the work instead.
func (s session) carryOn(ctx context.Context, id, said string) error {
	s.err.Line(terminal.Plain, "%s", said)
	w := watcher{session: s, screen: s.err}
	r, err := s.client.Run(ctx, id)
	if err == nil && !s.gateway.Served() {
		w.since = r.Seq
		r, err = w.watch(ctx, id)
	}
	if err != nil {
		return err
	}
	return s.print(r, func() {
		if r.Status.Over() || !s.gateway.Served() {
			s.out.Markdown("", r.Output)
			w.conclude(ctx, r)
		}
	})
}
