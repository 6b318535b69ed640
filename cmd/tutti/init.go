package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway"
	"github.com/tutti/tutti/templates"
)

func (a *app) initCommand() *cobra.Command {
	var o templates.Options
	var yes, force bool
	about := "Write a team to start from. In a terminal it asks for what the flags leave out.\n\nTemplates:"
	for _, name := range templates.Names() {
		about += "\n  " + name + ": " + templates.Describe(name)
	}
	cmd := &cobra.Command{
		Use: "init [template]", Short: "Write a team to start from", Long: about, Args: cobra.MaximumNArgs(1), ValidArgs: templates.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !a.missing() && !force {
				return usagef("%s already exists; --force overwrites it", a.file)
			}
			q := interview{app: a, ctx: cmd.Context(), live: terminal.IsTerminal(os.Stdin) && !yes}
			name := q.ask(strings.Join(args, ""), "Template", "dev-team", templates.Names()...)
			if q.fill(&o); q.err != nil {
				return q.err
			}
			if o.Channel == "" && o.Person+o.UserID+o.Notify != "" {
				return usagef("--person, --user-id and --notify need a --channel")
			}
			files, err := templates.Files(name, o)
			if err != nil {
				return usageError{err}
			}
			return a.write(files, o.Channel, force)
		},
	}
	f := cmd.Flags()
	f.StringVar(&o.Provider, "provider", "", "anthropic, openai or openai-compatible")
	f.StringVar(&o.Model, "model", "", "the model's `name`")
	f.StringVar(&o.BaseURL, "base-url", "", "the model server's `URL`")
	f.StringVar(&o.Channel, "channel", "", "telegram, slack, discord or none")
	f.StringVar(&o.Person, "person", "", "your `name` in the file")
	f.StringVar(&o.UserID, "user-id", "", "your `id` on the channel")
	f.StringVar(&o.Notify, "notify", "", "the `chat` for reports and deploys")
	f.BoolVarP(&yes, "yes", "y", false, "ask nothing")
	f.BoolVar(&force, "force", false, "overwrite existing files")
	return cmd
}

type interview struct {
	*app
	ctx  context.Context
	live bool
	err  error
}

// ask returns what was given, or else what is typed, or else the default.
func (q *interview) ask(given, question, otherwise string, choices ...string) string {
	if len(choices) > 0 {
		question += " (" + strings.Join(choices, ", ") + ")"
	}
	if otherwise != "" {
		question += " [" + otherwise + "]"
	}
	for given == "" && q.live && q.err == nil {
		q.out.Prompt(question + ": ")
		var line string
		if line, q.err = q.keyboard.Read(q.ctx); line == "" || len(choices) == 0 {
			return cmp.Or(line, otherwise)
		}
		if slices.Contains(choices, strings.ToLower(line)) {
			given = line
		}
	}
	if len(choices) > 0 {
		given = strings.ToLower(given)
	}
	return cmp.Or(given, otherwise)
}

func (q *interview) fill(o *templates.Options) {
	found, _ := gateway.DetectModel(q.ctx) // It only suggests answers.
	o.Provider = q.ask(o.Provider, "Model provider", cmp.Or(found.Provider, "anthropic"), "anthropic", "openai", "openai-compatible")
	if o.Provider != found.Provider {
		found.Model, found.BaseURL = "", ""
	}
	if o.Provider == "openai-compatible" {
		o.BaseURL = q.ask(o.BaseURL, "Server's URL", cmp.Or(found.BaseURL, "http://127.0.0.1:11434/v1"))
	}
	o.Model = q.ask(o.Model, "Model", cmp.Or(found.Model, gateway.DefaultModel(o.Provider)))
	if o.Channel = q.ask(o.Channel, "Chat app", "none", "telegram", "slack", "discord", "none"); o.Channel == "none" {
		o.Channel = ""
		return
	}
	o.Person = q.ask(o.Person, "Your name, in one word", "me")
	o.UserID = q.ask(o.UserID, "Your user id there (if you don't know it, the bot will tell you)", "")
}

func (a *app) write(files map[string][]byte, channel string, force bool) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path, mode := filepath.Join(filepath.Dir(a.file), name), fs.FileMode(0o644)
		if name == "tutti.yaml" {
			path = a.file
		} else if strings.HasSuffix(name, ".sh") {
			mode = 0o755
		}
		if _, err := os.Stat(path); !force && !errors.Is(err, fs.ErrNotExist) {
			a.out.Line(terminal.Yellow, "Kept your %s", path)
			continue
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, files[name], mode)); err != nil {
			return err
		}
		a.out.Line(terminal.Green, "Wrote %s", path)
	}
	next := "tutti serve"
	if channel == "" {
		next = "tutti chat"
	}
	a.out.Line(terminal.Plain, "\nNext: copy .env.example to .env and fill it in, check it with tutti doctor, and start with %s.", next)
	return nil
}
