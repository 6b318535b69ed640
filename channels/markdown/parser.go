package markdown

import (
	"bytes"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Goldmark takes quadratic time over deep nesting and over marks that do not
// pair up. Past these limits, marks are shown as written.
const (
	maxDepth      = 24  // a quote counts once, a list twice
	maxLines      = 32  // longer paragraphs are parsed in pieces
	maxDelimiters = 256 // this and the rest count within one piece
	maxBrackets   = 128
	maxOpenTicks  = 16
)

var syntax = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(inOrder(
			parser.NewSetextHeadingParser(),
			parser.NewThematicBreakParser(),
			shallow{parser.NewListParser()},
			parser.NewListItemParser(),
			parser.NewCodeBlockParser(),
			parser.NewATXHeadingParser(),
			parser.NewFencedCodeBlockParser(),
			shallow{parser.NewBlockquoteParser()},
			parser.NewParagraphParser(),
		)...),
		parser.WithInlineParsers(inOrder(
			codeSpans{parser.NewCodeSpanParser()},
			links{parser.NewLinkParser()},
			parser.NewAutoLinkParser(),
			bareURLs{},
			emphasis{},
		)...),
		parser.WithParagraphTransformers(inOrder(tables{}, pieces{})...),
	)
})

func inOrder(parsers ...any) []util.PrioritizedValue {
	values := make([]util.PrioritizedValue, len(parsers))
	for i, p := range parsers {
		values[i] = util.Prioritized(p, i)
	}
	return values
}

// shallow opens no block below maxDepth.
type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for n := parent; n != nil; n = n.Parent() {
		depth++
	}
	if depth > maxDepth {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, pc)
}

// pieces moves a long paragraph's later lines into blocks of their own.
type pieces struct{}

// piece carries on the paragraph before it.
type piece struct{ ast.TextBlock }

func (pieces) Transform(node *ast.Paragraph, reader text.Reader, _ parser.Context) {
	lines := node.Lines()
	for end := lines.Len(); end > maxLines; {
		start := (end - 1) / maxLines * maxLines
		next := &piece{}
		for _, line := range lines.Sliced(start, end) {
			next.Lines().Append(line.TrimLeftSpace(reader.Source()))
		}
		node.Parent().InsertAfter(node.Parent(), node, next)
		lines.SetSliced(0, start)
		end = start
	}
}

// tally counts the costly marks of the block being parsed.
type tally struct {
	block                           ast.Node
	delimiters, brackets, openTicks int
}

var tallyKey = parser.NewContextKey()

func tallyOf(block ast.Node, pc parser.Context) *tally {
	t := pc.ComputeIfAbsent(tallyKey, func() any { return new(tally) }).(*tally)
	if t.block != block {
		*t = tally{block: block}
	}
	return t
}

type codeSpans struct{ parser.InlineParser }

func (c codeSpans) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	t := tallyOf(parent, pc)
	if t.openTicks >= maxOpenTicks {
		return nil
	}
	node := c.InlineParser.Parse(parent, block, pc)
	if node.Kind() != ast.KindCodeSpan {
		t.openTicks++
	}
	return node
}

type links struct{ parser.InlineParser }

func (l links) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	if block.Peek() != ']' {
		t := tallyOf(parent, pc)
		if t.brackets++; t.brackets > maxBrackets {
			return nil
		}
	}
	return l.InlineParser.Parse(parent, block, pc)
}

func (l links) CloseBlock(parent ast.Node, block text.Reader, pc parser.Context) {
	l.InlineParser.(parser.CloseBlocker).CloseBlock(parent, block, pc)
}

// bareURLs links a web address. It wakes at the scheme's colon, which is far
// cheaper than looking at every word.
type bareURLs struct{}

func (bareURLs) Trigger() []byte { return []byte{':'} }

func (bareURLs) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	line, at := block.PeekLine()
	before, ok := parent.LastChild().(*ast.Text)
	if !ok || before.Segment.Stop != at.Start || !bytes.HasPrefix(line, []byte("://")) || pc.IsInLinkLabel() {
		return nil
	}
	lead, ok := bytes.CutSuffix(bytes.TrimSuffix(before.Segment.Value(block.Source()), []byte("s")), []byte("http"))
	if !ok {
		return nil
	}
	n := urlLength(line)
	before.Segment.Stop = before.Segment.Start + len(lead)
	block.Advance(n)
	return ast.NewAutoLink(ast.AutoLinkURL, ast.NewTextSegment(text.NewSegment(before.Segment.Stop, at.Start+n)))
}

// urlLength measures an address from its colon, leaving out the punctuation of
// the sentence around it.
func urlLength(line []byte) int {
	end, open := len("://"), 0
	for i, c := range line {
		switch {
		case c <= ' ', c >= utf8.RuneSelf, strings.IndexByte("<>\"`\\|", c) >= 0, c == ')' && open == 0:
			return end
		case c == '(':
			open++
		case c == ')':
			open--
		}
		if strings.IndexByte(".,:;!?'*_~(", c) < 0 {
			end = max(end, i+1)
		}
	}
	return end
}

// emphasis reads *, _ and ~~, but not in arithmetic, globs or Python names.
type emphasis struct{}

func (emphasis) Trigger() []byte { return []byte("*_~") }

func (emphasis) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	line, at := block.PeekLine()
	n := dunderLength(line)
	if n == 0 {
		before, kind := block.PrecendingCharacter(), parser.DelimiterProcessor(stress{})
		if line[0] == '~' {
			kind = strike{}
		}
		d := parser.ScanDelimiter(line, before, 1, kind)
		n = d.Length
		if t := tallyOf(parent, pc); t.delimiters < maxDelimiters && isMarkup(d, before, line[n:]) {
			t.delimiters++
			d.Segment = at.WithStop(at.Start + n)
			block.Advance(n)
			pc.PushDelimiter(d)
			return d
		}
	}
	if n == 1 {
		return nil
	}
	block.Advance(n)
	return ast.NewTextSegment(at.WithStop(at.Start + n))
}

func isMarkup(d *parser.Delimiter, before rune, rest []byte) bool {
	after, _ := utf8.DecodeRune(rest)
	switch {
	case d.Length > 3, d.Char == '~' && d.Length != 2:
		return false
	case d.CanOpen != d.CanClose, before >= utf8.RuneSelf, after >= utf8.RuneSelf:
		return d.CanOpen || d.CanClose
	}
	inWord := util.IsAlphaNumeric(byte(before)) && util.IsAlphaNumeric(byte(after))
	return d.CanOpen && d.Length > 1 && !inWord && before != '/'
}

// dunderLength measures a name such as __init__ at the start of the line.
func dunderLength(line []byte) int {
	name, ok := bytes.CutPrefix(line, []byte("__"))
	if !ok {
		return 0
	}
	for i, c := range name {
		if i > 0 && bytes.HasPrefix(name[i:], []byte("__")) {
			return i + 4
		}
		if c != '_' && !util.IsAlphaNumeric(c) {
			break
		}
	}
	return 0
}

type stress struct{}

func (stress) IsDelimiter(byte) bool                     { return true }
func (stress) CanOpenCloser(a, b *parser.Delimiter) bool { return a.Char == b.Char }
func (stress) OnMatch(level int) ast.Node                { return ast.NewEmphasis(level) }

type strike struct{ stress }

func (strike) OnMatch(int) ast.Node { return gfm.NewStrikethrough() }
