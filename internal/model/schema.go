package model

import (
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// schemaFormat asks for structured output. Each API leaves out some fields.
type schemaFormat struct {
	Type   string         `json:"type,omitzero"`
	Name   string         `json:"name,omitzero"`
	Strict *bool          `json:"strict,omitzero"`
	Schema jsontext.Value `json:"schema"`
}

// dialect is the part of JSON Schema that a provider can enforce.
type dialect struct {
	bounds      bool // limits on numbers and lengths
	allRequired bool
}

var (
	anthropicDialect = dialect{}
	openAIDialect    = dialect{bounds: true, allRequired: true}
)

// openAIFormat is strict only when that keeps the schema's meaning. Strict mode
// has no optional properties, and nulls in their place would not validate.
func openAIFormat(schema []byte) schemaFormat {
	closed, strict := closedSchema(schema, openAIDialect)
	if !strict {
		closed = schema
	}
	return schemaFormat{Name: "answer", Strict: &strict, Schema: closed}
}

// closedSchema rewrites a schema for constrained decoding, or reports that the
// dialect cannot express it. Objects are closed, other constraints move into
// descriptions, and properties keep their order, in which the model writes them.
func closedSchema(schema []byte, d dialect) (jsontext.Value, bool) {
	w := &schemaWriter{dialect: d, out: make([]byte, 0, len(schema)+128)}
	root := gjson.ParseBytes(schema)
	w.schema(root, 0)
	return w.out, !w.failed && (!d.allRequired || root.Get("type").Str == "object")
}

type schemaWriter struct {
	dialect
	out    []byte
	failed bool
}

func (w *schemaWriter) write(text string) { w.out = append(w.out, text...) }

// next starts a member of the object or array being written.
func (w *schemaWriter) next(text string) {
	if last := w.out[len(w.out)-1]; last != '{' && last != '[' {
		w.write(",")
	}
	w.write(text)
}

func (w *schemaWriter) schema(s gjson.Result, depth int) {
	const deepest = 32
	if !s.IsObject() || depth > deepest {
		w.failed = true
		return
	}
	var description string
	var notes []string
	var properties, required int
	var isObject, isTyped bool
	w.write("{")
	for key, value := range s.ForEach {
		isTyped = isTyped || slices.Contains([]string{"type", "enum", "const", "$ref", "anyOf", "oneOf"}, key.Str)
		switch key.Str {
		case "$schema", "$id", "$comment":
		case "description":
			description = value.Str
		case "additionalProperties":
			w.failed = w.failed || value.Type != gjson.False
		case "properties", "$defs", "definitions":
			w.next(key.Raw + ":{")
			for name, inner := range value.ForEach {
				w.next(name.Raw + ":")
				w.schema(inner, depth+1)
				if key.Str == "properties" {
					properties++
				}
			}
			w.write("}")
		case "anyOf", "oneOf":
			w.next(`"anyOf":[`)
			for _, inner := range value.ForEach {
				w.next("")
				w.schema(inner, depth+1)
			}
			w.write("]")
		case "items":
			w.next(`"items":`)
			w.schema(value, depth+1)
		default:
			if key.Str == "required" {
				required = len(value.Array())
			}
			isObject = isObject || key.Str == "type" && strings.Contains(value.Raw, `"object"`)
			if w.enforces(key.Str, value) {
				w.next(key.Raw + ":" + value.Raw)
			} else {
				notes = append(notes, key.Str+": "+value.Raw)
			}
		}
	}
	if isObject {
		w.next(`"additionalProperties":false`)
	}
	if notes != nil {
		description = strings.TrimSpace(description + " (" + strings.Join(notes, ", ") + ")")
	}
	if description != "" {
		w.next(`"description":`)
		w.out, _ = jsontext.AppendQuote(w.out, description)
	}
	w.write("}")
	w.failed = w.failed || !isTyped || isObject && (properties == 0 || w.allRequired && required < properties)
}

func (d dialect) enforces(keyword string, value gjson.Result) bool {
	switch keyword {
	case "type", "enum", "const", "required", "$ref", "title", "pattern":
		return true
	case "format":
		return slices.Contains([]string{"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}, value.Str)
	case "minItems":
		return d.bounds || value.Int() <= 1
	case "maxItems", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf":
		return d.bounds
	}
	return false
}

// toolSchema makes a tool's schema a plain object at the top, as providers demand.
func toolSchema(schema []byte) jsontext.Value {
	w := &schemaWriter{out: make([]byte, 0, len(schema)+64)}
	w.write(`{"type":"object"`)
	hasProperties := false
	if root := gjson.ParseBytes(schema); root.IsObject() {
		for key, value := range root.ForEach {
			switch key.Str {
			case "type", "$schema", "anyOf", "oneOf", "allOf", "not", "enum":
			default:
				if value.Type != gjson.Null {
					hasProperties = hasProperties || key.Str == "properties"
					w.next(key.Raw + ":" + value.Raw)
				}
			}
		}
	}
	if !hasProperties {
		w.next(`"properties":{}`)
	}
	w.write("}")
	return w.out
}
