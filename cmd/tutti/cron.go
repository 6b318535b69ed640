package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/schedule"
)

func (a *app) cronCommand() *cobra.Command {
	cmd := listing("cron", "List scheduled jobs", a.with(func(ctx context.Context, s session, _ []string) error {
		jobs, err := s.client.Jobs(ctx)
		if err != nil {
			return err
		}
		return a.print(jobs, func() {
			var rows [][]string
			for _, j := range jobs {
				rows = append(rows, []string{j.Name, j.Schedule, j.Timezone, j.Next.Format(time.RFC3339), stamp(j.LastAt), j.Chat})
			}
			a.table("No jobs.", "NAME SCHEDULE ZONE NEXT LAST NOTIFY", rows)
		})
	}))
	cmd.AddCommand(a.cronNextCommand(), &cobra.Command{
		Use: "run NAME", Short: "Run a job now", Args: cobra.ExactArgs(1),
		RunE: a.with(func(ctx context.Context, s session, args []string) error {
			job, err := s.job(ctx, args[0])
			if err != nil {
				return err
			}
			id, err := s.client.RunJob(ctx, job.Name)
			if err != nil {
				return err
			}
			return s.see(ctx, id, false)
		}),
	})
	return cmd
}

func (s session) job(ctx context.Context, name string) (view.Job, error) {
	jobs, err := s.client.Jobs(ctx)
	if err != nil {
		return view.Job{}, err
	}
	i := slices.IndexFunc(jobs, func(j view.Job) bool { return strings.EqualFold(j.Name, name) })
	if i < 0 {
		return view.Job{}, usagef("there is no job %q; tutti cron list shows them", name)
	}
	return jobs[i], nil
}

func (a *app) cronNextCommand() *cobra.Command {
	var from string
	var count int
	cmd := &cobra.Command{
		Use: "next NAME", Short: "Print when a job runs next", Args: cobra.ExactArgs(1),
		RunE: a.with(func(ctx context.Context, s session, args []string) error {
			at, err := moment("--from", from, false)
			if err != nil {
				return err
			} else if at.IsZero() {
				at = time.Now()
			}
			if count < 1 || count > 10_000 {
				return usagef("-n takes a number from 1 to 10000")
			}
			job, err := s.job(ctx, args[0])
			if err != nil {
				return err
			}
			when, err := schedule.Parse(job.Schedule, job.Timezone)
			if err != nil {
				return err
			}
			times := []string{}
			for at = when.Next(at); len(times) < count && !at.IsZero(); at = when.Next(at) {
				times = append(times, at.Format(time.RFC3339))
			}
			return a.print(times, func() {
				for _, t := range times {
					a.out.Line(terminal.Plain, "%s", t)
				}
			})
		}),
	}
	cmd.Flags().StringVar(&from, "from", "", "start after this date or `time` (default now)")
	cmd.Flags().IntVarP(&count, "count", "n", 5, "how many times to print")
	return cmd
}
