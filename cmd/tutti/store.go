package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway"
	"github.com/tutti/tutti/team"
)

func (a *app) storeCommand() *cobra.Command {
	const paused = "It is paused, and asks again before each side effect of an unfinished run. tutti controls resume lifts the pause."
	cmd := group("store", "Back up, restore and copy the store")
	for _, c := range []struct {
		use, short, done, next string
		do                     func(context.Context, *team.Team, string) (gateway.Carried, error)
	}{
		{"backup FILE", "Write the whole store to a new file, even while it is served", "Saved", "", gateway.Backup},
		{"restore FILE", "Fill an empty store from a backup", "Restored", paused, gateway.Restore},
		{"copy TO", "Fill an empty store, a folder or a Redis URL, from this one", "Copied", "Name the new store in the file, and do not serve the old one again.\n" + paused, gateway.Copy},
	} {
		cmd.AddCommand(&cobra.Command{Use: c.use, Short: c.short, Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return usagef("tutti store %s: the argument is empty", c.use)
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			t, err := a.load()
			if err != nil {
				return err
			}
			carried, err := c.do(ctx, t, args[0])
			if err != nil {
				return err
			}
			return a.print(carried, func() {
				a.out.Line(terminal.Plain, "%s %d entries, %d records, %d counters and %d tasks.", c.done, carried.Entries, carried.Records, carried.Counters, carried.Tasks)
				if carried.LeftOut > 0 {
					a.out.Line(terminal.Plain, "Left out %d files of workspaces, which are over the limits or hold a secret.", carried.LeftOut)
				}
				if c.next != "" {
					a.out.Line(terminal.Plain, "%s", c.next)
				}
			})
		}})
	}
	return cmd
}
