package markdown

import (
	"sort"
	"strings"
)

// document is text and the stretches into which its styles divide it.
type document struct {
	text  string
	runs  []run
	built strings.Builder
}

// run is a span without its text, which reaches from the run before it to end.
type run struct {
	end   int
	style Style
	// target is a Block's language, a mention's id or else a link.
	target  string
	mention bool
}

func (d *document) add(text string, r run) {
	if r.style&Block == 0 && (r.style&^Quote != 0 || r.target != "") {
		for {
			line, rest, found := strings.Cut(text, "\n")
			if !found {
				break
			}
			d.extend(line, r)
			d.extend("\n", run{style: r.style & Quote})
			text = rest
		}
	}
	d.extend(text, r)
}

func (d *document) extend(text string, r run) {
	if text == "" {
		return
	}
	r.end = len(d.text)
	if n := len(d.runs); n == 0 || d.runs[n-1] != r {
		d.runs = append(d.runs, r)
	}
	d.built.WriteString(visible(text, r.style&(Code|Block) != 0))
	d.text = d.built.String()
	d.runs[len(d.runs)-1].end = len(d.text)
}

// runAt returns the index and start of the run that holds a byte of the text.
func (d *document) runAt(offset int) (i, start int) {
	i = sort.Search(len(d.runs), func(i int) bool { return d.runs[i].end > offset })
	if i > 0 {
		start = d.runs[i-1].end
	}
	return i, start
}

func (d *document) spans(from, to int) []Span {
	first, _ := d.runAt(from)
	last, _ := d.runAt(to - 1)
	spans := make([]Span, 0, max(last-first+1, 0))
	for i := first; from < to; i++ {
		r := d.runs[i]
		span := Span{Text: d.text[from:min(r.end, to)], Style: r.style}
		switch {
		case r.mention:
			span.Mention = r.target
		case span.Is(Block):
			span.Language = r.target
		default:
			span.Link = r.target
		}
		if strings.TrimSpace(span.Text) == "" && span.Is(Block) {
			span = Span{Text: span.Text} // platforms refuse an empty block
		}
		spans = append(spans, span)
		from = r.end
	}
	return spans
}
