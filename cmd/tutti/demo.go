package main

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/team"
)

//go:embed demo
var demoFiles embed.FS

const demoRequest = "Deploy version 1.4.2, and write a two-line announcement of its faster search."

func (a *app) demoCommand() *cobra.Command {
	var yes, web bool
	cmd := &cobra.Command{
		Use: "demo", Short: "See the whole story, with nothing to set up", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := os.MkdirTemp("", "tutti-demo-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			t, err := a.demoTeam(cmd.Context(), dir, web)
			if err != nil {
				return err
			}
			if web {
				return a.demoWeb(cmd.Context(), t)
			}
			a.as = "" // TUTTI_AS names a person of another team.
			return a.open(cmd.Context(), t, func(s session) error { return s.demo(cmd.Context(), yes) })
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "approve the deploy without asking")
	cmd.Flags().BoolVar(&web, "web", false, "open the demo team's console in a browser")
	cmd.MarkFlagsMutuallyExclusive("yes", "web")
	// The demo's tool is this program, since no other is sure to be installed.
	cmd.AddCommand(&cobra.Command{
		Use: "deploy VERSION", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			path, _ := filepath.Abs("live-version.txt") // A relative path would do.
			if err := os.WriteFile(path, []byte(args[0]+"\n"), 0o644); err != nil {
				return err
			}
			fmt.Printf("Process %d wrote %s to %s\n", os.Getpid(), args[0], path)
			return nil
		},
	})
	return cmd
}

func (a *app) demoTeam(ctx context.Context, dir string, web bool) (*team.Team, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	files, _ := fs.Sub(demoFiles, "demo") // It is embedded.
	if err := os.CopyFS(dir, files); err != nil {
		return nil, err
	}
	config, _ := fs.ReadFile(files, "team.yaml")
	if web {
		more, _ := fs.ReadFile(files, "web.yaml")
		config = append(config, more...)
	}
	m, err := gateway.DetectModel(ctx)
	settings := `{provider: "${PROVIDER}", model: "${MODEL}"`
	switch {
	case errors.Is(err, gateway.ErrNoModel):
		settings = "{provider: script, script: rules.yaml, price: {input: 3, output: 15}"
		a.out.Line(terminal.Dim, "No model is set, so the agents' words come from the script provider, at a made-up price.\nThe rest is real. For a real model, set ANTHROPIC_API_KEY, OPENAI_API_KEY or OLLAMA_HOST.")
	case err != nil:
		return nil, usageError{err}
	default:
		a.out.Line(terminal.Dim, "The agents run on %s (%s).", m.Model, m.Provider)
	}
	if m.BaseURL != "" {
		settings += `, base_url: "${URL}"`
	}
	if m.APIKey != "" {
		settings += `, api_key: "${KEY}"`
	}
	env := map[string]string{"TUTTI": self, "TOKEN": rand.Text(), "PROVIDER": m.Provider, "MODEL": m.Model, "URL": m.BaseURL, "KEY": string(m.APIKey)}
	return team.Parse(append(config, "models:\n  default: "+settings+"}\n"...), team.Source{Name: "demo", Dir: dir, Getenv: func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	}})
}

func (s session) demo(ctx context.Context, yes bool) error {
	w := watcher{session: s, screen: s.out, prompt: true}
	if yes {
		w.consent = "Approving, because of --yes."
	} else if !terminal.IsTerminal(os.Stdin) {
		w.consent = "Nobody is at the keyboard, so the demo approves for you."
	}
	s.out.Line(terminal.Bold, "\n> %s\n", demoRequest)
	id, err := s.client.Start(ctx, gateway.Request{Message: demoRequest})
	if err != nil {
		return err
	}
	r, err := w.watch(ctx, id)
	if err != nil {
		return err
	}
	for _, step := range r.Steps {
		if step.Kind == "call" && step.Status == view.Completed {
			s.out.Line(terminal.Dim, "%s printed: %s", step.Name, strings.TrimSpace(step.Output))
		}
	}
	s.out.Line(terminal.Plain, "")
	s.out.Markdown("", r.Output)
	s.out.Line(terminal.Plain, "")
	w.conclude(ctx, r)
	s.out.Line(terminal.Dim, "\nFor a team of your own, in Telegram, Slack or Discord: tutti init")
	if r.Status != view.Completed {
		return exitFailed
	}
	return nil
}

// demoWeb serves the demo team until Ctrl-C, with a deploy that waits for a yes.
func (a *app) demoWeb(ctx context.Context, t *team.Team) (err error) {
	ctx, stop := interruptible(ctx)
	defer stop()
	g, err := gateway.Open(t, gateway.Options{Server: true, Log: a.log(), LogLevel: logLevel("error")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.Close(context.WithoutCancel(ctx))) }()
	you, err := g.As("you")
	if err != nil {
		return err
	}
	if _, err := you.Start(ctx, gateway.Request{Message: demoRequest}); err != nil {
		return err
	}
	path, err := you.ConsoleLink(ctx)
	if err != nil {
		return err
	}
	base := "http://" + g.Addr().String()
	a.out.Line(terminal.Bold, "\nThe console: %s%s", base, path)
	a.out.Line(terminal.Dim, "That link signs you in once. For another browser, or the API, your token is %s\nCtrl-C stops the demo.", string(t.People["you"].Token))
	if a.out.Interactive {
		go browse(base + path)
	}
	return g.Serve(ctx)
}

func browse(url string) {
	program := []string{"xdg-open"}
	switch runtime.GOOS {
	case "darwin":
		program = []string{"open"}
	case "windows":
		program = []string{"rundll32", "url.dll,FileProtocolHandler"}
	}
	_ = exec.Command(program[0], append(program[1:], url)...).Run() // The link is on the screen too.
}
