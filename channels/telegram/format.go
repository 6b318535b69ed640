package telegram

import (
	"regexp"
	"strings"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/markdown"
)

const (
	maxText      = 4096
	maxBytes     = 32768
	maxEntities  = 100
	maxLinkBytes = 6000 // Telegram gives up at about 9,500 bytes of entities
)

var (
	escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	// username matches what Telegram would turn into a ping, perhaps with the next span.
	username = regexp.MustCompile(`(?:^|[^0-9A-Za-z_])(@[0-9A-Za-z_@]+|@$)`)
	tags     = [...]struct {
		style markdown.Style
		name  string
	}{{markdown.Bold, "b"}, {markdown.Italic, "i"}, {markdown.Strike, "s"}, {markdown.Code, "code"}}
)

// Render writes a message in Telegram's HTML.
func (c *Channel) Render(m channels.Message) []channels.Part {
	return channels.Render(m, markdown.Format{Size: maxText, Write: writeHTML})
}

// page is a message being written, and what it has used of each limit.
type page struct {
	strings.Builder
	length, entities, linkBytes int
}

func writeHTML(spans []markdown.Span) (string, float64) {
	var p page
	for i, s := range spans {
		if s.Is(markdown.Quote) && (i == 0 || !spans[i-1].Is(markdown.Quote)) {
			p.open("blockquote", "")
		}
		p.span(s)
		if s.Is(markdown.Quote) && (i+1 == len(spans) || !spans[i+1].Is(markdown.Quote)) {
			p.close("blockquote")
		}
	}
	return p.String(), max(float64(p.length)/maxText, float64(p.Len())/maxBytes,
		float64(p.entities)/maxEntities, float64(p.linkBytes)/maxLinkBytes)
}

func (p *page) span(s markdown.Span) {
	switch {
	case s.Is(markdown.Block) && s.Language != "":
		p.open("pre", "")
		p.wrap("code", ` class="language-`+s.Language+`"`, s.Text, 0)
		p.close("pre")
	case s.Is(markdown.Block):
		p.wrap("pre", "", s.Text, 0)
	case s.Mention != "":
		p.link("tg://user?id="+s.Mention, s)
	case s.Link != "":
		p.link(s.Link, s)
	case s.Is(markdown.Code) || !strings.Contains(s.Text, "@"):
		p.styled(s.Text, s.Style)
	default:
		// As code, a @username pings nobody and can still be copied.
		done := 0
		for _, at := range username.FindAllStringSubmatchIndex(s.Text, -1) {
			p.styled(s.Text[done:at[2]], s.Style)
			p.styled(s.Text[at[2]:at[3]], markdown.Code)
			done = at[3]
		}
		p.styled(s.Text[done:], s.Style)
	}
}

// link defuses its label, which would be plain text if Telegram disliked the address.
func (p *page) link(address string, s markdown.Span) {
	p.linkBytes += len(address)
	p.wrap("a", ` href="`+strings.ReplaceAll(escaper.Replace(address), `"`, "&quot;")+`"`, defuse(s.Text), s.Style)
}

func (p *page) wrap(tag, attributes, text string, style markdown.Style) {
	p.open(tag, attributes)
	p.styled(text, style)
	p.close(tag)
}

func (p *page) styled(text string, style markdown.Style) {
	if text == "" {
		return
	}
	for _, tag := range tags {
		if style&tag.style != 0 {
			p.open(tag.name, "")
			defer p.close(tag.name)
		}
	}
	p.length += markdown.Length(text)
	p.WriteString(escaper.Replace(text))
}

func (p *page) open(tag, attributes string) {
	p.entities++
	p.WriteString("<" + tag + attributes + ">")
}

func (p *page) close(tag string) { p.WriteString("</" + tag + ">") }

// defuse puts an invisible joiner after each @, so that it names nobody.
func defuse(text string) string { return strings.ReplaceAll(text, "@", "@\u2060") }
