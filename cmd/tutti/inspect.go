package main

import (
	"cmp"
	"context"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway/view"
)

// table prints rows under a heading, or none if there are no rows.
func (a *app) table(none, heading string, rows [][]string) {
	if len(rows) == 0 {
		a.out.Line(terminal.Plain, "%s", none)
		return
	}
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{strings.Fields(heading)}, rows...) {
		_, _ = w.Write([]byte(strings.Join(row, "\t") + "\n")) // It writes to memory.
	}
	_ = w.Flush()
	a.out.Line(terminal.Plain, "%s", strings.TrimRight(b.String(), "\n"))
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format("2006-01-02 15:04")
}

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
				return showRun(ctx, s, args)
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

// listing is a command that lists things, with or without the word list.
func listing(use, short string, list func(*cobra.Command, []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: list}
	cmd.AddCommand(&cobra.Command{Use: "list", Short: short, Args: cobra.NoArgs, RunE: list})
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
			w.conclude(r)
		}
	})
}

func (a *app) approvalsCommand() *cobra.Command {
	cmd := listing("approvals", "List what waits for a person", a.with(func(ctx context.Context, s session, _ []string) error {
		waits, err := s.client.Waits(ctx, 1000)
		if err != nil {
			return err
		}
		return a.print(waits, func() {
			for _, w := range waits {
				a.out.Markdown("│ ", w.Card)
				a.out.Line(terminal.Plain, "")
			}
			if len(waits) == 0 {
				a.out.Line(terminal.Plain, "Nothing is waiting.")
			}
		})
	}))
	for _, c := range []struct{ use, option, short string }{
		{"approve ID [comment]", "approve", "Approve"},
		{"deny ID [why]", "deny", "Deny, with a reason for the agent"},
		{"answer ID TEXT", "reply", "Answer a question"},
		{"retry ID", "retry", "Run a call whose outcome is unknown again"},
		{"done ID", "done", "Mark such a call as done"},
		{"abort ID", "abort", "Give such a call up"},
	} {
		cmd.AddCommand(&cobra.Command{
			Use: c.use, Short: c.short, Args: cobra.MinimumNArgs(1),
			RunE: a.with(func(ctx context.Context, s session, args []string) error {
				w, err := s.client.Answer(ctx, args[0], c.option, strings.Join(args[1:], " "))
				if view.CodeOf(err) == view.Forbidden && a.as == "" {
					return view.Errorf(view.Forbidden, "%s Say who you are with --as NAME.", err)
				} else if err != nil {
					return err
				}
				return s.carryOn(ctx, w.Run, cmp.Or(w.Outcome, "Counted. It needs someone else too")+".")
			}),
		})
	}
	return a.asFlag(cmd)
}

func (a *app) costsCommand() *cobra.Command {
	var days int
	cmd := &cobra.Command{
		Use: "costs", Short: "Break down what models have cost", Args: cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, s session, _ []string) error {
			spend, err := s.client.Costs(ctx, days)
			if err != nil {
				return err
			}
			return a.print(spend, func() {
				a.out.Line(terminal.Bold, "Since %s (UTC): %s", spend.Since, spend.Total)
				for _, section := range spend.Sections() {
					var rows [][]string
					for _, share := range section.Shares {
						rows = append(rows, []string{share.Name, share.String()})
					}
					if len(rows) > 0 {
						a.out.Line(terminal.Plain, "")
						a.table("", strings.ToUpper(strings.TrimPrefix(section.Heading, "By "))+" COST", rows)
					}
				}
			})
		}),
	}
	cmd.Flags().IntVar(&days, "days", 30, "how many days to cover")
	return cmd
}

func (a *app) outboxCommand() *cobra.Command {
	cmd := listing("outbox", "List the messages that chats would not take", a.with(func(ctx context.Context, s session, _ []string) error {
		list, err := s.gateway.Undelivered(ctx, 1000)
		if err != nil {
			return err
		}
		return a.print(append([]view.Undelivered{}, list...), func() {
			var rows [][]string
			for _, u := range list {
				rows = append(rows, []string{u.Run, stamp(u.At), u.To, u.Reason})
			}
			a.table("Nothing is undelivered.", "RUN FAILED TO WHY", rows)
		})
	}))
	for use, short := range map[string]string{"resend": "Send them again", "drop": "Forget them"} {
		cmd.AddCommand(&cobra.Command{
			Use: use + " [RUN]", Short: short + ", for one run or all", Args: cobra.MaximumNArgs(1),
			RunE: a.with(func(ctx context.Context, s session, args []string) error {
				count, err := s.gateway.SettleUndelivered(ctx, strings.Join(args, ""), use == "resend")
				a.out.Line(terminal.Plain, "Messages: %d.", count)
				return err
			}),
		})
	}
	return cmd
}
