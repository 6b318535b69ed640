package command

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tutti/tutti/internal/tool"
)

var spec = tool.Spec{Name: "t", Schema: json.RawMessage(`{"type": "object", "properties": {
	"a": {}, "b": {}, "mode": {"enum": ["-v", "quiet"]}, "flags": {"items": {"enum": ["-x", "-y"]}}}}`)}

type args = map[string]any

func TestArguments(t *testing.T) {
	for _, c := range []struct {
		run     string
		args    args
		want    []string
		refusal string
	}{
		{run: "{a} x={b}", args: args{"a": "two words; $(id)", "b": "{a}"}, want: []string{"two words; $(id)", "x={a}"}},
		{run: `{other} {"k":{a}} {{.Name}}`, args: args{"a": true, "other": "x"}, want: []string{"{other}", `{"k":true}`, "{{.Name}}"}},
		{run: "{a}", args: args{"a": json.Number("12345678901234567890")}, want: []string{"12345678901234567890"}},
		{run: "--a={a} {b} last", args: args{"b": ""}, want: []string{"", "last"}},
		{run: "{a} {b} --all={a} a", args: args{"a": []any{"x", "y z"}, "b": []any{}}, want: []string{"x", "y z", "--all=x,y z", "a"}},
		{run: "--name={a} -- {a}", args: args{"a": "-rf"}, want: []string{"--name=-rf", "--", "-rf"}},
		{run: "{mode} {flags}", args: args{"mode": "-v", "flags": []string{"-y"}}, want: []string{"-v", "-y"}},
		{run: "{a} --", args: args{"a": "--force"}, refusal: `a must not start with "-"`},
		{run: "{a}", args: args{"a": json.Number("-1")}, refusal: `a must not start with "-"`},
		{run: "{a}", args: args{"a": []any{"fine", "-x"}}, refusal: `a must not start with "-"`},
		{run: "-m {b} -- {a}", args: args{"a": "--force"}, refusal: `a must not start with "-"`},
		{run: "{a}{b}", args: args{"a": "", "b": "-x"}, refusal: `b must not start with "-"`},
		{run: "{a}-rf", args: args{"a": ""}, refusal: "a must not be empty"},
		{run: "{mode}", args: args{"mode": "-other"}, refusal: `mode must not start with "-"`},
		{run: "x{a}", args: args{"a": "\x00"}, refusal: "NUL"},
		{run: "{a}", args: args{"a": strings.Repeat("x", maxArgument+1)}, refusal: "a is longer than 120 KB"},
		{run: "{a}", args: args{"a": make([]string, 100_000)}, refusal: "512 KB in all"},
	} {
		cmd, err := New(Config{Spec: spec, Run: strings.Fields("program " + c.run), StateDir: "unused"})
		if err != nil {
			t.Fatal(err)
		}
		if _, err = cmd.Prepare(c.args); c.refusal != "" {
			if err == nil || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%s: got %v, want %q", c.run, err, c.refusal)
			}
		} else if got, _ := cmd.args.expand(c.args); err != nil || !slices.Equal(got[1:], c.want) {
			t.Errorf("%s: got %q, %v; want %q", c.run, got, err, c.want)
		}
	}
}

func TestPrepareChecksWhatValidateReturns(t *testing.T) {
	wrongType := errors.New("wrong type")
	cmd, _ := New(Config{Spec: spec, Run: []string{"program", "{a}"}, StateDir: "unused", Validate: func(in args) (args, error) {
		if in["b"] == nil {
			return nil, wrongType
		}
		return args{"a": in["b"]}, nil
	}})
	if _, err := cmd.Prepare(nil); !errors.Is(err, wrongType) {
		t.Errorf("got %v", err)
	}
	if got, err := cmd.Prepare(args{"b": "x"}); err != nil || got["a"] != "x" {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := cmd.Prepare(args{"b": "-x"}); err == nil {
		t.Error("a flag got through")
	}
}

func TestNewRefuses(t *testing.T) {
	for _, run := range [][]string{nil, {""}, {"{a}"}, {"./bin/{a}"}} {
		if _, err := New(Config{Spec: spec, Run: run, StateDir: "unused"}); err == nil {
			t.Errorf("%q was accepted", run)
		}
	}
}
