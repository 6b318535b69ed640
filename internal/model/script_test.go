package model

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func scripted(t *testing.T, rules string) (Client, error) {
	path := filepath.Join(t.TempDir(), "rules.yaml")
	must(t, os.WriteFile(path, []byte(rules), 0o600))
	return New(Config{Name: "demo", Provider: scriptProvider, Script: path, Retries: 2})
}

func TestTheManualsScript(t *testing.T) {
	manual, err := os.ReadFile("../../docs/models.md")
	must(t, err)
	_, rules, _ := strings.Cut(string(manual), "# rules.yaml")
	rules, _, _ = strings.Cut(rules, "```")
	c, err := scripted(t, "\uFEFF"+strings.ReplaceAll(rules, "\n", "\r\n"))
	must(t, err)
	synctest.Test(t, func(t *testing.T) {
		var heard []string
		say := func(caller string, req Request) Response {
			req.Caller, heard = caller, nil
			res, err := c.Generate(t.Context(), req, func(soFar string) { heard = append(heard, soFar) })
			must(t, err)
			return res
		}
		req := ask("Please deploy v1.2")
		equal(t, say("classifier", req).Message.Text, `{"steps":[{"agent":"ops","id":"a","task":"Deploy v1.2"}],"strategy":"single"}`)
		res := say("ops", req)
		equal(t, []any{res.Stop, res.Message.Calls[0].Args, *res.Spent[0].USD}, []any{StopCalls, `{"version":"v1.2"}`, 0.0})

		req.Messages = append(req.Messages, res.Message, Message{Role: User, Results: []Result{{Text: "live {text}\n"}}})
		start := time.Now()
		say("ops", req)
		equal(t, heard, []string{"Done. ", "Done. live ", "Done. live {text}"})
		equal(t, time.Since(start), 390*time.Millisecond)
		req.Messages[2].Results[0] = Result{Text: "denied", IsError: true}
		equal(t, say("ops", req).Message.Text, "It did not go out: denied")
		equal(t, say("lead", ask("hi")).Message.Text, "You said: hi")
		_, err = c.Generate(t.Context(), req, nil)
		failsWith(t, err, `no rule with result or failed matches caller ""`)
	})
}

func TestScriptConditionsAndQuoting(t *testing.T) {
	c, err := scripted(t, `rules:
  - {result: "", text: any result}
  - {match: "^echo (.*)", json: {said: ["{1}", 2, "{other}"]}}
  - {system: "You are (?P<who>\\w+)", error: "{who} is down"}
  - {match: bare, calls: [{tool: f}]}`)
	must(t, err)
	res, err := c.Generate(t.Context(), ask(`echo a"b`), nil)
	must(t, err)
	equal(t, res.Message.Text, `{"said":["a\"b",2,"{other}"]}`)
	res, _ = c.Generate(t.Context(), ask("bare"), nil)
	equal(t, res.Message.Calls[0].Args, "{}")
	res, _ = c.Generate(t.Context(), Request{Messages: []Message{{Role: User, Results: []Result{{}}}}}, nil)
	equal(t, res.Message.Text, "any result")
	_, err = c.Generate(t.Context(), Request{System: "You are Ana."}, nil)
	failsWith(t, err, "model demo: Ana is down")
	_, err = c.Generate(t.Context(), ask("other"), nil)
	failsWith(t, err, `no rule matches caller "" and the text "other"`)
}

func TestScriptErrorsHavePositions(t *testing.T) {
	for rules, want := range map[string]string{
		"rules:\n- text: a\n  mach: b":             `rules.yaml:3:3: unknown field "mach"; a rule takes`,
		"rules:\n- text: a\n  match: '('":          "rules.yaml:3:10: error parsing regexp",
		"rules:\n- text: a\n  delay: 5":            "rules.yaml:3:10: time: missing unit",
		"rules:\n- text: {result}":                 "rules.yaml:2:9: put quotes",
		"rules:\n- caller: a":                      "rules.yaml:2:9: the rule needs an answer",
		"rules:\n- {text: a, error: b}":            "rules.yaml:2:3: the rule has more than one",
		"rules:\n- calls: [{args: {}}]":            "each call needs a tool",
		"rules:\n- calls: [{name: f}]":             `rules.yaml:2:12: unknown field "name"`,
		"rules:\n- text: &a x\n- text: *a":         "rules.yaml:3:9: aliases",
		"rules:\n-\n":                              "rule 1 is empty",
		"rule: []":                                 `rules.yaml:1:1: unknown field "rule"`,
		"":                                         "one YAML document",
		strings.Repeat("# comment\n", maxScript/9): "at most 1 MB",
	} {
		_, err := scripted(t, rules)
		failsWith(t, err, want)
	}
}
