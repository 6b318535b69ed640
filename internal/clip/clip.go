// Package clip shortens text without breaking a character.
package clip

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Head keeps about the first n bytes.
func Head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return s[:boundary(s, n)] + "…"
}

// Line is Head on one line.
func Line(s string, n int) string {
	return Head(strings.Join(strings.Fields(Head(s, 4*n)), " "), n)
}

// Middle keeps about n bytes from the two ends, where output says the most.
func Middle(s string, n int) string {
	if len(s) <= n {
		return s
	}
	head, tail := boundary(s, n/2), boundary(s, len(s)-n/2)
	return fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", s[:head], tail-head, s[tail:])
}

// boundary steps back to the start of a character, but no further than one is
// long, since s may not be text.
func boundary(s string, i int) int {
	for limit := max(0, i-utf8.UTFMax+1); i > limit && i < len(s) && !utf8.RuneStart(s[i]); {
		i--
	}
	return i
}
