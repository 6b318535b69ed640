package channels

import (
	"strconv"
	"strings"
	"unicode"
)

// Escape returns inline Markdown that shows as exactly s.
func Escape(s string) string {
	var b strings.Builder
	b.Grow(len(s) + 8)
	afterNumber := len(s) - len(strings.TrimLeft(s, "0123456789"))
	end := len(strings.TrimRightFunc(s, unicode.IsSpace))
	for i, r := range s {
		switch {
		case r == '\n', r == '\r', unicode.IsSpace(r) && (i == 0 || i >= end):
			b.WriteString("&#" + strconv.Itoa(int(r)) + ";")
			continue
		case strings.ContainsRune("\\`*_~[]<&|#", r),
			i == 0 && strings.ContainsRune(">-+=:(", r),
			i == afterNumber && (r == '.' || r == ')'),
			i == len(s)-1 && r == '!',
			strings.HasPrefix(s[i:], ":/"):
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

// Code returns inline Markdown that shows exactly s as code.
func Code(s string) string {
	// A code span would turn a line break into a space, so each line gets its own.
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		if line == "" {
			continue
		}
		if strings.ContainsAny(line[:1]+line[len(line)-1:], "` ") && strings.Trim(line, " \t\r") != "" {
			line = " " + line + " "
		}
		ticks := fence(line, 1)
		lines[i] = ticks + line + ticks
	}
	return strings.Join(lines, "&#10;")
}

// CodeBlock returns a fenced block that shows exactly s. It must stand on lines
// of its own, outside any list or quote.
func CodeBlock(s string) string {
	ticks := fence(s, 3)
	return ticks + "\n" + s + "\n" + ticks
}

// fence returns a run of backticks longer than any in s.
func fence(s string, least int) string {
	run := 0
	for i := range len(s) {
		if run++; s[i] != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}
