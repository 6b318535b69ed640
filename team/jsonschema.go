package team

import (
	"encoding/json"
	"math"
	"reflect"
	"strconv"

	"github.com/tutti/tutti/team/plan"
)

type object = map[string]any

// JSONSchema describes tutti.yaml to editors. It knows the usual spelling of
// each key, where Load takes any letter case.
func JSONSchema() []byte {
	g := schemaMaker{definitions: object{}}
	schema := g.structSchema(reflect.TypeFor[Team]())
	schema["$schema"], schema["title"] = "https://json-schema.org/draft/2020-12/schema", "tutti.yaml"
	schema["patternProperties"], schema["$defs"] = object{"^x-": true}, g.definitions
	data, _ := json.MarshalIndent(schema, "", "  ") // maps of plain values always marshal
	return append(data, '\n')
}

type schemaMaker struct{ definitions object }

func anyOf(choices ...object) object { return object{"anyOf": choices} }

func ofType(names ...string) object { return object{"type": names} }

// ownForm mirrors decodeOwnForm.
func (g schemaMaker) ownForm(t reflect.Type) object {
	switch t {
	case reflect.TypeFor[plan.Duration]():
		return object{"type": "string", "examples": []string{"90s", "30m", "7d"}}
	case reflect.TypeFor[Pipeline]():
		return anyOf(g.define("Pipeline", reflect.TypeFor[writtenPipeline]()), g.schema(reflect.TypeFor[[]plan.Step](), field{}), ofType("string"))
	case reflect.TypeFor[plan.Step]():
		return g.define("Step", reflect.TypeFor[writtenStep]())
	case reflect.TypeFor[Approval]():
		return anyOf(object{"const": "none"}, g.structSchema(t))
	case reflect.TypeFor[plan.OnError]():
		return anyOf(object{"enum": []string{"abort", "skip"}}, g.structSchema(t))
	}
	return nil
}

func (g schemaMaker) define(name string, t reflect.Type) object {
	if g.definitions[name] == nil {
		g.definitions[name] = g.structSchema(t)
	}
	return object{"$ref": "#/$defs/" + name}
}

func (g schemaMaker) schema(t reflect.Type, f field) object {
	if own := g.ownForm(t); own != nil {
		return own
	}
	variable := object{"type": "string", "pattern": `\$\{`}
	switch t.Kind() {
	case reflect.Pointer:
		return g.schema(t.Elem(), f)
	case reflect.Struct:
		return g.structSchema(t)
	case reflect.Map:
		return object{"type": "object", "additionalProperties": g.schema(t.Elem(), field{})}
	case reflect.Slice:
		item := g.schema(t.Elem(), f)
		return anyOf(object{"type": "array", "items": item}, item)
	case reflect.Bool:
		return anyOf(ofType("boolean"), variable)
	case reflect.Int, reflect.Float64:
		return anyOf(numberSchema(f, t.Kind() == reflect.Int), variable)
	case reflect.String:
		if len(f.enum) > 0 {
			return anyOf(object{"enum": f.enum}, variable)
		}
		return ofType("string", "number", "boolean")
	}
	return object{}
}

func numberSchema(f field, whole bool) object {
	schema := ofType("number")
	if whole {
		schema = ofType("integer")
	}
	lowest, highest := f.bounds(false)
	for key, bound := range map[string]float64{"minimum": lowest, "maximum": highest} {
		if !math.IsInf(bound, 0) {
			schema[key] = bound
		}
	}
	return schema
}

func (g schemaMaker) structSchema(t reflect.Type) object {
	properties, required := object{}, []string{}
	var short object
	for _, f := range fieldsOf(t) {
		property := g.schema(f.typ, f)
		if f.fallback != "" {
			property["default"] = f.fallback
			if _, err := strconv.ParseFloat(f.fallback, 64); err == nil || f.fallback == "true" || f.fallback == "{}" {
				property["default"] = json.RawMessage(f.fallback)
			}
		}
		if properties[f.name] = property; f.is("required") {
			required = append(required, f.name)
		}
		if f.is("short") {
			short = g.schema(f.typ, f)
		}
	}
	schema := object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
	if len(required) == 0 {
		schema["type"] = []string{"object", "null"}
	}
	if short != nil {
		return anyOf(schema, short)
	}
	return schema
}
