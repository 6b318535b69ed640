package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// jsonOpening matches a start that is JSON, not a bracket in prose.
var jsonOpening = regexp.MustCompile(`^(\{\s*"|\[\s*[{"])`)

// ParseJSON reads the JSON in a model's answer: the whole text, else the first
// code fence that holds JSON, else the longest object or list amid prose. It
// never returns a fragment of JSON that is broken or cut off. Numbers are
// json.Number.
func ParseJSON(text string) (any, error) {
	if value, ok := wholeJSON(text); ok {
		return value, nil
	}
	parts := strings.Split(text, "```")
	for i := 1; i < len(parts)-1; i += 2 {
		if value, ok := wholeJSON("```" + parts[i] + "```"); ok {
			return value, nil
		}
	}
	return jsonAmidProse(text)
}

// wholeJSON reads a text that is one JSON value, bare or in a code fence.
func wholeJSON(text string) (any, bool) {
	text = strings.TrimSpace(text)
	if fenced, ok := strings.CutPrefix(text, "```"); ok {
		text = strings.TrimSuffix(fenced, "```")
		if len(text) >= 4 && strings.EqualFold(text[:4], "json") {
			text = text[4:]
		}
		text = strings.TrimSpace(text)
	}
	value, length, err := leadingJSON(text)
	return value, err == nil && length == len(text)
}

func jsonAmidProse(text string) (any, error) {
	var best any
	longest := 0
	for {
		start := strings.IndexAny(text, "{[")
		if start < 0 {
			break
		}
		text = text[start:]
		value, length, err := leadingJSON(text)
		if err != nil && jsonOpening.MatchString(text) {
			if length <= longest {
				break
			}
			return nil, fmt.Errorf("the JSON is broken or cut off: %w", err)
		}
		if err == nil && length > longest {
			best, longest = value, length
		}
		text = text[max(length, 1):]
	}
	if longest == 0 {
		return nil, errors.New("there is no JSON in it")
	}
	return best, nil
}

// leadingJSON reads the value that text starts with, and says how far it got.
func leadingJSON(text string) (value any, length int, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, int(syntax.Offset) - 1, err
	}
	if err != nil {
		return nil, len(text), err
	}
	return value, int(decoder.InputOffset()), nil
}

// asText shows a value in a text: a string as it is, null as nothing and the
// rest as JSON.
func asText(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case json.Number:
		return string(v)
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return fmt.Sprint(value)
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// mapLeaves copies a JSON-like value, passing each scalar through change.
func mapLeaves(value any, change func(any) any) any {
	switch v := value.(type) {
	case map[string]any:
		changed := make(map[string]any, len(v))
		for key, item := range v {
			changed[key] = mapLeaves(item, change)
		}
		return changed
	case []any:
		changed := make([]any, len(v))
		for i, item := range v {
			changed[i] = mapLeaves(item, change)
		}
		return changed
	}
	return change(value)
}

// jsonLike turns any Go value into maps, lists, strings, booleans, json.Number and nil.
func jsonLike(value any) any {
	return mapLeaves(value, func(leaf any) any {
		switch leaf.(type) {
		case nil, string, bool, json.Number:
			return leaf
		}
		text := asText(leaf)
		if parsed, ok := wholeJSON(text); ok {
			return parsed
		}
		return text
	})
}

// clip shortens a text that an error quotes.
func clip(text string) string {
	const limit = 80
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
