package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/team"
)

// evaluation is one use of tutti eval.
type evaluation struct {
	*app
	options             gateway.SuiteOptions
	params              []string
	save, junit, before string
}

func (a *app) evalCommand() *cobra.Command {
	e := &evaluation{app: a}
	cmd := &cobra.Command{
		Use: "eval [SUITE.yaml...]", Short: "Try the team on suites of conversations", Args: cobra.ArbitraryArgs,
		Long:    "Try the team on suites of conversations, by default those in evals/ beside its file. Models are real and tools are stubbed. It exits 1 unless every case passes.",
		Example: "  tutti eval --save before.json\n  tutti eval --compare before.json\n  tutti eval evals/release.yaml --param version=2.0 --repeat 5",
		RunE:    func(cmd *cobra.Command, files []string) error { return e.run(cmd.Context(), files) },
	}
	f := cmd.Flags()
	f.StringArrayVar(&e.params, "param", nil, "a param of the suite, as `name=value`")
	f.StringVar(&e.options.Only, "only", "", "run the cases whose names hold this `text`")
	f.IntVar(&e.options.Repeat, "repeat", 0, "run each case this many `times`")
	f.IntVar(&e.options.Concurrency, "concurrency", 0, "run this `many` cases at once")
	f.StringVar(&e.save, "save", "", "write the results to this JSON `file`")
	f.StringVar(&e.junit, "junit", "", "write the results to this JUnit `file`")
	f.StringVar(&e.before, "compare", "", "say what has changed since the results in this JSON `file`")
	cmd.AddCommand(&cobra.Command{
		Use: "record RUN", Short: "Print a run as a suite of one case", Args: cobra.ExactArgs(1),
		Example: "  tutti eval record 06f3k2m9q7x4a1b8c > evals/deploy.yaml",
		RunE: a.with(func(ctx context.Context, s session, args []string) error {
			suite, err := s.client.RecordCase(ctx, args[0])
			if err == nil {
				_, err = os.Stdout.Write(suite)
			}
			return err
		}),
	})
	return cmd
}

func (e *evaluation) run(ctx context.Context, files []string) error {
	suites, err := e.suites(files)
	if err != nil {
		return err
	}
	earlier, err := e.prepareFiles()
	if err != nil {
		return usageError{err}
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	var results []view.SuiteResult
	for _, s := range suites {
		r := e.watch(ctx, s)
		if i := slices.IndexFunc(earlier, func(old view.SuiteResult) bool { return old.Name == r.Name }); i >= 0 {
			r.Comparison = gateway.Compare(earlier[i], r)
		}
		if results = append(results, r); !e.json {
			e.summarise(r)
		}
		if ctx.Err() != nil {
			break
		}
	}
	if err := e.write(results); err != nil {
		return err
	}
	if slices.ContainsFunc(results, func(r view.SuiteResult) bool { return !r.OK() }) {
		return exitFailed
	}
	return nil
}

// suites reads every file before any is run, since running costs money.
func (e *evaluation) suites(files []string) (suites []*gateway.Suite, err error) {
	t, err := e.load()
	if err != nil {
		return nil, err
	}
	if e.options.Repeat < 0 || e.options.Repeat > 1000 || e.options.Concurrency < 0 || e.options.Concurrency > 256 {
		return nil, usagef("--repeat takes 1 to 1000, and --concurrency 1 to 256")
	}
	e.options.Params = map[string]string{}
	for _, pair := range e.params {
		name, value, ok := strings.Cut(pair, "=")
		if e.options.Params[name] = value; !ok {
			return nil, usagef("--param %s: write it as name=value", pair)
		}
	}
	if len(files) == 0 {
		if files, err = gateway.SuiteFiles(t); err != nil {
			return nil, usageError{err}
		} else if len(files) == 0 {
			return nil, usagef("there is no suite in %s; tutti eval record RUN prints one", filepath.Join(t.Dir, "evals"))
		}
	}
	for _, file := range files {
		s, err := gateway.LoadSuite(t, file, e.options)
		if err != nil {
			return nil, usageError{err}
		}
		if s.Cases > 0 {
			suites = append(suites, s)
		}
	}
	if len(suites) == 0 {
		return nil, usagef("no case has %q in its name", e.options.Only)
	}
	for name := range e.options.Params {
		if !slices.ContainsFunc(suites, func(s *gateway.Suite) bool { return s.Declares(name) }) {
			return nil, usagef("--param %s: no suite lists it under params", name)
		}
	}
	return suites, nil
}

// suiteWarnings finds the suites that a change to the team has left behind.
func suiteWarnings(t *team.Team) (warnings []string) {
	suites, err := gateway.Suites(t)
	if err != nil {
		return []string{err.Error()}
	}
	for _, s := range suites {
		if first, _, _ := strings.Cut(s.Problem, "\n"); first != "" {
			warnings = append(warnings, "tutti eval cannot run "+first)
		}
	}
	return warnings
}

// prepareFiles makes the folders for the results, and reads the earlier ones.
func (e *evaluation) prepareFiles() (earlier []view.SuiteResult, err error) {
	for _, file := range []string{e.save, e.junit} {
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return nil, err
		}
	}
	if e.before == "" {
		return nil, nil
	}
	data, err := os.ReadFile(e.before)
	if err == nil && (json.Unmarshal(data, &earlier) != nil || len(earlier) == 0 || earlier[0].Hash == "") {
		err = fmt.Errorf("%s holds no results; tutti eval --save FILE writes them", e.before)
	}
	return earlier, err
}

func (e *evaluation) write(results []view.SuiteResult) error {
	data, err := json.MarshalIndent(results, "", "  ")
	if err == nil && e.save != "" {
		err = os.WriteFile(e.save, append(data, '\n'), 0o644)
	}
	if err == nil && e.junit != "" {
		err = os.WriteFile(e.junit, gateway.JUnit(results), 0o644)
	}
	if err != nil {
		return err
	}
	return e.print(results, func() {})
}

// watch runs a suite under a progress bar, and shows what goes wrong as it does.
func (e *evaluation) watch(ctx context.Context, s *gateway.Suite) view.SuiteResult {
	const width = 30
	done, failed := 0, 0
	bar := func() {
		full := width * done / s.Cases
		e.err.Live(fmt.Sprintf("%s%s %d/%d, %d not passed", strings.Repeat("█", full), strings.Repeat("░", width-full), done, s.Cases, failed))
	}
	if !e.json {
		e.out.Line(terminal.Bold, "%s (%s)", s.Name, strings.TrimSuffix(s.Hash+", "+s.Labels, ", "))
	}
	bar()
	defer e.err.Clear()
	return s.Run(ctx, func(c view.CaseResult) {
		if done++; c.Verdict != view.Passed {
			if failed++; !e.json {
				e.err.Clear()
				e.out.Line(terminal.Red, "✗ %s", c.Title())
				e.out.Line(terminal.Plain, "    %s", strings.Join(c.Why(), "\n    "))
			}
		}
		bar()
	})
}

func (e *evaluation) summarise(r view.SuiteResult) {
	if s := r.Routing; s != nil {
		e.out.Line(terminal.Plain, "\nRouting on %s: %d of %d right (%.0f%%). Always choosing %s: %d (%.0f%%).",
			r.Model, s.Right, s.Total, 100*float64(s.Right)/float64(s.Total), s.Commonest, s.Baseline, 100*float64(s.Baseline)/float64(s.Total))
		e.confusion(s.Confusion)
	}
	if c := r.Comparison; c != nil {
		e.changes(c)
	} else if e.before != "" {
		e.out.Line(terminal.Yellow, "%s has no results for this suite.", e.before)
	}
	style := terminal.Green
	if !r.OK() {
		style = terminal.Red
	}
	if r.Error != "" {
		e.out.Line(style, "%s", r.Error)
	}
	e.out.Line(style, "%d passed, %d failed, %d in error · %.1fs · %s\n", r.Passed, r.Failed, r.Errors, r.Seconds, r.Cost)
}

func (e *evaluation) confusion(counts map[string]map[string]int) {
	wanted, width := slices.Sorted(maps.Keys(counts)), len("Wanted")
	for _, route := range wanted {
		width = max(width, len([]rune(route)))
	}
	e.out.Line(terminal.Dim, "  %-*s  %-7s  Went instead to", width, "Wanted", "Right")
	for _, route := range wanted {
		var instead []string
		total := 0
		for _, taken := range slices.Sorted(maps.Keys(counts[route])) {
			if total += counts[route][taken]; taken != route {
				instead = append(instead, fmt.Sprintf("%s (%d)", taken, counts[route][taken]))
			}
		}
		row := fmt.Sprintf("%-*s  %-7s  %s", width, route, fmt.Sprintf("%d/%d", counts[route][route], total), strings.Join(instead, ", "))
		e.out.Line(terminal.Plain, "  %s", strings.TrimSpace(row))
	}
}

func (e *evaluation) changes(c *view.Comparison) {
	e.out.Line(terminal.Plain, "Since %s: %d worse, %d better, %d added, %d removed.", e.before, len(c.Worse), len(c.Better), len(c.Added), len(c.Removed))
	if c.SuiteChanged {
		e.out.Line(terminal.Yellow, "  The suite itself has changed.")
	}
	for _, name := range c.Worse {
		e.out.Line(terminal.Red, "  worse:  %s", name)
	}
	for _, name := range c.Better {
		e.out.Line(terminal.Green, "  better: %s", name)
	}
}
