package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Verdict is a validator's result.
type Verdict struct {
	Passed       bool          `json:"passed"`
	Summary      string        `json:"summary"`
	FailedChecks []FailedCheck `json:"failedChecks,omitempty"`
	ErrorCode    string        `json:"errorCode,omitempty"`
	// Signature identifies a failure that lists no checks.
	Signature        string   `json:"signature,omitempty"`
	LogPath          string   `json:"logPath,omitempty"`
	ArtifactPaths    []string `json:"artifactPaths,omitempty"`
	SuggestedTargets []string `json:"suggestedTargets,omitempty"`
}

// FailedCheck is one thing that a validator found wrong. Name and File identify
// it from one round to the next.
type FailedCheck struct {
	Name     string `json:"name"`
	Message  string `json:"message,omitempty"`
	Severity string `json:"severity,omitempty"` // error, which is critical, or warning
	File     string `json:"file,omitempty"`
}

// VerdictSchema is what a validating agent is asked for. It keeps to what every
// provider's strict mode takes; ParseVerdict reads more.
var VerdictSchema = strictObject(map[string]any{
	"passed":  map[string]any{"type": "boolean"},
	"summary": map[string]any{"type": "string"},
	"failedChecks": map[string]any{"type": "array", "items": map[string]any(strictObject(map[string]any{
		"name":     map[string]any{"type": "string", "description": "A short name that stays the same while the same thing is wrong."},
		"message":  map[string]any{"type": "string", "description": "What is wrong, where, and what would mend it."},
		"severity": map[string]any{"type": "string", "enum": []any{"error", "warning"}},
	}, "name", "message", "severity"))},
}, "passed", "summary", "failedChecks")

func strictObject(properties map[string]any, required ...any) Schema {
	return Schema{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

// ParseVerdict reads a validator's output. It takes "status": "pass" or "fail"
// for passed, issues for failedChecks, keys in snake case and checks as plain
// strings. A verdict that lists a critical check has not passed.
func ParseVerdict(text string) (Verdict, error) {
	data, err := ParseJSON(text)
	if err != nil {
		return Verdict{}, fmt.Errorf("the verdict cannot be read: %w", err)
	}
	f := looseFields(data)
	v := Verdict{
		Summary: f.text("summary"), ErrorCode: f.text("errorcode"), Signature: f.text("signature"), LogPath: f.text("logpath"),
		ArtifactPaths: f.texts("artifactpaths"), SuggestedTargets: f.texts("suggestedtargets"),
	}
	for _, item := range slices.Concat(f.list("failedchecks"), f.list("issues")) {
		v.FailedChecks = append(v.FailedChecks, parseCheck(item))
	}
	switch strings.ToLower(cmp.Or(f.text("passed"), f.text("status"))) {
	case "true", "pass", "passed":
		v.Passed = len(v.identities(true)) == 0
	case "false", "fail", "failed":
	default:
		return Verdict{}, errors.New(`the verdict needs "passed": true or false`)
	}
	return v, nil
}

func parseCheck(item any) FailedCheck {
	if name, ok := item.(string); ok {
		return FailedCheck{Name: name}
	}
	f := looseFields(item)
	check := FailedCheck{
		Name: f.text("name"), Message: cmp.Or(f.text("message"), f.text("description")),
		Severity: strings.ToLower(f.text("severity")), File: f.text("file"),
	}
	if check.Name == "" {
		check.Name, check.Message = check.Message, ""
	}
	if check.Severity == "critical" {
		check.Severity = "error"
	}
	return check
}

// fields is a JSON object with its keys in lower case and without underscores.
type fields map[string]any

func looseFields(data any) fields {
	object, _ := data.(map[string]any)
	f := make(fields, len(object))
	for key, value := range object {
		f[strings.ToLower(strings.ReplaceAll(key, "_", ""))] = value
	}
	return f
}

func (f fields) text(key string) string { return strings.TrimSpace(asText(f[key])) }

func (f fields) list(key string) []any {
	items, _ := f[key].([]any)
	return items
}

func (f fields) texts(key string) (texts []string) {
	for _, item := range f.list(key) {
		texts = append(texts, asText(item))
	}
	return texts
}

// String is the verdict as the repairing agent reads it.
func (v Verdict) String() string {
	lines := []string{"Failed."}
	if v.Passed {
		lines[0] = "Passed."
	}
	lines[0] += labelled(" ", v.Summary)
	for _, c := range v.FailedChecks {
		lines = append(lines, "- "+c.Name+labelled(" in ", c.File)+labelled(", ", c.Severity)+labelled(": ", c.Message))
	}
	return strings.Join(lines, "\n") + labelled("\nError code: ", v.ErrorCode) + labelled("\nLog: ", v.LogPath) +
		labelled("\nArtifacts: ", strings.Join(v.ArtifactPaths, ", ")) + labelled("\nLook at: ", strings.Join(v.SuggestedTargets, ", "))
}

// labelled returns label and text, or nothing if there is no text.
func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + text
}
