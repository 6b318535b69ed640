package plan

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

func TestDuration(t *testing.T) {
	for text, want := range map[string]string{
		"90s": "1m30s", "1h30m": "1h30m", "7d": "7d", "30 min": "30m", "2 Hours": "2h", "1.5h": "1h30m", "1 day 250ms": "1d250ms", "0s": "0s",
	} {
		var d, again Duration
		err := json.Unmarshal([]byte(`"`+text+`"`), &d)
		data, _ := json.Marshal(d)
		equal(t, text, []any{string(data), err, json.Unmarshal(data, &again)}, []any{`"` + want + `"`, nil, nil})
		equal(t, text, again, d)
	}
	for text, want := range map[string]string{"30": "needs a unit", "": "not a length", "-1m": "not a length", "1h30": "not a length", "1 month": "not a length", "999999d": "100 years"} {
		wantError(t, text, new(Duration).UnmarshalText([]byte(text)), want)
	}
}

var params = Params{
	"version": {Pattern: `^[\w.]+$`},
	"env":     {Enum: []any{"staging", "production"}, Default: "staging"},
	"count":   {Type: "integer", Minimum: new(1.0), Maximum: new(9007199254740992.0), Optional: true},
	"ratio":   {Type: "number", Optional: true},
	"force":   {Type: "boolean", Default: false},
	"hosts":   {Type: "array", Pattern: "^[a-z]+$", Optional: true},
}

func TestParamsCoerce(t *testing.T) {
	got, err := params.Check(map[string]any{"version": json.Number("1.10"), "env": nil, "count": "3.0", "ratio": ".5", "force": "True", "hosts": `["a"]`})
	equal(t, err, got, map[string]any{
		"version": "1.10", "env": "staging", "count": json.Number("3"), "ratio": json.Number("0.5"), "force": true, "hosts": []any{"a"},
	})
	got, err = params.Check(map[string]any{"version": 2, "count": 4.0})
	equal(t, err, got, map[string]any{"version": "2", "env": "staging", "count": json.Number("4"), "force": false})
	if err := mustSchema(t, params.Schema()).Check(got); err != nil {
		t.Error(err)
	}
	equal(t, "missing", params.Missing(map[string]any{"version": nil}), []string{"version"})
}

func TestParamsReportEveryFault(t *testing.T) {
	_, err := params.Check(map[string]any{"env": "prod", "count": "9007199254740993", "ratio": "1,5", "force": 1, "hosts": []any{"a", "-b"}, "extra": 1})
	for _, want := range []string{
		"version is required", `env must be one of ["staging","production"], not "prod"`, "count must be at most", "ratio must be a number",
		"force must be true or false", `hosts must match ^[a-z]+$, not "-b"`, `"extra" is unknown`,
	} {
		wantError(t, "faults", err, want)
	}
	_, err = params.Check(map[string]any{"version": "v1\nrm", "count": 1.5})
	wantError(t, "a second line", err, "version must match")
	wantError(t, "a fraction", err, "count must be an integer")
}

func mustSchema(t *testing.T, text []byte) (s Schema) {
	t.Helper()
	if err := json.Unmarshal(text, &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSchema(t *testing.T) {
	err := mustSchema(t, params.Schema()).Check(map[string]any{"count": "x", "hosts": []any{"B"}})
	for _, want := range []string{"missing property 'version'", "count: got string, want integer", "hosts.0: 'B' does not match"} {
		wantError(t, "mismatch", err, want)
	}
	path := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(path, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantError(t, "a file", Schema{"$ref": "file://" + filepath.ToSlash(path)}.Check(1), "none is ever loaded")
}
