package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway/view"
)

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
				return errors.Join(err, a.print(map[string]int{"messages": count}, func() { a.out.Line(terminal.Plain, "Messages: %d.", count) }))
			}),
		})
	}
	return cmd
}
