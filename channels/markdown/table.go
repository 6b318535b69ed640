package markdown

import (
	"bytes"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

const (
	maxGridWidth = 60 // a wider table would wrap, and is shown row by row
	maxHeading   = 64
)

// tables finds a table at the end of a paragraph. Goldmark's own drops a row's
// surplus cells, and pads short rows at quadratic cost.
type tables struct{}

// table holds its cells, row after row, with the header first.
type table struct {
	ast.TextBlock
	right []bool // whether each column is aligned right
}

type cell struct {
	ast.TextBlock
	opensRow bool
}

func (tables) Transform(node *ast.Paragraph, reader text.Reader, _ parser.Context) {
	source, lines := reader.Source(), node.Lines()
	for i := 1; i < lines.Len(); i++ {
		t := &table{right: alignments(lines.At(i), source)}
		if len(t.right) == 0 || len(t.right) != len(splitRow(lines.At(i-1), source)) {
			continue
		}
		t.addRow(lines.At(i-1), source)
		for _, line := range lines.Sliced(i+1, lines.Len()) {
			t.addRow(line, source)
		}
		parent := node.Parent()
		parent.InsertAfter(parent, node, t)
		if lines.SetSliced(0, i-1); i == 1 {
			parent.RemoveChild(parent, node)
		}
		return
	}
}

func (t *table) addRow(line text.Segment, source []byte) {
	for i, content := range splitRow(line, source) {
		c := &cell{opensRow: i == 0}
		if !content.IsEmpty() {
			c.Lines().Append(content)
		}
		t.AppendChild(t, c)
	}
}

// alignments reads the line of dashes under a header, and gives nil for any other.
func alignments(line text.Segment, source []byte) (right []bool) {
	if s := line.Value(source); len(bytes.TrimLeft(s, "|-: \t\n")) > 0 || !bytes.Contains(s, []byte("|")) {
		return nil
	}
	for _, c := range splitRow(line, source) {
		dashes := c.Value(source)
		if !bytes.Contains(dashes, []byte("-")) {
			return nil
		}
		right = append(right, dashes[0] != ':' && dashes[len(dashes)-1] == ':')
	}
	return right
}

func splitRow(line text.Segment, source []byte) (cells []text.Segment) {
	line = trim(line.Start, line.Stop, source)
	start := line.Start
	for i := start; i < line.Stop; i++ {
		switch source[i] {
		case '\\':
			i++
		case '|':
			if i > line.Start {
				cells = append(cells, trim(start, i, source))
			}
			start = i + 1
		}
	}
	if start < line.Stop {
		cells = append(cells, trim(start, line.Stop, source))
	}
	return cells
}

func trim(start, stop int, source []byte) text.Segment {
	rest := bytes.TrimLeft(source[start:stop], " \t\n")
	start = stop - len(rest)
	return text.NewSegment(start, start+len(bytes.TrimRight(rest, " \t\n")))
}

// table shows a narrow table as a grid, and one that is wide or has links as a
// list of records.
func (l *layout) table(t *table, at place) {
	var rows [][]string
	var widths []int
	linked := false
	scratch := layout{document: new(document), source: l.source}
	for c, ok := t.FirstChild().(*cell); ok; c, ok = c.NextSibling().(*cell) {
		if c.opensRow {
			rows = append(rows, make([]string, 0, min(len(t.right), 8)))
		}
		start := len(scratch.text)
		scratch.inlines(c, place{}, run{})
		spans := scratch.spans(start, len(scratch.text))
		linked = linked || slices.ContainsFunc(spans, func(s Span) bool { return s.Link != "" })
		row, content := &rows[len(rows)-1], plain(spans)
		if len(*row) == len(widths) {
			widths = append(widths, 1)
		}
		widths[len(*row)] = max(widths[len(*row)], min(displaywidth.String(content), maxGridWidth))
		*row = append(*row, content)
	}
	width := 0
	for _, w := range widths {
		width += w + 2
	}
	if (linked || width > maxGridWidth) && areRecords(rows) {
		l.records(t, rows[0], at)
		return
	}
	l.code(grid(rows, widths, t.right), "")
}

// areRecords reports whether every cell has a heading short enough to repeat.
func areRecords(rows [][]string) bool {
	return len(rows) > 1 &&
		!slices.ContainsFunc(rows, func(row []string) bool { return len(row) != len(rows[0]) }) &&
		!slices.ContainsFunc(rows[0], func(heading string) bool { return len(heading) > maxHeading })
}

func (l *layout) records(t *table, headings []string, at place) {
	for i, c := 0, t.FirstChild(); c != nil; i, c = i+1, c.NextSibling() {
		column := i % len(headings)
		switch {
		case i < len(headings):
			continue
		case column > 0:
			l.gap, l.marker = "\n", false
		case i > len(headings):
			l.gap, l.marker = "\n\n", false
		}
		l.startLine(at)
		if headings[column] != "" {
			l.write(headings[column]+":", run{style: at.quote | Bold})
			l.write(" ", run{style: at.quote})
		}
		l.inlines(c, at, run{style: at.quote})
	}
}

func grid(rows [][]string, widths []int, right []bool) string {
	rule := make([]string, len(rows[0]))
	for i := range rule {
		rule[i] = strings.Repeat("-", widths[i])
	}
	var b strings.Builder
	for _, row := range slices.Insert(rows, 1, rule) {
		owed := 0
		for i, content := range row {
			pad := max(widths[i]-displaywidth.String(content), 0)
			if i < len(right) && right[i] {
				owed, pad = owed+pad, 0
			}
			if content != "" {
				b.WriteString(strings.Repeat(" ", owed))
				b.WriteString(content)
				owed = 0
			}
			owed += pad + 2
		}
		b.WriteByte('\n')
	}
	return b.String()
}
