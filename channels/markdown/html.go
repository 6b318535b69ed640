package markdown

import (
	"fmt"
	"html"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

// HTML renders Markdown for a web page. HTML in the source stays text, an image
// becomes a link, and only http and https addresses are linked.
func HTML(source string) string {
	p := webPage{source: []byte(normalise(source))}
	p.blocks(syntax().Parse(text.NewReader(p.source)))
	return p.String()
}

type webPage struct {
	strings.Builder
	source []byte
}

func (p *webPage) element(tag, attributes string, content func(ast.Node), n ast.Node) {
	p.WriteString("<" + tag + attributes + ">")
	content(n)
	p.WriteString("</" + tag + ">")
}

func (p *webPage) blocks(parent ast.Node) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Blockquote:
			p.element("blockquote", "", p.blocks, n)
		case *ast.List:
			if n.IsOrdered() {
				p.element("ol", fmt.Sprintf(` start="%d"`, n.Start), p.blocks, n)
			} else {
				p.element("ul", "", p.blocks, n)
			}
		case *ast.ListItem:
			p.element("li", "", p.blocks, n)
		case *ast.FencedCodeBlock, *ast.CodeBlock:
			p.WriteString("<pre><code>" + html.EscapeString(visible(string(n.Lines().Value(p.source)), true)) + "</code></pre>")
		case *table:
			p.table(n)
		case *ast.ThematicBreak:
			p.WriteString("<hr>")
		case *ast.Heading: // The page has headings of its own above these.
			p.element(fmt.Sprint("h", min(n.Level+2, 6)), "", p.inlines, n)
		case *piece: // It was written with its paragraph.
		default:
			p.element("p", "", p.paragraph, n)
		}
	}
}

func (p *webPage) paragraph(n ast.Node) {
	p.inlines(n)
	for next, ok := n.NextSibling().(*piece); ok; next, ok = next.NextSibling().(*piece) {
		p.WriteString("<br>")
		p.inlines(next)
	}
}

func (p *webPage) table(t *table) {
	p.WriteString("<table><tr>")
	tag, column := "th", 0
	for c, ok := t.FirstChild().(*cell); ok; c, ok = c.NextSibling().(*cell) {
		if c.opensRow && c.PreviousSibling() != nil {
			p.WriteString("</tr><tr>")
			tag, column = "td", 0
		}
		class := ""
		if column < len(t.right) && t.right[column] {
			class = ` class="right"`
		}
		p.element(tag, class, p.inlines, c)
		column++
	}
	p.WriteString("</tr></table>")
}

var tags = []struct {
	style Style
	name  string
}{{Code, "code"}, {Strike, "del"}, {Italic, "em"}, {Bold, "strong"}}

func (p *webPage) inlines(n ast.Node) {
	l := layout{document: new(document), source: p.source}
	l.inlines(n, place{}, run{})
	for _, s := range l.spans(0, len(l.text)) {
		markup := strings.ReplaceAll(html.EscapeString(s.Text), "\n", "<br>")
		for _, tag := range tags {
			if s.Is(tag.style) {
				markup = "<" + tag.name + ">" + markup + "</" + tag.name + ">"
			}
		}
		if s.Link != "" {
			markup = `<a href="` + html.EscapeString(s.Link) + `" rel="nofollow noreferrer">` + markup + "</a>"
		}
		p.WriteString(markup)
	}
}
