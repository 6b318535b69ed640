package plan

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func equal(t *testing.T, what, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%v: got %#v, want %#v", what, got, want)
	}
}

func wantError(t *testing.T, what any, err error, fragment string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), fragment) {
		t.Errorf("%v: got %v, want an error with %q", what, err, fragment)
	}
}

var scope = Params{"absent": {Optional: true}}.Scope(map[string]any{
	"version":   "v1",
	"sly":       "{version}",
	"count":     json.Number("10"),
	"big":       json.Number("123456789012345678901234"),
	"item":      map[string]any{"name": "<a>", "tags": []any{"x", json.Number("1.50")}},
	"run-tests": Output{Text: "```json\n{\"ok\": true, \"n\": 3, \"files\": [\"a\", \"b\"]}\n```", Status: "completed"},
	"step-2":    Output{Text: "7\n", Status: "completed"},
	"list":      Output{Text: `[{"n": 1}, {"n": 2}]`, Status: "completed"},
	"prev":      Output{Status: "failed", Error: "boom"},
})

func TestFill(t *testing.T) {
	for template, want := range map[string]string{
		"{version}{version} {count} {absent}.": "v1v1 10 .",
		"{sly}":                                "{version}",
		"{item}":                               `{"name":"<a>","tags":["x",1.50]}`,
		"{item.tags.1} {run-tests.output.files.0}":   "1.50 a",
		"{step-2.output}|{step-2}|{prev.status}":     "7|7|failed",
		"{prev.error}":                               "boom",
		`{"a": {"b": {count}}} {} {1} { x } {a.} {a`: `{"a": {"b": 10}} {} {1} { x } {a.} {a`,
		"{{version}} {{.Name}} ${HOME} %{{code}}":    "{version} {{.Name}} ${HOME} %{code}",
	} {
		got, err := Fill(template, scope)
		equal(t, template, []any{got, err}, []any{want, nil})
	}
	for template, want := range map[string]string{
		"{nothing}":             "nothing has no value",
		"{item.tags.2}":         "item.tags has no field 2",
		"{prev.output.ok}":      "prev.output has no field ok",
		"{run-tests.output.no}": "cannot fill {run-tests.output.no}",
	} {
		_, err := Fill(template, scope)
		wantError(t, template, err, want)
	}
}

func TestFillValuesKeepsTypes(t *testing.T) {
	values := map[string]any{"n": "{count}", "text": "n={count}", "deep": []any{map[string]any{"ok": "{run-tests.output.ok}"}, true}, "no": "{absent}"}
	got, err := FillValues(values, scope)
	equal(t, err, got, map[string]any{"n": json.Number("10"), "text": "n=10", "deep": []any{map[string]any{"ok": true}, true}, "no": nil})
	equal(t, "the original", values["n"], "{count}")
}

func TestEval(t *testing.T) {
	for expression, want := range map[string]any{
		"run-tests.output.ok && count > 9":          true,
		`run-tests.output contains "files"`:         true,
		`step-2.output == "7" && step-2.output > 6`: true,
		"count-1 - run-tests.output.n":              json.Number("6"),
		"item.tags[1] == 1.5":                       true,
		`"a-b" + '-c'`:                              "a-b-c",
		"big":                                       json.Number("123456789012345678901234"),
		"run-tests.output.files":                    []any{"a", "b"},
		"len(list.output)":                          json.Number("2"),
		"filter(list.output, .n > 1)":               []any{map[string]any{"n": json.Number("2")}},
		"list.output[count - 10].n":                 json.Number("1"),
		"let n = count; n * 2":                      json.Number("20"),
		`absent ?? item?.no?.such ?? "default"`:     "default",
		"prev.output.ok != true":                    true,
		"upper(version)":                            "V1",
	} {
		got, err := Eval(expression, scope)
		equal(t, expression, []any{got, err}, []any{want, nil})
	}
	for expression, want := range map[string]string{
		"count >":              "in count >",
		"version":              "not true or false",
		"prev.output.n > 1":    "prev.output has no field n",
		`version matches "("`:  "missing closing",
		"len(1..99999999) > 0": "memory budget",
	} {
		_, err := Test(expression, scope)
		wantError(t, expression, err, want)
	}
}

func TestEvalFetchesOnlyWhatItUses(t *testing.T) {
	var asked []string
	holds, err := Test(`a.x == 1 || last == "b"`, func(name string) (any, bool) {
		asked = append(asked, name)
		return "b", true
	})
	equal(t, err, []any{holds, asked}, []any{true, []string{"a", "last"}})
}

func TestMatchesIsFalseOnMissingFields(t *testing.T) {
	for expression, want := range map[string]bool{
		`item.ref != "main"`:                     false,
		`not (item.ref startsWith "tags/")`:      false,
		`item.ref not in ["a"]`:                  false,
		"!item.draft":                            false,
		"item.size > 1":                          false,
		"any(list.output, .author.name == 1)":    false,
		`item.size > 1 || item.name == "<a>"`:    true,
		`!(item.size > 1 && item.name == "<b>")`: true,
		"item.ref == nil":                        true,
		"!(item.draft ?? false)":                 true,
	} {
		got, err := Matches(expression, scope)
		equal(t, expression, []any{got, err}, []any{want, nil})
	}
}

func TestParseJSON(t *testing.T) {
	for _, text := range []string{
		`{"n": 1.0}`,
		"```JSON\n{\"n\": 1.0}\n```",
		"A much longer [1, 2, 3, 4, 5, 6] list:\n```\n{\"n\": 1.0}\n```\nDone.",
		`As [1] and {this} say: {"n": 1.0}. Bye {`,
	} {
		got, err := ParseJSON(text)
		equal(t, text, []any{got, err}, []any{map[string]any{"n": json.Number("1.0")}, nil})
	}
	for _, text := range []string{"", "3 apples", `{"a": {"passed": true}, "b": `, `{"a": 1,, "b": {"passed": true}}`, strings.Repeat("[", 1e6)} {
		if got, err := ParseJSON(text); err == nil {
			t.Errorf("%.40s: got %v", text, got)
		}
	}
}

func FuzzReaders(f *testing.F) {
	f.Add(`{item.tags.0} {{a}} {"b": [1]}`)
	f.Add(`run-tests.output.n > 1 and not (item?.x in [1])`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Fill(text, scope); err != nil && len(Placeholders(text)) == 0 {
			t.Errorf("no placeholders, yet %v", err)
		}
		_, _ = ParseVerdict(text)
		_, _ = Matches(text, scope)
		_ = new(Duration).UnmarshalText([]byte(text))
	})
}
