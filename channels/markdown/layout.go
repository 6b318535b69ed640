package markdown

import (
	"bytes"
	"html"
	"net/url"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

const (
	maxLink     = 1000 // bytes; a longer address is shown as text
	maxName     = 64
	maxLanguage = 24
	maxEntity   = len("&CounterClockwiseContourIntegral;")
)

// layout writes a syntax tree into a document.
type layout struct {
	*document
	source []byte
	gap    string // the line breaks owed before the next text
	marker bool   // the line holds only a list marker so far
}

// place is where a block stands.
type place struct {
	quote  Style
	indent string
}

func normalise(source string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(source, "\ufffd"), "\r\n", "\n")
}

func parse(source string, mentions []Span) *document {
	source = normalise(source)
	l := layout{document: new(document), source: []byte(source)}
	l.built.Grow(len(source))
	for _, m := range mentions {
		name := Clip(strings.Join(strings.Fields(m.Text), " "), maxName)
		l.write(name, run{target: m.Mention, mention: true})
		l.gap = " "
	}
	l.gap = "\n"
	start := len(l.text)
	l.blocks(syntax().Parse(text.NewReader(l.source)), place{}, "\n\n")
	if strings.TrimSpace(l.text[start:]) == "" {
		l.write(strings.TrimSpace(source), run{}) // nothing but marks
	}
	return l.document
}

func (l *layout) write(s string, r run) {
	if s == "" {
		return
	}
	if n := len(l.runs); n > 0 && l.gap != "" {
		l.extend(l.gap, run{style: r.style & l.runs[n-1].style & Quote})
	}
	l.gap, l.marker = "", false
	l.add(s, r)
}

// startLine indents a line, unless a list marker has begun it.
func (l *layout) startLine(at place) {
	if !l.marker {
		l.write(at.indent, run{style: at.quote})
	}
}

// ownLine leaves the line of a list marker.
func (l *layout) ownLine() {
	if l.marker {
		l.gap, l.marker = "\n", false
	}
}

func (l *layout) blocks(parent ast.Node, at place, gap string) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if _, continues := n.(*piece); continues {
			l.gap, l.marker = "\n", false
		} else if n != parent.FirstChild() {
			l.gap, l.marker = gap, false
		}
		l.block(n, at)
	}
}

func (l *layout) block(node ast.Node, at place) {
	switch n := node.(type) {
	case *ast.Blockquote:
		l.ownLine()
		l.blocks(n, place{quote: Quote}, "\n\n")
	case *ast.List:
		l.list(n, at)
	case *ast.FencedCodeBlock:
		info := ""
		if n.Info != nil {
			info = string(n.Info.Segment.Value(l.source))
		}
		l.code(string(n.Lines().Value(l.source)), info)
	case *ast.CodeBlock:
		l.code(string(n.Lines().Value(l.source)), "")
	case *table:
		l.table(n, at)
	case *ast.ThematicBreak:
		l.startLine(at)
		l.write("──────────", run{style: at.quote})
	case *ast.Heading:
		l.startLine(at)
		l.inlines(n, at, run{style: at.quote | Bold})
	default:
		l.startLine(at)
		l.inlines(n, at, run{style: at.quote})
	}
}

func (l *layout) code(body, info string) {
	if len(info) > maxLanguage || strings.TrimLeft(strings.ToLower(info), "abcdefghijklmnopqrstuvwxyz0123456789+-#._") != "" {
		body, info = info+"\n"+body, ""
	}
	l.ownLine()
	l.write(strings.TrimSuffix(body, "\n"), run{style: Block, target: strings.ToLower(info)})
}

func (l *layout) list(list *ast.List, at place) {
	gap := "\n\n"
	if list.IsTight {
		gap = "\n"
	}
	inside := place{at.quote, at.indent + "    "}
	for i, item := 0, list.FirstChild(); item != nil; i, item = i+1, item.NextSibling() {
		if i > 0 {
			l.gap, l.marker = gap, false
		}
		l.startLine(at)
		l.write(l.bullet(list, item, i, at), run{style: at.quote})
		l.marker = true
		l.blocks(item, inside, gap)
	}
}

func (l *layout) bullet(list *ast.List, item ast.Node, index int, at place) string {
	box := l.takeCheckBox(item)
	switch {
	case list.IsOrdered():
		// Keep the writer's numbers, unless they all repeat the first.
		line := l.source[min(max(item.Pos(), 0), len(l.source)):]
		number, err := strconv.Atoi(string(line[:len(line)-len(bytes.TrimLeft(line, "0123456789"))]))
		if err != nil || number == list.Start {
			number = list.Start + index
		}
		return strconv.Itoa(number) + string(list.Marker) + " " + box
	case box != "":
		return box
	case at.indent != "":
		return "◦ "
	}
	return "• "
}

// takeCheckBox drops the [ ] or [x] that opens a task, and returns its symbol.
func (l *layout) takeCheckBox(item ast.Node) string {
	block := item.FirstChild()
	if block == nil || block.Kind() != ast.KindTextBlock && block.Kind() != ast.KindParagraph || block.Lines().Len() == 0 {
		return ""
	}
	start := block.Lines().At(0).Start
	end := min(start+len("[ ] "), len(l.source))
	symbol := "☑ "
	switch string(l.source[start:end]) {
	case "[ ] ":
		symbol = "☐ "
	case "[x] ", "[X] ":
	default:
		return ""
	}
	for t, ok := block.FirstChild().(*ast.Text); ok && t.Segment.Start < end; t, ok = t.NextSibling().(*ast.Text) {
		t.Segment.Start = min(end, t.Segment.Stop)
	}
	return symbol
}

func (l *layout) inlines(parent ast.Node, at place, r run) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		inner := r
		switch n := node.(type) {
		case *ast.Text:
			l.write(unescape(n.Segment.Value(l.source)), r)
			if n.SoftLineBreak() || n.HardLineBreak() {
				l.gap, l.marker = "\n", false
				if n.NextSibling() != nil {
					l.startLine(at)
				}
			}
		case *ast.CodeSpan:
			l.codeSpan(n, r)
		case *ast.Emphasis:
			if n.Level == 1 {
				inner.style |= Italic
			} else {
				inner.style |= Bold
			}
			l.inlines(n, at, inner)
		case *gfm.Strikethrough:
			inner.style |= Strike
			l.inlines(n, at, inner)
		case *ast.Link:
			l.link(n, n.Destination, n.Title, at, r)
		case *ast.Image:
			l.link(n, n.Destination, n.Title, at, r)
		case *ast.AutoLink:
			label := string(n.Label(l.source))
			if inner.target = webAddress(label); inner.target == "" && !strings.HasPrefix(label, "http") {
				label = "<" + label + ">" // such as <std::string>
			}
			l.write(label, inner)
		}
	}
}

func (l *layout) codeSpan(n *ast.CodeSpan, r run) {
	if r.target == "" {
		r.style = r.style&Quote | Code
	}
	for t, ok := n.FirstChild().(*ast.Text); ok; t, ok = t.NextSibling().(*ast.Text) {
		code := string(t.Segment.Value(l.source))
		if _, inTable := n.Parent().(*cell); inTable {
			code = strings.ReplaceAll(code, `\|`, "|")
		}
		l.write(code, r)
	}
}

// link shows anything but a web link as it was written: it may be code such as
// a[i](x), or an address that pings, such as tg://user.
func (l *layout) link(n ast.Node, destination, title []byte, at place, r run) {
	address, inner := unescape(destination), r
	inner.target = webAddress(address)
	switch {
	case inner.target == "" || r.target != "":
		l.write("[", r)
		l.inlines(n, at, r)
		l.write("]("+address+")", r)
	default:
		start := len(l.text)
		if l.inlines(n, at, inner); strings.TrimSpace(l.text[start:]) == "" {
			l.write(address, inner)
		}
	}
	if len(title) > 0 {
		l.write(" ("+unescape(title)+")", r)
	}
}

// webAddress returns an http or https address in a form that is safe in any
// markup, or "".
func webAddress(s string) string {
	if len(s) > maxLink {
		return ""
	}
	u, err := url.Parse(s)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return ""
	}
	if s = string(util.URLEscape([]byte(s), false)); len(s) > maxLink {
		return ""
	}
	return s
}

// unescape resolves backslashes and entities in one pass, so that neither can
// produce the other.
func unescape(s []byte) string {
	if !bytes.ContainsAny(s, `\&`) {
		return string(s)
	}
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+1 < len(s) && util.IsPunct(s[i+1]) {
			i++
		} else if char, n := entity(s[i:]); n > 0 {
			b.WriteString(char)
			i += n - 1
			continue
		}
		b.WriteByte(s[i])
	}
	return b.String()
}

// entity reads a whole entity such as &amp; at the start of s.
func entity(s []byte) (char string, length int) {
	if s[0] != '&' {
		return "", 0
	}
	length = bytes.IndexByte(s[:min(len(s), maxEntity)], ';') + 1
	if length < len("&lt;") {
		return "", 0
	}
	name := string(s[1 : length-1])
	if known, ok := util.LookUpHTML5EntityByName(name); ok {
		return string(known.Characters), length
	}
	if digits, ok := strings.CutPrefix(name, "#"); ok && strings.Trim(digits, "0123456789abcdefxABCDEFX") == "" {
		return html.UnescapeString(string(s[:length])), length
	}
	return "", 0
}
