// Package markdown turns Markdown into styled text, and cuts that into pages
// that fit a chat platform.
//
// It reads GitHub's dialect, except where that would swallow what an agent
// meant as text: HTML, link definitions, 2*3*4 and __init__ stay as written, and
// every newline is a line break. Time and memory are linear in the input.
package markdown

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Style is a set of ways to show text.
type Style uint8

// Block stands alone, on lines of its own. Quote covers whole lines. Code
// combines only with Quote. Only Block and Quote reach across a line break.
const (
	Bold Style = 1 << iota
	Italic
	Strike
	Code
	Block
	Quote
)

// Span is a stretch of text that looks the same throughout.
type Span struct {
	Text  string
	Style Style
	// Link is an http or https URL, with no space, quote or angle bracket.
	Link string
	// Language names a Block's syntax, in letters, digits and +-#._ alone.
	Language string
	// Mention is the id of a person to ping. Markdown never sets it.
	Mention string
}

// Is reports whether the span has any of the styles.
func (s Span) Is(style Style) bool { return s.Style&style != 0 }

// Plain returns Markdown as text without markup, with each link's address
// after its label.
func Plain(source string) string {
	doc := parse(source, nil)
	return plain(doc.spans(0, len(doc.text)))
}

func plain(spans []Span) string {
	if len(spans) == 1 && spans[0].Link == "" {
		return spans[0].Text
	}
	var b strings.Builder
	for i, s := range spans {
		b.WriteString(s.Text)
		if s.Link != "" && s.Link != s.Text && (i+1 == len(spans) || spans[i+1].Link != s.Link) {
			b.WriteString(" (" + s.Link + ")")
		}
	}
	return b.String()
}

// Length counts UTF-16 units, the strictest way that a platform measures text.
func Length(s string) int {
	n := 0
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}

// Clip returns the longest start of s whose Length is at most limit, ending in
// an ellipsis if anything was cut.
func Clip(s string, limit int) string {
	if Length(s) <= limit {
		return s
	}
	for i, r := range s {
		if limit -= utf16.RuneLen(r); limit < 1 {
			return s[:i] + "…"
		}
	}
	return s
}

// visible spells out control characters, which platforms drop or obey, and in
// code also those that reorder text, which could disguise a command.
func visible(s string, code bool) string {
	hidden := func(r rune) bool {
		return unicode.IsControl(r) && r != '\n' && r != '\t' || code && r >= utf8.RuneSelf && unicode.Is(unicode.Bidi_Control, r)
	}
	if !strings.ContainsFunc(s, hidden) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		switch {
		case !hidden(r):
			b.WriteRune(r)
		case r < ' ':
			b.WriteRune('␀' + r)
		default:
			fmt.Fprintf(&b, "⟨%U⟩", r)
		}
	}
	return b.String()
}
