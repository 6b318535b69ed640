package slack

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/markdown"
)

const (
	maxText       = 3000
	maxBlockBytes = 11000 // Slack refuses blocks of about 13,000 in all
)

// element is a rich text block or any of its parts. Unlike mrkdwn, which has no
// escapes, rich text can hold any text as it is, and never reads a ping into it.
type element struct {
	Type     string    `json:"type"`
	Elements []element `json:"elements,omitempty"`
	Text     string    `json:"text,omitempty"`
	URL      string    `json:"url,omitempty"`
	User     string    `json:"user_id,omitempty"`
	Style    style     `json:"style,omitzero"`
}

type style struct {
	Bold   bool `json:"bold,omitempty"`
	Italic bool `json:"italic,omitempty"`
	Strike bool `json:"strike,omitempty"`
	Code   bool `json:"code,omitempty"`
}

const (
	section      = "rich_text_section"
	quote        = "rich_text_quote"
	preformatted = "rich_text_preformatted"
)

// Render writes each part's text as a rich text block, in JSON.
func (c *Channel) Render(m channels.Message) []channels.Part {
	return channels.Render(m, markdown.Format{Size: maxText, Write: writeBlock})
}

func writeBlock(spans []markdown.Span) (string, float64) {
	block, length := element{Type: "rich_text"}, 0
	inlines := make([]element, len(spans))
	for start := 0; start < len(spans); {
		group := element{Type: groupOf(spans[start])}
		end := start
		for ; end < len(spans) && groupOf(spans[end]) == group.Type; end++ {
			length += markdown.Length(spans[end].Text)
			inlines[end] = inline(spans[end])
		}
		group.Elements = inlines[start:end]
		if group.Type == section { // Slack itself breaks the line between groups
			first, last := &group.Elements[0], &group.Elements[end-start-1]
			first.Text = strings.TrimPrefix(first.Text, "\n")
			last.Text = strings.TrimSuffix(last.Text, "\n")
			group.Elements = slices.DeleteFunc(group.Elements, func(e element) bool { return e.Text == "" && e.User == "" })
		}
		if len(group.Elements) > 0 {
			block.Elements = append(block.Elements, group)
		}
		start = end
	}
	markup, _ := json.Marshal(block) // strings and booleans cannot fail
	return string(markup), max(float64(length)/maxText, float64(len(markup))/maxBlockBytes)
}

func groupOf(s markdown.Span) string {
	switch {
	case s.Is(markdown.Block):
		return preformatted
	case s.Is(markdown.Quote):
		return quote
	}
	return section
}

func inline(s markdown.Span) element {
	if s.Mention != "" {
		return element{Type: "user", User: s.Mention}
	}
	e := element{Type: "text", Text: s.Text, Style: style{s.Is(markdown.Bold), s.Is(markdown.Italic), s.Is(markdown.Strike), s.Is(markdown.Code)}}
	if s.Link != "" {
		e.Type, e.URL = "link", s.Link
	}
	return e
}
