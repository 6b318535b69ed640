// Package templates holds the ready-made teams that tutti init writes.
package templates

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"unicode"
)

// teams has a folder for each team. Its *.tmpl files are filled in, with the
// parts in shared.tmpl; the others are copied.
//
//go:embed all:teams
var teams embed.FS

type entry struct{ name, description string }

var catalogue = []entry{
	{"dev-team", "a lead, developers and a reviewer who read, change, test and release a git repository"},
	{"content-studio", "an editor, a researcher and writers who take an article from idea to publication"},
	{"support-desk", "support in tiers that answers from your help pages, with Zendesk replies and Stripe refunds"},
	{"on-call", "investigates alerts with kubectl and Prometheus, and proposes a fix for you to approve"},
}

// Options fit a template to its user. All may be empty.
type Options struct {
	// Provider is anthropic (the default), openai, openai-compatible or script.
	Provider string
	// Model is the model's name, or the rules file of a script. Without one, the
	// file reads it from TUTTI_MODEL.
	Model   string
	BaseURL string
	// Channel is telegram, slack or discord; empty means the terminal alone.
	Channel string
	// Person is the first admin, and UserID their id on Channel.
	Person, UserID string
	// Notify is the chat for reports and approvals, with or without "channel:".
	// Without one, they go to Person directly.
	Notify string
}

// Names lists the templates, the default first.
func Names() []string {
	names := make([]string, len(catalogue))
	for i, e := range catalogue {
		names[i] = e.name
	}
	return names
}

// Describe says in one line what a template is for.
func Describe(name string) string {
	if i := slices.Index(Names(), name); i >= 0 {
		return catalogue[i].description
	}
	return ""
}

// Files returns a team's files by slash-separated path: tutti.yaml, .env.example
// and any others. Those named *.sh should be made executable.
func Files(name string, o Options) (map[string][]byte, error) {
	o.Provider, o.Channel = strings.ToLower(cmp.Or(o.Provider, "anthropic")), strings.ToLower(o.Channel)
	if err := cmp.Or(
		oneOf("template", name, Names()...),
		oneOf("provider", o.Provider, "anthropic", "openai", "openai-compatible", "script"),
		oneOf("channel", cmp.Or(o.Channel, "none"), "telegram", "slack", "discord", "none"),
	); err != nil {
		return nil, err
	}
	v, root, files := newView(o), "teams/"+name, map[string][]byte{}
	err := fs.WalkDir(teams, root, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		target, isTemplate := strings.CutSuffix(path[len(root)+1:], ".tmpl")
		if isTemplate {
			files[target], err = render(path, v)
		} else {
			files[target], err = teams.ReadFile(path)
		}
		return err
	})
	return files, err
}

func oneOf(kind, value string, allowed ...string) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("unknown %s %q (allowed: %s)", kind, value, strings.Join(allowed, ", "))
}

func render(path string, v view) ([]byte, error) {
	t, err := template.New("").Delims("<<<", ">>>").Funcs(template.FuncMap{"text": text, "upper": strings.ToUpper}).ParseFS(teams, "teams/shared.tmpl", path)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = t.ExecuteTemplate(&out, path[strings.LastIndex(path, "/")+1:], v)
	return out.Bytes(), err
}

// text writes a value so that it is neither YAML nor a variable.
func text(value string) string { return strconv.Quote(strings.ReplaceAll(value, "${", "$${")) }

// view is what the templates see.
type view struct {
	Options
	// Handle is the person's key under people.
	Handle string
	// Approvers and Members are YAML lists.
	Approvers, Members string
}

func newView(o Options) view {
	if o.Provider == "openai-compatible" {
		o.BaseURL = cmp.Or(o.BaseURL, "http://127.0.0.1:11434/v1")
	}
	if o.Channel == "" || o.Channel == "none" {
		o.Channel, o.Notify = "", ""
		return view{Options: o, Approvers: "[operator]", Members: "[operator]"}
	}
	between := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	handle := strings.Join(strings.FieldsFunc(strings.ToLower(o.Person), between), "-")
	if slices.Contains([]string{"", "everyone", "requester", "operator"}, handle) {
		handle = "me"
	}
	if o.Notify = cmp.Or(o.Notify, "@"+handle); !strings.Contains(o.Notify, ":") {
		o.Notify = o.Channel + ":" + o.Notify
	}
	return view{Options: o, Handle: handle, Approvers: "[approver, operator]", Members: "[member]"}
}
