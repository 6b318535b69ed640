package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use: "validate", Short: "Check the configuration", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			t, err := a.load()
			if faults, ok := errors.AsType[team.Faults](err); ok && a.json {
				return errors.Join(a.print(map[string]any{"valid": false, "faults": faults}, nil), exitUsage)
			} else if err != nil {
				return err
			}
			if err := gateway.Check(t); err != nil {
				return usageError{err}
			}
			warnings := append(append([]string{}, t.Warnings()...), suiteWarnings(t)...)
			return a.print(map[string]any{"valid": true, "warnings": warnings}, func() {
				for _, warning := range warnings {
					a.out.Line(terminal.Yellow, "warning: %s", warning)
				}
				a.out.Line(terminal.Green, "%s is valid. Agents: %d, tools: %d, pipelines: %d, webhooks: %d, jobs: %d.",
					a.file, len(t.Agents()), len(t.Tools), len(t.Pipelines)+len(t.Routers), len(t.Webhooks), len(t.Cron))
			})
		},
	}
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Try each model, channel and tool, and name the fixes", Args: cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, s session, _ []string) error {
			findings := s.gateway.Doctor(ctx)
			err := a.print(findings, func() {
				for _, f := range findings {
					if f.Fix == "" {
						a.out.Line(terminal.Green, "✓ %s: %s", f.Part, f.What)
					} else {
						a.out.Line(terminal.Red, "✗ %s: %s", f.Part, f.What)
						a.out.Line(terminal.Plain, "  %s", f.Fix)
					}
				}
			})
			if err == nil && slices.ContainsFunc(findings, func(f view.Finding) bool { return f.Fix != "" }) {
				return exitFailed
			}
			return err
		}),
	}
}

func (a *app) expandCommand() *cobra.Command {
	var format string
	var mermaid bool
	cmd := &cobra.Command{
		Use: "expand [PIPELINE | JOB | FILE]", Short: "Print the whole configuration, or one plan with its stop rules", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if !slices.Contains([]string{"text", "json", "mermaid"}, format) {
				return usagef("--format takes text, json or mermaid")
			}
			a.json, mermaid = a.json || format == "json", mermaid || format == "mermaid"
			if len(args) == 0 {
				return a.expandTeam(mermaid)
			}
			t, p, err := a.findPlan(args[0])
			if err != nil {
				return err
			}
			if p, err = cmp.Or(t, &team.Team{}).Masked(p); err != nil {
				return err
			}
			return a.print(p, func() { a.printPlan(p, mermaid) })
		},
	}
	cmd.Flags().StringVar(&format, "format", "text", "text, json or mermaid")
	cmd.Flags().BoolVar(&mermaid, "mermaid", false, "the same as --format mermaid")
	return cmd
}

func (a *app) printPlan(p *plan.Plan, mermaid bool) {
	if mermaid {
		a.out.Line(terminal.Plain, "%s", p.Mermaid())
	} else {
		a.out.Line(terminal.Plain, "%s", p.Text())
	}
}

func (a *app) expandTeam(mermaid bool) error {
	t, err := a.load()
	if err != nil {
		return err
	}
	if mermaid {
		for _, name := range t.PlanNames() {
			p, _ := t.Plan(name)
			if p, err = t.Masked(p); err != nil {
				return err
			}
			a.printPlan(p, true)
		}
		return nil
	}
	expand := t.YAML
	if a.json {
		expand = t.JSON
	}
	data, err := expand()
	if err == nil {
		_, err = os.Stdout.Write(data)
	}
	return err
}

// findPlan returns no team for a pipeline's file that stands alone.
func (a *app) findPlan(name string) (t *team.Team, p *plan.Plan, err error) {
	info, err := os.Stat(name)
	isFile := err == nil && !info.IsDir()
	if !isFile || a.explicit || !a.missing() {
		if t, err = a.load(); err != nil {
			return nil, nil, err
		}
		p, _ = t.Plan(name)
		if p = cmp.Or(p, t.JobPlan(name)); p != nil {
			return t, p, nil
		}
	}
	if !isFile {
		return nil, nil, usagef("%q is no pipeline, router, job with steps or file", name)
	}
	p, err = team.LoadPipeline(name, t)
	return t, p, err
}
