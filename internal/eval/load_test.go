package eval_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tutti/tutti/gateway"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/templates"
)

func TestFaultsHaveLines(t *testing.T) {
	loaded := fixture(t)
	for one, want := range map[string]string{
		`{message: a, expect: {agent: ops}}`:                       `did you mean "agents"`,
		`{message: a, expect: {agents: opps}}`:                     `did you mean "ops"`,
		`{message: a, expect: {not_called: deplyo}}`:               `did you mean "deploy"`,
		`{message: a, expect: {strategy: swarm}}`:                  `unknown value "swarm"`,
		`{message: a, expect: {matches: "("}}`:                     "missing closing )",
		`{message: a, expect: {schema: {type: thing}}}`:            "not valid",
		`{message: a, expect: {or: {agents: ops}}}`:                "beside it",
		`{message: a, plan_only: true, expect: {not_called: "*"}}`: "nothing is called",
		`{message: a, tools: {deplyo: ok}}`:                        `unknown tool "deplyo"`,
		`{message: a, as: zed}`:                                    `unknown person "zed"`,
		`{message: a, setup: make fixtures}`:                       "never a shell line",
		`{message: a, vars: {b: c}}`:                               "goes with pipeline",
		`{message: a, steps: [{message: b}]}`:                      "has steps",
		`{message: a, pipeline: release}`:                          "exactly one of",
		`{webhook: /pull}`:                                         `unknown webhook "/pull"`,
		`{answer: approve}`:                                        "nothing to answer",
		`{name: hello, message: a}`:                                "the same name",
		`{name: nothing}`:                                          "exactly one of",
	} {
		_, err := load(loaded, "cases:\n  - message: hello\n  - "+one)
		if err == nil || !strings.Contains(err.Error(), "suite.yaml:3: cases[1]") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", one, err, want)
		}
	}
	if _, err := load(loaded, "# Nothing yet.\n"); err == nil || !strings.Contains(err.Error(), "cases: is required") {
		t.Errorf("an empty suite gave %v", err)
	}
}

func TestNoTwoCasesShareAName(t *testing.T) {
	r := must(load(fixture(t), "cases: [{name: hello (2), message: hello}, {message: hello}, {message: hello}]")).Run(t.Context(), nil)
	if name := r.Results[2].Name; name != "hello (3)" {
		t.Errorf("the last is called %s", name)
	}
}

func TestTheHashIsOfTheMeaning(t *testing.T) {
	loaded := fixture(t)
	hash := must(load(loaded, "cases: [{message: hello, expect: {agents: [ops]}}]")).Hash
	if again := must(load(loaded, "\uFEFF# Saved on Windows\r\nCases:\r\n- steps:\r\n  - Message: 'hello'\r\n    expect:\r\n      agents: OPS\r\n")).Hash; again != hash {
		t.Errorf("%s became %s", hash, again)
	}
	if must(load(loaded, "cases: [{message: hello, expect: {agents: [writer]}}]")).Hash == hash {
		t.Error("another expectation has the same hash")
	}
}

func TestEveryTemplateShipsSuites(t *testing.T) {
	cases := 0
	for _, name := range templates.Names() {
		dir, files := t.TempDir(), must(templates.Files(name, templates.Options{Model: "m"}))
		for path, data := range files {
			path = filepath.Join(dir, path)
			if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, data, 0o755) != nil {
				t.Fatal("cannot write", path)
			}
		}
		loaded := must(team.Parse(files["tutti.yaml"], team.Source{Dir: dir, Getenv: func(name string) (string, bool) {
			if strings.Contains(string(files["tutti.yaml"]), "${"+name+"}") {
				return "a-made-up-value", true
			}
			return "", false
		}}))
		suites := must(gateway.Suites(loaded))
		for _, s := range suites {
			if cases += s.Cases; s.Problem != "" || s.Labels != "model-labelled" || len(suites) != 2 {
				t.Errorf("%s has %+v", name, s)
			}
		}
	}
	if cases < 150 {
		t.Errorf("they hold %d cases", cases)
	}
}
