package web

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
)

// readable decodes a body, and turns HTML into something like Markdown.
func readable(body []byte, contentType string, base *url.URL) (string, error) {
	sniffed := http.DetectContentType(body)
	kind := strings.ToLower(cmp.Or(contentType, sniffed))
	if !strings.HasPrefix(sniffed, "text/") && (!strings.HasPrefix(kind, "text/") || bytes.IndexByte(body, 0) >= 0) {
		return "", fmt.Errorf("it is %.100s, not text", kind)
	}
	// The guess looks at the first kilobyte only, and takes plain ASCII there for Latin-1.
	whole := body[:max(0, bytes.LastIndexAny(body, "\n> "))]
	if encoding, _, certain := charset.DetermineEncoding(body, contentType); certain || !utf8.Valid(whole) {
		body, _ = encoding.NewDecoder().Bytes(body)
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if !strings.Contains(kind, "html") {
		return string(body), nil
	}
	document, err := html.Parse(bytes.NewReader(body))
	if err != nil {
		return "", fmt.Errorf("the page cannot be read: %w", err)
	}
	p := page{base: base}
	p.render(document)
	return strings.TrimSpace(p.text.String()), nil
}

var (
	unseen     = strings.Fields("script style noscript template svg iframe nav select")
	paragraphs = strings.Fields("title p pre ul ol dl table blockquote hr h1 h2 h3 h4 h5 h6")
	lines      = strings.Fields("br div li tr dt dd section article main header footer aside figure details summary form")
)

// page gathers text. White space is held back until more text follows.
type page struct {
	base   *url.URL
	text   strings.Builder
	breaks int
	space  bool
	marker string // of a heading or an item that has no text yet
}

func (p *page) write(text string) {
	if p.breaks > 0 {
		p.text.WriteString(strings.Repeat("\n", p.breaks))
	} else if p.space {
		p.text.WriteByte(' ')
	}
	p.text.WriteString(p.marker + text)
	p.breaks, p.space, p.marker = 0, false, ""
}

func (p *page) words(text string) {
	p.space = p.space || strings.TrimLeftFunc(text, unicode.IsSpace) != text
	if words := strings.Fields(text); len(words) > 0 {
		p.write(strings.Join(words, " "))
		p.space = strings.TrimRightFunc(text, unicode.IsSpace) != text
	}
}

func (p *page) render(n *html.Node) {
	if n.Type == html.TextNode {
		p.words(n.Data)
		return
	}
	_, hidden := attribute(n, "hidden")
	if n.Type == html.CommentNode || hidden || slices.Contains(unseen, n.Data) || p.text.Len() > 2*maxBody {
		return
	}
	breaks := 0
	if slices.Contains(paragraphs, n.Data) {
		breaks = 2
	} else if slices.Contains(lines, n.Data) {
		breaks = 1
	}
	p.breaks = max(p.breaks, breaks)
	defer func() { p.breaks = max(p.breaks, breaks) }()
	switch n.Data {
	case "pre":
		p.write("```\n" + strings.TrimRight(verbatim(n), "\n") + "\n```")
		return
	case "h1", "h2", "h3", "h4", "h5", "h6":
		p.marker = strings.Repeat("#", int(n.Data[1]-'0')) + " "
	case "li":
		p.marker = "- "
	case "td", "th":
		p.words(" | ")
	case "img":
		alt, _ := attribute(n, "alt")
		p.words(alt)
	}
	for child := range n.ChildNodes() {
		p.render(child)
	}
	if href, _ := attribute(n, "href"); n.Data == "a" && href != "" && href[0] != '#' {
		if target, err := p.base.Parse(href); err == nil && usualPorts[target.Scheme] != "" {
			p.words(" (" + target.String() + ")")
		}
	}
}

func verbatim(n *html.Node) string {
	var text strings.Builder
	for inner := range n.Descendants() {
		if inner.Type == html.TextNode {
			text.WriteString(inner.Data)
		} else if inner.Data == "br" {
			text.WriteByte('\n')
		}
	}
	return text.String()
}

func attribute(n *html.Node, name string) (value string, ok bool) {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}
