// Package terminal shows Tutti's work in a terminal, and reads what is typed
// there. No text that it is given can move the cursor or send an escape sequence.
package terminal

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"sync"
	"unicode"

	"github.com/clipperhouse/displaywidth"
	"golang.org/x/term"

	"github.com/tutti/tutti/channels/markdown"
)

// Style is how a line looks, where there is colour.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// liveLines is how much of an answer shows while it is being written.
const liveLines = 8

// Screen writes lines, with a passing region below them.
type Screen struct {
	out *os.File
	// Interactive says that a person is looking at it.
	Interactive bool
	colour      bool
	live        int // lines in the passing region
}

// NewScreen returns a screen on a file, which need not be a terminal.
func NewScreen(out *os.File) *Screen {
	interactive := IsTerminal(out) && os.Getenv("TERM") != "dumb"
	return &Screen{out: out, Interactive: interactive, colour: interactive && os.Getenv("NO_COLOR") == ""}
}

// IsTerminal reports whether a file is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Safe drops the characters that a terminal would obey.
func Safe(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, s)
}

func (s *Screen) paint(style Style, text string) string {
	if text = Safe(text); !s.colour || style == Plain {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

func (s *Screen) write(text string) {
	if s.live > 0 {
		text, s.live = fmt.Sprintf("\x1b[%dA\r\x1b[J", s.live)+text, 0
	}
	_, _ = io.WriteString(s.out, text) // There is nowhere left to report it.
}

// Line writes a line.
func (s *Screen) Line(style Style, format string, args ...any) {
	s.write(s.paint(style, fmt.Sprintf(format, args...)) + "\n")
}

// Prompt writes the start of a line.
func (s *Screen) Prompt(text string) { s.write(s.paint(Bold, text)) }

// Markdown renders text, with the margin before each line.
func (s *Screen) Markdown(margin, text string) {
	format := markdown.Format{Size: math.MaxInt32, Write: func(spans []markdown.Span) (string, float64) { return s.page(spans), 0 }}
	for _, page := range format.Split(text) {
		s.write(margin + strings.ReplaceAll(page.Markup, "\n", "\n"+margin) + "\n")
	}
}

// page marks each quoted line, which without colour could pose as part of a card.
func (s *Screen) page(spans []markdown.Span) string {
	var b strings.Builder
	lineStart := true
	for i, span := range spans {
		for line := range strings.Lines(span.Text) {
			if lineStart && span.Is(markdown.Quote) {
				b.WriteString("> ")
			}
			text, ended := strings.CutSuffix(line, "\n")
			b.WriteString(s.paint(styleOf(span), text) + line[len(text):])
			lineStart = ended
		}
		if endsLabel := i+1 == len(spans) || spans[i+1].Link != span.Link; endsLabel && span.Link != "" && span.Link != span.Text {
			b.WriteString(s.paint(Dim, " ("+span.Link+")"))
		}
	}
	return b.String()
}

func styleOf(span markdown.Span) Style {
	var codes []string
	for _, look := range []struct {
		style markdown.Style
		code  Style
	}{{markdown.Bold, Bold}, {markdown.Italic | markdown.Quote, "3"}, {markdown.Strike, "9"}, {markdown.Code | markdown.Block, Cyan}} {
		if span.Is(look.style) {
			codes = append(codes, string(look.code))
		}
	}
	return Style(strings.Join(codes, ";"))
}

// Live shows the end of a text until the next write. It shows nothing in a file.
func (s *Screen) Live(text string) {
	width, _, err := term.GetSize(int(s.out.Fd()))
	if !s.Interactive || err != nil {
		return
	}
	var lines []string
	text = strings.ToValidUTF8(text[max(0, len(text)-liveLines*width*4):], "")
	for line := range strings.SplitSeq(strings.ReplaceAll(Safe(text), "\t", "    "), "\n") {
		lines = append(lines, wrap(line, max(width-1, 2))...)
	}
	lines = lines[max(0, len(lines)-liveLines):]
	s.write(s.paint(Dim, strings.Join(lines, "\n")) + "\n")
	s.live = len(lines)
}

// Clear removes what Live showed.
func (s *Screen) Clear() { s.write("") }

func wrap(line string, width int) []string {
	lines, used := []string{""}, 0
	for g := displaywidth.StringGraphemes(line); g.Next(); {
		if used += g.Width(); used > width {
			lines, used = append(lines, ""), g.Width()
		}
		lines[len(lines)-1] += g.Value()
	}
	return lines
}

// Keyboard reads lines in the background, so that waiting for one can be given up.
type Keyboard struct {
	in    io.Reader
	start sync.Once
	lines chan string
}

// NewKeyboard reads nothing until it is asked to.
func NewKeyboard(in io.Reader) *Keyboard { return &Keyboard{in: in, lines: make(chan string)} }

// Lines is closed at the end of the input.
func (k *Keyboard) Lines() <-chan string {
	k.start.Do(func() {
		go func() {
			defer close(k.lines)
			for r := bufio.NewReader(k.in); ; {
				line, err := r.ReadString('\n')
				if line == "" && err != nil {
					return
				}
				k.lines <- strings.TrimSpace(line)
			}
		}()
	})
	return k.lines
}

// Read returns the next line, or io.EOF.
func (k *Keyboard) Read(ctx context.Context) (string, error) {
	select {
	case line, ok := <-k.Lines():
		if !ok {
			return "", io.EOF
		}
		return line, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
