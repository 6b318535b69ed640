package channels

import (
	"cmp"

	"github.com/tutti/tutti/channels/markdown"
)

// Render is Channel.Render for a platform that writes Markdown in the given
// format. A message with nothing to show has no parts.
func Render(m Message, format markdown.Format) []Part {
	people := make([]markdown.Span, len(m.Mentions))
	for i, user := range m.Mentions {
		people[i] = markdown.Span{Text: cmp.Or(user.Name, user.ID), Mention: user.ID}
	}
	pages := format.Split(m.Text, people...)
	if len(pages) == 0 && len(m.Buttons) > 0 {
		pages = format.Split("…") // no platform takes buttons alone
	}

	parts := make([]Part, 0, len(pages)+len(m.Files))
	for _, page := range pages {
		part := Part{Text: page.Markup, Plain: page.Plain, Quiet: m.Quiet}
		for _, person := range page.Mentions {
			part.Mentions = append(part.Mentions, User{ID: person.Mention, Name: person.Text})
		}
		parts = append(parts, part)
	}
	if len(parts) > 0 {
		parts[len(parts)-1].Buttons = m.Buttons
	}
	for _, file := range m.Files {
		if len(file.Data) == 0 {
			file.Data = []byte("\n") // nor an empty file
		}
		parts = append(parts, Part{File: &file, Quiet: m.Quiet})
	}
	if len(parts) > 0 {
		parts[0].ReplyTo = m.ReplyTo
	}
	return parts
}
