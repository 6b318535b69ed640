package markdown

import (
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/graphemes"
)

// Format is a platform's markup and limits.
type Format struct {
	// Size is about how many characters a page holds.
	Size int
	// Write returns the markup of one page and how full it is. Above 1, it breaks
	// one of the platform's limits.
	Write func(spans []Span) (markup string, fill float64)
}

// Page is as much as fits in one message.
type Page struct {
	Markup   string
	Plain    string
	Mentions []Span
}

// Split renders Markdown, after a line of mentions, as pages that each stand alone.
func (f Format) Split(source string, mentions ...Span) []Page {
	doc := parse(source, mentions)
	var pages []Page
	size := f.Size
	for start := 0; start < len(doc.text); {
		if doc.text[start] == '\n' {
			start++
			continue
		}
		var page Page
		page, start, size = f.page(doc, start, size)
		if strings.TrimSpace(page.Plain) != "" {
			pages = append(pages, page)
		}
	}
	return pages
}

// page fills a page by trial, since only the markup shows what fits. It starts
// from a guess at how many bytes of text do, and returns a better one.
func (f Format) page(doc *document, start, size int) (page Page, end, nextSize int) {
	for first := true; ; first = false {
		end = doc.cut(start, size)
		text := strings.TrimRight(doc.text[start:end], "\n")
		spans := doc.spans(start, start+len(text))
		markup, fill := f.Write(spans)
		size = int(min(float64(end-start)/fill, float64(3*f.Size)))
		if fill > 1 && utf8.RuneCountInString(text) > 1 {
			size = size * 9 / 10
			continue
		}
		if first && fill < 0.5 && end < len(doc.text) {
			continue
		}
		page = Page{Markup: markup, Plain: plain(spans)}
		for _, s := range spans {
			if s.Mention != "" {
				page.Mentions = append(page.Mentions, s)
			}
		}
		return page, end, size
	}
}

// cut picks where to end a page of at most size bytes. Code, links and mentions
// move whole to the next page if they could fit there.
func (d *document) cut(start, size int) int {
	if start+size >= len(d.text) {
		return len(d.text)
	}
	end := start + breakIn(d.text[start:], size)
	if end == start {
		_, width := utf8.DecodeRuneInString(d.text[start:])
		return start + width
	}
	i, from := d.runAt(end)
	r := d.runs[i]
	if (r.style&(Code|Block) != 0 || r.target != "") && from > start && r.end-from <= size {
		return from
	}
	return end
}

// breakIn finds the best break in the first size bytes of a longer text: after
// a paragraph, a line, a word or a character as a reader counts them.
func breakIn(text string, size int) int {
	for _, gap := range []string{"\n\n", "\n", " "} {
		if i := strings.LastIndex(text[size/2:size], gap); i >= 0 {
			return size/2 + i + len(gap)
		}
	}
	end := 0
	for g := graphemes.FromString(text[:min(size+utf8.UTFMax, len(text))]); g.Next() && g.End() <= size; {
		end = g.End()
	}
	if end > 0 {
		return end
	}
	for !utf8.RuneStart(text[size]) {
		size--
	}
	return size
}
