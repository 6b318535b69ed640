package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

// Params are the typed inputs of a pipeline or a tool, by name.
type Params map[string]Param

// Param is required unless it has a Default or is Optional. The Pattern, Enum
// and bounds of an array apply to each of its items.
type Param struct {
	Type        string   `json:"type,omitempty" key:"short" default:"string" enum:"string,integer,number,boolean,array,object"`
	Description string   `json:"description,omitempty"`
	Pattern     string   `json:"pattern,omitempty"`
	Enum        []any    `json:"enum,omitempty"`
	Minimum     *float64 `json:"minimum,omitempty" key:"signed"`
	Maximum     *float64 `json:"maximum,omitempty" key:"signed"`
	Default     any      `json:"default,omitzero"`
	Optional    bool     `json:"optional,omitempty"`
}

var (
	compilePattern = cached(regexp.Compile)
	decimal        = regexp.MustCompile(`^[-+]?(\d+(\.\d+)?|\.\d+)([eE][-+]?\d{1,3})?$`)
)

// Required reports whether a value must be given.
func (p Param) Required() bool { return p.Default == nil && !p.Optional }

// Names returns the names in order.
func (ps Params) Names() []string { return slices.Sorted(maps.Keys(ps)) }

// Missing returns, in order, the required names that have no value.
func (ps Params) Missing(values map[string]any) []string {
	return slices.DeleteFunc(ps.Names(), func(name string) bool {
		return values[name] != nil || !ps[name].Required()
	})
}

// Scope looks up checked values. An optional one that was left out is nil.
func (ps Params) Scope(values map[string]any) Scope {
	return func(name string) (any, bool) {
		value, given := values[name]
		_, declared := ps[name]
		return value, given || declared
	}
}

// Schema returns the JSON Schema of an object that holds the values.
func (ps Params) Schema() json.RawMessage {
	properties := make(map[string]any, len(ps))
	for name, p := range ps {
		properties[name] = p.schema()
	}
	schema := map[string]any{"type": "object", "properties": properties, "additionalProperties": false}
	if required := ps.Missing(nil); len(required) > 0 {
		schema["required"] = required
	}
	return json.RawMessage(asText(schema))
}

func (p Param) schema() any {
	p.Type, p.Optional = cmp.Or(p.Type, "string"), false // the other fields are JSON Schema's own
	if p.Type != "array" {
		return p
	}
	items := Param{Pattern: p.Pattern, Enum: p.Enum, Minimum: p.Minimum, Maximum: p.Maximum}
	return struct {
		Param
		Items Param `json:"items"`
	}{Param{Type: p.Type, Description: p.Description, Default: p.Default}, items}
}

// Check returns the values in their declared types, with defaults filled in and
// numbers as json.Number. null counts as absent. Its error names every fault.
func (ps Params) Check(values map[string]any) (map[string]any, error) {
	checked := make(map[string]any, len(ps))
	var faults []string
	for _, name := range ps.Names() {
		p := ps[name]
		value := values[name]
		if value == nil {
			value = p.Default
		}
		var err error
		if value != nil {
			checked[name], err = p.Check(value)
		} else if !p.Optional {
			err = errors.New("is required")
		}
		if err != nil {
			faults = append(faults, name+" "+err.Error())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if _, declared := ps[name]; !declared && values[name] != nil {
			allowed := cmp.Or(strings.Join(ps.Names(), ", "), "none")
			faults = append(faults, fmt.Sprintf("%q is unknown (allowed: %s)", clip(name), allowed))
		}
	}
	if len(faults) > 0 {
		return nil, errors.New(strings.Join(faults, "; "))
	}
	return checked, nil
}

// Check returns one value in the declared type. Its error reads on from the
// parameter's name: "must be an integer, not …".
func (p Param) Check(value any) (any, error) {
	value = jsonLike(value)
	kind := cmp.Or(p.Type, "string")
	typed, ok := coerce(value, kind)
	if !ok {
		return nil, fmt.Errorf("must be %s, not %s", describeType(kind), quote(value))
	}
	items, isList := typed.([]any)
	if !isList {
		items = []any{typed}
	}
	for _, item := range items {
		if err := p.constrain(item); err != nil {
			return nil, fmt.Errorf("%w, not %s", err, quote(item))
		}
	}
	return typed, nil
}

func describeType(kind string) string {
	switch kind {
	case "boolean":
		return "true or false"
	case "integer", "array", "object":
		return "an " + kind
	}
	return "a " + kind
}

func quote(value any) string {
	if text, ok := value.(string); ok {
		return fmt.Sprintf("%q", clip(text))
	}
	return clip(asText(value))
}

func coerce(value any, kind string) (any, bool) {
	switch value.(type) {
	case map[string]any:
		return value, kind == "object"
	case []any:
		return value, kind == "array"
	}
	text := asText(value)
	switch kind {
	case "string":
		return text, true
	case "integer", "number":
		return toNumber(strings.TrimSpace(text), kind == "integer")
	case "boolean":
		word := strings.ToLower(strings.TrimSpace(text))
		yes := word == "true" || word == "yes"
		return yes, yes || word == "false" || word == "no"
	}
	data, ok := wholeJSON(text)
	switch data.(type) {
	case map[string]any, []any:
		if ok {
			return coerce(data, kind)
		}
	}
	return nil, false
}

func toNumber(text string, whole bool) (json.Number, bool) {
	exact := rational(text)
	switch {
	case exact == nil:
		return "", false
	case whole:
		return json.Number(exact.Num().String()), exact.IsInt()
	case json.Valid([]byte(text)):
		return json.Number(text), true
	}
	digits, _ := exact.FloatPrec()
	return json.Number(exact.FloatString(digits)), true
}

// rational returns the exact value of a decimal number, or nil.
func rational(text string) *big.Rat {
	const maxDigits = 800
	if len(text) > maxDigits || !decimal.MatchString(text) {
		return nil
	}
	exact, _ := new(big.Rat).SetString(text)
	return exact
}

func (p Param) constrain(value any) error {
	text := asText(value)
	if p.Pattern != "" {
		pattern, err := compilePattern(p.Pattern)
		if err != nil || !pattern.MatchString(text) {
			return fmt.Errorf("must match %s", p.Pattern)
		}
	}
	if len(p.Enum) > 0 && !slices.ContainsFunc(p.Enum, func(choice any) bool { return same(value, choice) }) {
		return fmt.Errorf("must be one of %s", asText(p.Enum))
	}
	if p.Minimum != nil && compare(text, *p.Minimum, -1) < 0 {
		return fmt.Errorf("must be at least %s", asText(*p.Minimum))
	}
	if p.Maximum != nil && compare(text, *p.Maximum, 1) > 0 {
		return fmt.Errorf("must be at most %s", asText(*p.Maximum))
	}
	return nil
}

func same(value, choice any) bool {
	if number, ok := value.(json.Number); ok {
		return compare(string(number), choice, 1) == 0
	}
	return asText(value) == asText(choice)
}

// compare orders two numbers exactly, and returns otherwise if either is none.
func compare(text string, other any, otherwise int) int {
	a, b := rational(text), rational(asText(other))
	if a == nil || b == nil {
		return otherwise
	}
	return a.Cmp(b)
}
