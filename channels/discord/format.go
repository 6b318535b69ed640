package discord

import (
	"bytes"
	"strings"
	"unicode"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/markdown"
)

const (
	maxText = 2000
	// gap is an invisible space that keeps two marks from running together.
	gap = "\u200b"
	// marks always mean something to Discord.
	marks = "\\*_~|`[<@"
)

var brackets = strings.NewReplacer("(", "%28", ")", "%29")

// Render writes a message in Discord's own Markdown.
func (c *Channel) Render(m channels.Message) []channels.Part {
	return channels.Render(m, markdown.Format{Size: maxText, Write: writeMarkdown})
}

type page struct{ bytes.Buffer }

func writeMarkdown(spans []markdown.Span) (string, float64) {
	var p page
	for _, s := range spans {
		if s.Is(markdown.Block) {
			// Discord has no longer fence, and no escape inside one.
			code := strings.ReplaceAll(s.Text, "```", "`"+gap+"`"+gap+"`"+gap)
			p.WriteString("```" + s.Language + "\n" + code + "\n```")
			continue
		}
		for line := range strings.Lines(s.Text) {
			if s.Is(markdown.Quote) && (p.Len() == 0 || p.endsWith('\n')) {
				p.WriteString("> ")
			}
			s.Text = line
			p.span(s)
		}
	}
	return p.String(), float64(markdown.Length(p.String())) / maxText
}

func (p *page) endsWith(c byte) bool { return p.Len() > 0 && p.Bytes()[p.Len()-1] == c }

func (p *page) span(s markdown.Span) {
	switch {
	case s.Mention != "":
		p.WriteString("<@" + s.Mention + ">")
	case s.Is(markdown.Code) && !strings.Contains(s.Text, "`"): // only escaped text holds a backtick exactly
		p.WriteString("`" + s.Text + "`")
	case s.Link == "" || strings.TrimSpace(s.Text) == "":
		p.styled(s)
	case s.Link == s.Text:
		p.WriteString("<" + s.Link + ">")
	case strings.ContainsAny(s.Text, marks+"]") || strings.Contains(s.Text, "://"): // a label takes no escapes or addresses
		p.styled(s)
		p.WriteString(" (<" + s.Link + ">)")
	default:
		p.WriteString("[" + s.Text + "](<" + brackets.Replace(s.Link) + ">)")
	}
}

// styled leaves spaces outside the marks, which would otherwise not count.
func (p *page) styled(s markdown.Span) {
	core := strings.TrimSpace(s.Text)
	if core == "" || !s.Is(markdown.Bold|markdown.Italic|markdown.Strike) {
		p.escape(s.Text)
		return
	}
	lead := len(s.Text) - len(strings.TrimLeftFunc(s.Text, unicode.IsSpace))
	p.WriteString(s.Text[:lead])
	if p.endsWith('*') || p.endsWith('~') {
		p.WriteString(gap)
	}
	stars, tildes := "", ""
	if s.Is(markdown.Bold) {
		stars = "**"
	}
	if s.Is(markdown.Italic) {
		stars += "*"
	}
	if s.Is(markdown.Strike) {
		tildes = "~~"
	}
	p.WriteString(tildes + stars)
	p.escape(core)
	p.WriteString(stars + tildes + s.Text[lead+len(core):])
}

// escape writes at most one line so that it shows as it is.
func (p *page) escape(text string) {
	opening := len(text) - len(strings.TrimLeft(text, " \t0123456789")) // where a heading, list or quote could begin
	for i := range len(text) {
		c := text[i]
		if strings.IndexByte(marks, c) >= 0 ||
			i == opening && strings.IndexByte(">#-.", c) >= 0 ||
			c == ':' && i+1 < len(text) && text[i+1] > ' ' { // an :emoji: or an address
			p.WriteByte('\\')
		}
		p.WriteByte(c)
	}
}
