package knowledge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/team/plan"
)

const (
	maxHits     = 5
	maxTerms    = 32
	passageSize = 600
	// The usual constants of BM25.
	saturation, lengthWeight = 1.2, 0.75
)

var lineNumber = regexp.MustCompile(`:\d+$`)

// Tools returns knowledge_search and knowledge_read.
func (b *Base) Tools() []tool.Tool {
	return []tool.Tool{
		tool.Typed{
			Name: "knowledge_search", Description: "Search the team's runbooks. Cite the paths that you use.",
			Params: plan.Params{"query": {Optional: true}, "tags": {Optional: true, Description: "Comma-separated; all must match"}},
			Do:     b.search,
		},
		tool.Typed{Name: "knowledge_read", Description: "Read a runbook.", Params: plan.Params{"path": {}, "line": tool.FromLine}, Do: b.read},
	}
}

func (b *Base) read(ctx context.Context, call tool.Call) (tool.Result, error) {
	x, err := b.current(ctx, false)
	if err != nil {
		return tool.Result{}, err
	}
	p := x.byPath[lineNumber.ReplaceAllString(call.Text("path"), "")]
	if p == nil {
		return tool.Result{}, fmt.Errorf("there is no page %s; give a path from knowledge_search", clip.Line(call.Text("path"), 200))
	}
	text, err := p.text()
	if err != nil {
		return tool.Result{}, fmt.Errorf("cannot read %s: %w", p.path, err)
	}
	return tool.Lines(strings.NewReader(text), call)
}

func (b *Base) search(ctx context.Context, call tool.Call) (tool.Result, error) {
	q := query{tags: splitTags(call.Text("tags"))}
	for t := range termsOf(call.Text("query")) {
		if len(q.terms) < maxTerms && !slices.Contains(q.terms, t) {
			q.terms = append(q.terms, t)
		}
	}
	if len(q.terms)+len(q.tags) == 0 {
		return tool.Result{}, errors.New("give words in query, or tags")
	}
	// That nothing matches is never said from an old index.
	for _, hurry := range []bool{true, false} {
		x, err := b.current(ctx, hurry)
		if err != nil {
			return tool.Result{}, err
		}
		if answer := q.answer(x); answer != "" {
			return tool.Result{Output: answer}, nil
		}
	}
	return tool.Result{Output: "No page matches."}, nil
}

type query struct {
	terms  []term
	tags   []string
	rarity []float64 // of each term, set by rank
}

type hit struct {
	*page
	score float64
}

func (q *query) answer(x *index) string {
	hits := q.rank(x)
	var entries []string
	for i, h := range hits {
		if len(entries) == maxHits {
			entries = append(entries, fmt.Sprintf("[%d more pages match]", len(hits)-i))
			break
		}
		text, err := h.text()
		if err != nil {
			continue
		}
		line, passage := q.passage(text)
		entry := strings.TrimSpace(fmt.Sprintf("%s:%d %s", h.path, line, clip.Line(h.title, 200)))
		if len(h.tags) > 0 {
			entry += " [" + clip.Line(strings.Join(h.tags, ", "), 200) + "]"
		}
		entries = append(entries, entry+"\n"+passage)
	}
	return strings.Join(entries, "\n\n")
}

// rank orders the pages that have all the tags and any of the words, by BM25.
func (q *query) rank(x *index) (hits []hit) {
	width, total := len(q.terms), float64(len(x.pages))
	counts, pagesWith := make([]uint8, width*len(x.pages)), make([]float64, width)
	for i, p := range x.pages {
		for j, t := range q.terms {
			if n := p.terms.count(t); n > 0 {
				counts[i*width+j] = uint8(n)
				pagesWith[j]++
			}
		}
	}
	q.rarity = make([]float64, width)
	for j, n := range pagesWith {
		q.rarity[j] = math.Log(1 + (total-n+0.5)/(n+0.5))
	}
	for i, p := range x.pages {
		if slices.ContainsFunc(q.tags, func(tag string) bool { return !slices.Contains(p.tags, tag) }) {
			continue
		}
		score, length := 0.0, 1-lengthWeight+lengthWeight*float64(p.words)*total/float64(max(x.words, 1))
		for j, n := range counts[i*width : (i+1)*width] {
			score += q.rarity[j] * float64(n) / (float64(n) + saturation*length)
		}
		if score > 0 || width == 0 {
			hits = append(hits, hit{p, score})
		}
	}
	slices.SortFunc(hits, func(a, b hit) int {
		if a.score == b.score {
			return cmp.Compare(a.path, b.path)
		}
		return cmp.Compare(b.score, a.score)
	})
	return hits
}

// passage returns the text from the paragraph that has most of the rare words, and its line.
func (q *query) passage(text string) (line int, passage string) {
	_, body := split(text)
	at := len(text) - len(body)
	start, best := at, 0.0
	for paragraph := range strings.SplitAfterSeq(body, "\n\n") {
		// A long list or table is taken line by line.
		parts := []string{paragraph}
		if len(paragraph) > passageSize {
			parts = strings.SplitAfter(paragraph, "\n")
		}
		for _, part := range parts {
			if score := q.weigh(part); score > best {
				start, best = at, score
			}
			at += len(part)
		}
	}
	rest := strings.TrimLeft(text[start:], "\n")
	return 1 + strings.Count(text[:len(text)-len(rest)], "\n"), strings.TrimSpace(tool.Shorten(rest, passageSize))
}

func (q *query) weigh(text string) (score float64) {
	var seen [maxTerms]bool
	for t := range termsOf(text) {
		if j := slices.Index(q.terms, t); j >= 0 && !seen[j] {
			score, seen[j] = score+q.rarity[j], true
		}
	}
	return score
}
