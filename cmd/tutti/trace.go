package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway/view"
)

const waterfallWidth = 30

func (s session) showRun(ctx context.Context, id string) error {
	r, err := s.client.Run(ctx, id)
	if err != nil {
		return err
	}
	return s.print(r, func() {
		s.out.Line(terminal.Bold, "%s", r.Title)
		s.out.Line(terminal.Dim, "Asked by %s at %s · %s", r.By, stamp(r.Created), cmp.Or(r.Pipeline, r.Strategy, "not planned yet"))
		if r.Fallback != "" {
			s.out.Line(terminal.Yellow, "Sent to the principal, since %s", r.Fallback)
		}
		var rows [][]string
		for step, depth := range r.Tree() {
			tokens := fmt.Sprintf("%d/%d", step.InputTokens, step.OutputTokens)
			rows = append(rows, []string{strings.Repeat("  ", depth) + step.Status.Mark() + " " + step.Path, cmp.Or(step.Name, step.Kind), bar(r, step), view.Took(step.Started, step.Ended), tokens, step.Cost.String()})
		}
		s.out.Line(terminal.Plain, "")
		s.table("No steps.", "STEP WHO TIMELINE TOOK TOKENS COST", rows)
		s.out.Line(terminal.Plain, "")
		s.out.Markdown("", r.Output)
		for _, text := range r.Blocked {
			s.out.Line(terminal.Yellow, "%s", text)
		}
		for _, u := range r.Undelivered {
			s.out.Line(terminal.Red, "Not delivered to %s: %s", u.To, u.Reason)
		}
		watcher{session: s, screen: s.out}.conclude(ctx, r)
	})
}

// bar draws when a step ran, within its run.
func bar(r view.Run, s view.Step) string {
	now := time.Now()
	whole := max(cmp.Or(r.Ended, now).Sub(r.Created), 1)
	column := func(t time.Time) int {
		return min(max(int(waterfallWidth*float64(t.Sub(r.Created))/float64(whole)), 0), waterfallWidth-1)
	}
	from, to := column(s.Started), column(cmp.Or(s.Ended, now))
	to = max(to, from)
	return strings.Repeat("·", from) + strings.Repeat("█", to-from+1) + strings.Repeat("·", waterfallWidth-to-1)
}
