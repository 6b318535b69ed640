package plan

import (
	"fmt"
	"strconv"
	"strings"
)

// Scope looks up a name when a template or expression needs it: an input, a
// step's id, prev, item or index. It returns a JSON-like value, an Output or a
// Lazy. An optional input that was left out is (nil, true); see Params.Scope.
type Scope func(name string) (any, bool)

// Output is a finished step as templates and expressions see it. Line breaks at
// the end of Text are dropped, as a shell drops them from a command's output.
type Output struct {
	Text   string
	Status string // completed, failed or skipped
	Error  string
}

// Lazy is a value whose fields can be read without building all of it.
type Lazy interface {
	// Field returns a JSON-like value or another Lazy.
	Field(name string) (any, bool)
	Value() any
}

// Ref is a name and the fields below it, such as check, output, ok.
type Ref []string

func (r Ref) String() string { return strings.Join(r, ".") }

// outputText is a step's output, which may stand for the JSON in it.
type outputText string

func (o Output) text() outputText { return outputText(strings.TrimRight(o.Text, "\r\n")) }

// read returns the JSON-like value at ref. With asData, a step's output that is
// all JSON is returned parsed.
func (s Scope) read(ref Ref, asData bool) (any, error) {
	var value any
	found := false
	if s != nil {
		value, found = s(ref[0])
	}
	if !found {
		return nil, fmt.Errorf("%s has no value", ref[0])
	}
	for i, name := range ref[1:] {
		if value, found = field(value, name); !found {
			return nil, fmt.Errorf("%s has no field %s", ref[:i+1], name)
		}
	}
	if output, ok := value.(Output); ok {
		value = output.text()
	}
	switch v := value.(type) {
	case Lazy:
		return v.Value(), nil
	case outputText:
		if asData {
			if data, ok := wholeJSON(string(v)); ok {
				return data, nil
			}
		}
		return string(v), nil
	}
	return value, nil
}

func field(value any, name string) (any, bool) {
	switch v := value.(type) {
	case Lazy:
		return v.Field(name)
	case map[string]any:
		item, ok := v[name]
		return item, ok
	case []any:
		i, err := strconv.Atoi(name)
		if err != nil || i < 0 || i >= len(v) {
			return nil, false
		}
		return v[i], true
	case Output:
		return field(map[string]any{"output": v.text(), "status": v.Status, "error": v.Error}, name)
	case outputText:
		return field(string(v), name)
	case string:
		data, err := ParseJSON(v)
		if _, isText := data.(string); err != nil || isText {
			return nil, false
		}
		return field(data, name)
	}
	return nil, false
}
