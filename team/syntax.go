package team

import (
	"strings"

	"github.com/goccy/go-yaml/token"

	"github.com/tutti/tutti/team/plan"
)

const (
	noBreakSpace      = "\u00a0"
	noBreakSpaceFault = "this line has a no-break space, as text copied from a web page often does; use ordinary spaces"
)

// checkShape refuses, before the parser sees them, the shapes on which it is
// slow, and tags, which are nearly always an expression that lacks its quotes.
func checkShape(tokens token.Tokens) error {
	flow, indicators := 0, 0
	var blocks []struct{ column, keys int }
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			flow++
		case token.SequenceEndType, token.MappingEndType:
			flow--
		case token.TagType:
			if t.Value != "!!str" || t.NextType() == token.TagType {
				return errorAt(t, "YAML tags are not supported; if this is text that starts with !, put quotes around it")
			}
		case token.SequenceEntryType, token.MappingKeyType:
			if indicators++; t.Prev != nil && t.Prev.Position.Line != t.Position.Line {
				indicators = 1
			}
		}
		isKey := t.Next != nil && t.Next.Type == token.MappingValueType
		if isKey && strings.Contains(t.Value, noBreakSpace) {
			return errorAt(t, noBreakSpaceFault)
		}
		if flow == 0 && (isKey || t.Type == token.SequenceEntryType) {
			for len(blocks) > 0 && blocks[len(blocks)-1].column > t.Position.Column {
				blocks = blocks[:len(blocks)-1]
			}
			if len(blocks) == 0 || blocks[len(blocks)-1].column < t.Position.Column {
				blocks = append(blocks, struct{ column, keys int }{t.Position.Column, 0})
			}
			if blocks[len(blocks)-1].keys += count(isKey); blocks[len(blocks)-1].keys > maxKeys {
				return errorAt(t, "a mapping has more than %d keys", maxKeys)
			}
		}
		if flow+len(blocks) > maxDepth || indicators > maxDepth {
			return errorAt(t, "values are nested more than %d deep", maxDepth)
		}
	}
	return nil
}

// explainSyntax adds the likely cure. It never quotes the line, which may hold a secret.
func explainSyntax(message, text string, line int) string {
	lines := strings.Split(text, "\n")
	source := lines[min(max(line, 1), len(lines))-1]
	indent := source[:len(source)-len(strings.TrimLeft(source, " \t"))]
	_, value, _ := strings.Cut(source, ": ")
	value = strings.TrimSpace(value)
	switch {
	case strings.Contains(indent, "\t"):
		return "YAML cannot be indented with tabs; use spaces"
	case strings.Contains(source, noBreakSpace):
		return noBreakSpaceFault
	case strings.HasPrefix(source, "```"):
		return "remove the ``` lines around the YAML"
	case strings.Contains(message, "',' or") && unquotedBrace(source, "${"):
		return `inside { } or [ ], put quotes around a value with ${NAME} in it: "${NAME}"`
	case strings.Contains(message, "escape"):
		return "a backslash within double quotes starts an escape; use single quotes"
	case hasBarePlaceholder(source):
		return `put quotes around a value with a {placeholder} in it: "{name}"`
	case strings.HasPrefix(value, "*") || strings.HasPrefix(value, "@") || strings.Contains(value, "[*"):
		return `put quotes around a value that starts with * or @: "*/5 * * * *"`
	case strings.Contains(message, "mapping value is not allowed") && strings.Contains(value, ": "):
		return `put quotes around a value with ": " in it`
	}
	return "this is not valid YAML: " + message
}

func hasBarePlaceholder(source string) bool {
	for _, ref := range plan.Placeholders(source) {
		if unquotedBrace(source, "{"+ref.String()+"}") {
			return true
		}
	}
	return false
}

func unquotedBrace(source, brace string) bool {
	for i, part := range strings.Split(source, `"`) {
		if i%2 == 0 && strings.Contains(part, brace) {
			return true
		}
	}
	return false
}
