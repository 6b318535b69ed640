package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway"
	"github.com/tutti/tutti/team"
)

func (a *app) exportCommand() *cobra.Command {
	var publicURL string
	manifest := &cobra.Command{
		Use: "slack-manifest", Short: "Print a Slack app manifest to paste", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			name := "Tutti"
			// The app is made before its tokens exist, so the file may not load yet.
			if t, err := a.load(); err == nil {
				if name = t.Name; publicURL == "" && t.Channels.Slack != nil && t.Channels.Slack.AppToken == "" {
					publicURL = t.PublicURL
				}
			}
			_, err := os.Stdout.Write(gateway.SlackManifest(name, publicURL))
			return err
		},
	}
	manifest.Flags().StringVar(&publicURL, "public-url", "", "have Slack post events under this `URL`, instead of Socket Mode")
	cmd := group("export", "Print files for other programs")
	cmd.AddCommand(manifest, a.exportOpenClawCommand(), &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of tutti.yaml, for editors", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := os.Stdout.Write(team.JSONSchema())
			return err
		},
	})
	return cmd
}

func (a *app) exportOpenClawCommand() *cobra.Command {
	var dir string
	var force bool
	cmd := &cobra.Command{
		Use: "openclaw --out DIR", Short: "Write the agents as a configuration for OpenClaw", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if dir == "" {
				return usagef("name a folder with --out")
			}
			t, err := a.load()
			if err != nil {
				return err
			}
			export, err := gateway.ExportOpenClaw(t, dir)
			if err != nil {
				return usageError{err}
			}
			written, err := writeAll(dir, export.Files, force)
			if err != nil {
				return err
			}
			return a.print(map[string][]string{"files": written, "variables": export.Variables, "notes": export.Notes}, func() {
				a.out.Line(terminal.Green, "Wrote %d files in %s", len(written), dir)
				for _, note := range export.Notes {
					a.out.Line(terminal.Yellow, "%s", note)
				}
				a.out.Line(terminal.Plain, "\nNext: set %s, and start OpenClaw with OPENCLAW_CONFIG_PATH=%s", strings.Join(export.Variables, ", "), filepath.Join(dir, "openclaw.json"))
			})
		},
	}
	cmd.Flags().StringVar(&dir, "out", "", "the `folder` to write to")
	cmd.Flags().BoolVar(&force, "force", false, "replace files that are there")
	return cmd
}

// writeAll writes nothing if that would replace a file, unless it is forced to.
func writeAll(dir string, files map[string][]byte, force bool) (paths []string, err error) {
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil && !force {
			return nil, usagef("%s is already there; --force replaces it", path)
		}
		paths = append(paths, path)
	}
	for i, path := range paths {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return nil, err
		}
		if err := os.WriteFile(path, files[names[i]], 0o644); err != nil {
			return nil, err
		}
	}
	return paths, nil
}
