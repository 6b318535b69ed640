package webhooks

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tutti/tutti/team/plan"
)

const maxDepth = 100

// parseBody reads JSON or a form. An empty body is an empty object.
func parseBody(header http.Header, raw []byte) (document, error) {
	raw = bytes.TrimSpace(bytes.TrimPrefix(raw, []byte("\uFEFF")))
	kind, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	switch encoding := header.Get("Content-Encoding"); {
	case encoding != "" && encoding != "identity":
		return document{}, errors.New("the body is compressed; send it as it is")
	case len(raw) == 0:
		raw = []byte("{}")
	case strings.HasPrefix(kind, "multipart/"):
		return document{}, errors.New("the body is multipart; send JSON or a URL-encoded form")
	case kind == "application/x-www-form-urlencoded" && raw[0] != '{' && raw[0] != '[': // curl -d calls JSON a form
		var err error
		if raw, err = formAsJSON(string(raw)); err != nil {
			return document{}, err
		}
	}
	if err := checkJSON(raw); err != nil {
		return document{}, err
	}
	return document{gjson.ParseBytes(raw)}, nil
}

// formAsJSON returns the JSON in a lone field named payload, as GitHub sends it,
// or else the fields as an object, with a repeated one as a list.
func formAsJSON(text string) ([]byte, error) {
	form, err := url.ParseQuery(text)
	if err != nil {
		return nil, fmt.Errorf("the body is not a valid form: %w", err)
	}
	if payload := strings.TrimSpace(form.Get("payload")); len(form) == 1 && strings.HasPrefix(payload, "{") {
		return []byte(payload), nil
	}
	fields := make(map[string]any, len(form))
	for name, values := range form {
		if fields[name] = values; len(values) == 1 {
			fields[name] = values[0]
		}
	}
	return json.Marshal(fields)
}

func checkJSON(raw []byte) error {
	if nestedTooDeep(raw) {
		return fmt.Errorf("the body is nested more than %d deep", maxDepth)
	}
	if gjson.ValidBytes(raw) {
		return nil
	}
	return fmt.Errorf("the body is not valid JSON: %w", new(jsontext.Value(raw)).Compact())
}

func nestedTooDeep(raw []byte) bool {
	depth, inString := 0, false
	for i := 0; i < len(raw); i++ {
		switch c := raw[i]; {
		case c == '"':
			inString = !inString
		case inString:
			if c == '\\' {
				i++
			}
		case c == '{' || c == '[':
			if depth++; depth > maxDepth {
				return true
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return false
}

// document is valid JSON, of which only the parts that are asked for are decoded.
type document struct{ gjson.Result }

func (d document) Field(name string) (any, bool) {
	if d.Type == gjson.String { // JSON within a string, as some senders wrap it
		if checkJSON([]byte(d.Str)) != nil {
			return nil, false
		}
		d = document{gjson.Parse(d.Str)}
	}
	field := d.Get(gjson.Escape(name))
	return document{field}, field.Exists()
}

func (d document) Value() any {
	if d.Type == gjson.String {
		return strings.Clone(strings.ToValidUTF8(d.Str, "\uFFFD")) // a slice of the body would keep all of it alive
	}
	value, _ := plan.ParseJSON(d.Raw)
	return value
}

// headers are a request's headers in any letter case, without its credentials.
type headers struct {
	all    http.Header
	secret string
}

var credentialWords = []string{"authorization", "cookie", "token", "secret", "signature", "password", "api-key", "apikey", "jwt"}

func (h headers) Field(name string) (any, bool) {
	name = strings.ToLower(name)
	values := h.all.Values(name)
	if values == nil {
		values = h.all.Values(strings.ReplaceAll(name, "_", "-"))
	}
	value := strings.Join(values, ", ")
	isCredential := func(word string) bool { return strings.Contains(strings.ReplaceAll(name, "_", "-"), word) }
	if values == nil || value == h.secret || slices.ContainsFunc(credentialWords, isCredential) {
		return nil, false
	}
	return value, true
}

func (h headers) Value() any {
	safe := make(map[string]any, len(h.all))
	for name := range h.all {
		if value, ok := h.Field(name); ok {
			safe[strings.ToLower(name)] = value
		}
	}
	return safe
}
