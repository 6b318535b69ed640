package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway/view"
)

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
