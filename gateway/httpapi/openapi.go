package httpapi

import (
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/invopop/jsonschema"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/team/plan"
)

type object = map[string]any

// openAPI describes the operations. Schemas come from the Go types that are sent,
// so the two cannot drift apart.
func openAPI(operations []Operation) json.RawMessage {
	known, paths := schemas{}, map[string]object{}
	for _, op := range operations {
		method, path, _ := strings.Cut(strings.ReplaceAll(op.Pattern, "...}", "}"), " ")
		responses := object{"default": object{"description": "An error", "content": known.content(failure{})}}
		for status, reply := range op.Replies {
			response := object{"description": http.StatusText(status)}
			if responses[strconv.Itoa(status)] = response; reply != nil {
				response["content"] = known.content(reply)
			}
		}
		entry := object{"operationId": op.ID, "summary": op.Summary, "parameters": parameters(path, op.Params), "responses": responses}
		if op.Body != nil {
			entry["requestBody"] = object{"content": known.content(op.Body)}
		}
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = entry
	}
	return json.RawMessage(strings.ReplaceAll(run.JSON(object{
		"openapi":    "3.1.0",
		"info":       object{"title": "Tutti", "version": "1"},
		"servers":    []object{{"url": "/"}},
		"security":   []object{{"token": []string{}}},
		"paths":      paths,
		"components": object{"schemas": known, "securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}}},
	}), `"#/$defs/`, `"#/components/schemas/`))
}

func parameters(path string, params []Param) []object {
	list := []object{}
	for _, m := range regexp.MustCompile(`\{(\w+)\}`).FindAllStringSubmatch(path, -1) {
		list = append(list, object{"name": m[1], "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for _, p := range params {
		in := "query"
		if unicode.IsUpper(rune(p.Name[0])) {
			in = "header"
		}
		list = append(list, object{"name": p.Name, "in": in, "description": p.About, "schema": object{"type": p.Type}})
	}
	return list
}

type schemas jsonschema.Definitions

func (known schemas) content(v any) object {
	switch v := v.(type) {
	case Media:
		return object{string(v): object{}}
	case Events:
		return object{"text/event-stream": object{"schema": known.of(v.Of)}}
	}
	return object{"application/json": object{"schema": known.of(v)}}
}

func (known schemas) of(v any) *jsonschema.Schema {
	r := jsonschema.Reflector{
		Anonymous: true, AllowAdditionalProperties: true,
		Namer: func(t reflect.Type) string {
			if t.Name() == "" {
				return ""
			}
			return strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
		},
		Mapper: func(t reflect.Type) *jsonschema.Schema {
			if t == reflect.TypeFor[plan.Plan]() {
				return &jsonschema.Schema{Type: "object", Description: "The compiled plan, as tutti expand prints it."}
			}
			return nil
		},
	}
	s := r.Reflect(v)
	maps.Copy(known, s.Definitions)
	s.Version, s.Definitions = "", nil
	return s
}
