package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/channels/terminal"
)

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
