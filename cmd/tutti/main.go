// Command tutti is a self-hosted chat-ops gateway for teams of AI agents.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/team"
)

// exitCode ends the program without a message.
type exitCode int

const (
	exitFailed  exitCode = 1
	exitUsage   exitCode = 2
	exitWaiting exitCode = 3
)

func (exitCode) Error() string { return "" }

// usageError is a fault in the arguments or the configuration.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// app holds the flags that every command takes, and where to print.
type app struct {
	file     string
	explicit bool // the file was named, so it must exist
	json     bool
	as       string
	out, err *terminal.Screen
	keyboard *terminal.Keyboard
}

func main() {
	a := &app{out: terminal.NewScreen(os.Stdout), err: terminal.NewScreen(os.Stderr), keyboard: terminal.NewKeyboard(os.Stdin)}
	started := false
	root := &cobra.Command{
		Use: "tutti", Short: "A self-hosted chat-ops gateway for teams of AI agents", Version: version(),
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRun: func(cmd *cobra.Command, _ []string) { started, a.explicit = true, cmd.Flags().Changed("config") },
	}
	root.PersistentFlags().StringVarP(&a.file, "config", "c", "tutti.yaml", "the team's `file`")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print data as JSON")
	root.AddCommand(
		a.demoCommand(), a.initCommand(), a.validateCommand(), a.doctorCommand(), a.expandCommand(), a.exportCommand(),
		a.serveCommand(), a.chatCommand(), a.runCommand(),
		a.runsCommand(), a.approvalsCommand(), a.costsCommand(), a.cronCommand(), a.outboxCommand(), a.evalCommand(),
		a.auditCommand(), a.controlsCommand(), a.onCallCommand(), a.storeCommand(),
	)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = showHelp // As for a group: a shell would otherwise load the help as its script.
	}
	err := root.ExecuteContext(context.Background())
	if err != nil && !started {
		err = usagef("%w\nSee tutti --help", err)
	}
	os.Exit(a.report(err))
}

func (a *app) report(err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if faults, ok := errors.AsType[team.Faults](err); ok {
		a.err.Line(terminal.Plain, "%s", faults)
		return int(exitUsage)
	}
	a.err.Line(terminal.Red, "tutti: %s", err)
	if _, ok := errors.AsType[usageError](err); ok || view.CodeOf(err) == view.Invalid {
		return int(exitUsage)
	}
	return int(exitFailed)
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// group is a command that only holds others. Cobra takes an unknown one for a call
// for help, unless the group can be run.
func group(use, short string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: showHelp}
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// listing is a command that lists things, with or without the word list.
func listing(use, short string, list func(*cobra.Command, []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: list}
	cmd.AddCommand(&cobra.Command{Use: "list", Short: short, Args: cobra.NoArgs, RunE: list})
	return cmd
}
