package main

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

func (a *app) auditCommand() *cobra.Command {
	var f view.AuditFilter
	var since, until, format, head string
	records := func(ctx context.Context, s session) (list []view.Record, err error) {
		if f.Since, err = moment("--since", since, false); err != nil {
			return nil, err
		}
		if f.Until, err = moment("--until", until, true); err != nil {
			return nil, err
		}
		list, err = s.client.Audit(ctx, f)
		slices.Reverse(list)
		return list, err
	}
	cmd := listing("audit", "List who asked, decided and ran what", a.with(func(ctx context.Context, s session, _ []string) error {
		if f.Limit == 0 {
			f.Limit = 50
		}
		list, err := records(ctx, s)
		if err != nil {
			return err
		}
		return a.print(list, func() {
			var rows [][]string
			for _, r := range list {
				rows = append(rows, []string{strconv.Itoa(r.Seq), stamp(r.At), r.Run, r.String()})
			}
			a.table("No records.", "SEQ TIME RUN WHAT", rows)
		})
	}))
	flags := cmd.PersistentFlags()
	flags.StringVar(&f.Run, "run", "", "only records of this `run`")
	flags.StringVar(&f.Person, "person", "", "only what this `person` asked for or did")
	flags.StringVar(&f.Tool, "tool", "", "only records about this `tool`")
	flags.StringVar(&f.Action, "action", "", "only this `action`: asked, answered, refused, decided, started, ended or control")
	flags.StringVar(&since, "since", "", "from this `time`, date or age, such as 7d")
	flags.StringVar(&until, "until", "", "up to this `time`, date or age")
	flags.IntVarP(&f.Limit, "limit", "n", 0, "how many of the newest (default 50 in a list, and all in an export)")
	export := &cobra.Command{
		Use: "export", Short: "Print records as JSON lines or CSV", Args: cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, s session, _ []string) error {
			write := map[string]func([]view.Record) error{"jsonl": writeLines, "csv": writeCSV}[strings.ToLower(format)]
			if write == nil {
				return usagef("--format takes jsonl or csv")
			}
			list, err := records(ctx, s)
			if err != nil {
				return err
			}
			return write(list)
		}),
	}
	export.Flags().StringVar(&format, "format", "jsonl", "jsonl or csv")
	verify := &cobra.Command{
		Use: "verify", Short: "Check the hash chain for an altered or missing record", Args: cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, s session, _ []string) error { return s.verifyAudit(ctx, head) }),
	}
	verify.Flags().StringVar(&head, "head", "", "a `hash` noted earlier, which the chain must still hold")
	cmd.AddCommand(export, verify)
	return cmd
}

// moment reads a time, or an age. With end, a date alone includes its whole day.
func moment(flag, text string, end bool) (time.Time, error) {
	var age plan.Duration
	if text == "" {
		return time.Time{}, nil
	} else if age.UnmarshalText([]byte(text)) == nil {
		return time.Now().Add(-age.Duration), nil
	}
	t, wholeDay, err := team.ParseTime(text, time.Local)
	if err != nil {
		return t, usagef("%s %w, or an age such as 7d", flag, err)
	}
	if wholeDay && end {
		t = t.AddDate(0, 0, 1)
	}
	return t, nil
}

func (s session) verifyAudit(ctx context.Context, head string) error {
	v, err := s.gateway.VerifyAudit(ctx, head)
	if err != nil {
		return err
	}
	err = s.print(v, func() {
		if v.Problem != "" {
			s.out.Line(terminal.Red, "The chain is broken: %s.", v.Problem)
			return
		}
		s.out.Line(terminal.Green, "The chain is whole: %d records. Its head is %s", v.Records, v.Head)
		if v.Unsealed > 0 {
			s.out.Line(terminal.Yellow, "%d newer records have no link yet.", v.Unsealed)
		}
	})
	if err == nil && v.Problem != "" {
		return exitFailed
	}
	return err
}

func writeLines(list []view.Record) error {
	enc := json.NewEncoder(os.Stdout)
	enc.SetEscapeHTML(false)
	for _, r := range list {
		if err := enc.Encode(r); err != nil {
			return err
		}
	}
	return nil
}

func writeCSV(list []view.Record) error {
	rows := [][]string{{"seq", "at", "action", "outcome", "actor", "requester", "run", "wait", "calls", "text", "hash"}}
	for _, r := range list {
		row := []string{strconv.Itoa(r.Seq), r.At.Format(time.RFC3339), r.Action, r.Outcome, r.Actor, r.Requester, r.Run, r.Wait, r.Subject(), r.Text, r.Hash}
		for i, cell := range row {
			// A spreadsheet would take these for the start of a formula.
			if strings.IndexAny(strings.TrimLeft(cell, " \n"), "=+-@\t\r") == 0 {
				row[i] = "'" + cell
			}
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(os.Stdout).WriteAll(rows)
}
