package plan

import (
	"cmp"
	"fmt"
	"iter"
	"strings"
	"unicode"
)

// Fill replaces {name} and {name.field} with values from s, once: braces in a
// value stay text. So do ${name} and any braces that are not shaped like a
// placeholder, such as JSON's. {{name}} is written as {name}.
func Fill(template string, s Scope) (string, error) {
	if !strings.Contains(template, "{") {
		return template, nil
	}
	var filled strings.Builder
	for text, ref := range pieces(template) {
		filled.WriteString(text)
		if ref == nil {
			continue
		}
		value, err := s.placeholder(ref)
		if err != nil {
			return "", err
		}
		filled.WriteString(asText(value))
	}
	return filled.String(), nil
}

// FillValues fills every string in a copy of values, however deeply nested. A
// string that is exactly one placeholder takes the type of its value.
func FillValues(values map[string]any, s Scope) (map[string]any, error) {
	var failure error
	filled := mapLeaves(values, func(leaf any) any {
		template, ok := leaf.(string)
		if !ok {
			return leaf
		}
		value, err := fillValue(template, s)
		failure = cmp.Or(failure, err)
		return value
	})
	if failure != nil {
		return nil, failure
	}
	return filled.(map[string]any), nil
}

func fillValue(template string, s Scope) (any, error) {
	if ref, length := leadingPlaceholder(template); ref != nil && length == len(template) {
		return s.placeholder(ref)
	}
	return Fill(template, s)
}

func (s Scope) placeholder(ref Ref) (any, error) {
	value, err := s.read(ref, false)
	if err != nil {
		return nil, fmt.Errorf("cannot fill {%s}: %w", ref, err)
	}
	return value, nil
}

// Placeholders lists what a template, or every template nested in a JSON-like
// value, refers to.
func Placeholders(value any) []Ref {
	var refs []Ref
	mapLeaves(value, func(leaf any) any {
		template, _ := leaf.(string)
		for _, ref := range pieces(template) {
			if ref != nil {
				refs = append(refs, ref)
			}
		}
		return nil
	})
	return refs
}

// IsName reports whether a placeholder can start with name.
func IsName(name string) bool {
	ref, length := leadingPlaceholder("{" + name + "}")
	return len(ref) == 1 && length == len(name)+2
}

// pieces yields each stretch of text with the placeholder after it, if any.
func pieces(template string) iter.Seq2[string, Ref] {
	return func(yield func(string, Ref) bool) {
		start := 0
		for i := 0; i < len(template); i++ {
			if template[i] != '{' || i > 0 && template[i-1] == '$' {
				continue
			}
			ref, length := leadingPlaceholder(template[i:])
			if ref == nil {
				continue
			}
			text, end := template[start:i], i+length
			if strings.HasSuffix(text, "{") && strings.HasPrefix(template[end:], "}") {
				text, ref, end = text+template[i+1:end], nil, end+1
			}
			if !yield(text, ref) {
				return
			}
			start, i = end, end-1
		}
		yield(template[start:], nil)
	}
}

func leadingPlaceholder(text string) (ref Ref, length int) {
	inside, ok := strings.CutPrefix(text, "{")
	if !ok {
		return nil, 0
	}
	afterDot := true
	for i, r := range inside {
		switch {
		case r == '_' || unicode.IsLetter(r), i > 0 && (r == '-' || unicode.IsDigit(r) || unicode.IsMark(r)):
			afterDot = false
		case r == '.' && !afterDot:
			afterDot = true
		case r == '}' && !afterDot:
			return strings.Split(inside[:i], "."), i + 2
		default:
			return nil, 0
		}
	}
	return nil, 0
}
