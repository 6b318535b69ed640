package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/channels/terminal"
)

func (a *app) controlsCommand() *cobra.Command {
	cmd := listing("controls", "List, set and lift locks, freezes and the pause", a.with(func(ctx context.Context, s session, _ []string) error {
		holds, err := s.client.Holds(ctx)
		if err != nil {
			return err
		}
		return printLines(a, holds, "Nothing is locked, frozen or paused.")
	}))
	for _, c := range []struct {
		use, short string
		named      int
	}{
		{"lock NAME REASON", "Hold up the runs that need a lock or a tool", 1},
		{"unlock NAME [reason]", "Lift such a lock", 1},
		{"freeze REASON", "Make risky calls need an override", 0},
		{"unfreeze [reason]", "Lift the freeze", 0},
		{"pause [reason]", "Start no side effect", 0},
		{"resume [reason]", "Lift the pause", 0},
	} {
		cmd.AddCommand(&cobra.Command{
			Use: c.use, Short: c.short, Args: cobra.MinimumNArgs(c.named),
			RunE: a.with(func(ctx context.Context, s session, args []string) error {
				said, err := s.client.Control(ctx, strings.Fields(c.use)[0], strings.Join(args[:c.named], ""), strings.Join(args[c.named:], " "))
				if err == nil {
					a.out.Line(terminal.Plain, "%s", said)
				}
				return err
			}),
		})
	}
	return a.asFlag(cmd)
}

func (a *app) onCallCommand() *cobra.Command {
	return &cobra.Command{
		Use: "oncall", Short: "Show who is on call", Args: cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, s session, _ []string) error {
			return printLines(a, s.client.OnCall(ctx), "No role has a rota or a command.")
		}),
	}
}
