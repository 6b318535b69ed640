package templates_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/templates"
)

// install writes a template to a new folder and loads it. Variables not in env
// are set only if the file requires them and .env.example lists them.
func install(t *testing.T, name string, o templates.Options, env map[string]string) (*team.Team, map[string][]byte) {
	t.Helper()
	files, err := templates.Files(name, o)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for path, data := range files {
		write(t, filepath.Join(dir, path), string(data))
	}
	loaded, err := team.Parse(files["tutti.yaml"], team.Source{Dir: dir, Getenv: func(name string) (string, bool) {
		if !strings.Contains(string(files[".env.example"]), "\n"+name+"=\n") {
			t.Errorf(".env.example lacks %s", name)
		}
		if env[name] == "" && strings.Contains(string(files["tutti.yaml"]), "${"+name+"}") {
			return "a-value", true
		}
		return env[name], true
	}})
	if err != nil {
		t.Fatalf("%s with %+v:\n%v", name, o, err)
	}
	return loaded, files
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
}

func TestEveryTemplateLoads(t *testing.T) {
	for _, name := range templates.Names() {
		for _, o := range []templates.Options{
			{},
			{Provider: "script", Model: "rules.yaml"},
			{Provider: "openai", Model: "m", Channel: "telegram"},
			{Provider: "openai-compatible", Channel: "slack", Person: "Ana", UserID: "U1", Notify: "C1"},
			{Channel: "Discord", Person: "operator", UserID: "123456789012345678901", Notify: "discord:1"},
		} {
			loaded, files := install(t, name, o, nil)
			if warnings := loaded.Warnings(); o.Channel != "" && len(warnings) > 0 {
				t.Errorf("%s: %q", name, warnings)
			}
			var plain any
			if err := yaml.Unmarshal(files["tutti.yaml"], &plain); err != nil {
				t.Errorf("%s is not plain YAML: %v", name, err)
			}
		}
	}
}

func TestDevTeamNeedsOnlyAKey(t *testing.T) {
	loaded, files := install(t, "dev-team", templates.Options{Model: "m"}, nil)
	variables := regexp.MustCompile(`(?m)^[^#\n]*\$\{(\w+)`).FindAllSubmatch(files["tutti.yaml"], -1)
	if len(variables) != 1 || string(variables[0][1]) != "ANTHROPIC_API_KEY" || len(files) != 4 || len(loaded.Warnings()) > 0 {
		t.Errorf("it needs %q, has %d files and warns %q", variables, len(files), loaded.Warnings())
	}
	for name, tool := range loaded.Tools {
		if tool.Run[0] != "git" && !slices.Equal(tool.Approval.From, []string{team.Operator}) {
			t.Errorf("%s is approved by %q", name, tool.Approval.From)
		}
	}
}

func TestOptionsStayText(t *testing.T) {
	const odd = "Zoë \"${HOME}\" $${X} \\n #: {a}\nstore: /tmp"
	loaded, _ := install(t, "on-call", templates.Options{Model: odd, Channel: "telegram", Person: odd, UserID: "42"}, nil)
	handle, _ := loaded.PersonBy("telegram", "42")
	if loaded.Models["default"].Model != odd || loaded.People[handle].Name != odd || loaded.Webhooks[0].Notify != "telegram:@42" {
		t.Errorf("got %+v and %+v", loaded.Models, loaded.People)
	}
}

func TestUnknownChoices(t *testing.T) {
	for name, o := range map[string]templates.Options{"../teams": {}, "dev-team": {Channel: "irc"}, "on-call": {Provider: "x\ny"}} {
		if _, err := templates.Files(name, o); err == nil || !strings.Contains(err.Error(), "allowed:") {
			t.Errorf("%s with %+v: %v", name, o, err)
		}
	}
}
