package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway"
	"github.com/tutti/tutti/gateway/view"
)

// dialogue gets one wait answered at the prompt.
type dialogue struct {
	watcher
	wait view.Wait
	// answerer is nil until the person has said which of names they are.
	answerer *gateway.Client
	names    []string
}

// ask shows a wait, and returns nil unless an answer is to be read.
func (w watcher) ask(ctx context.Context, wait view.Wait) *dialogue {
	if !w.json || w.prompt {
		w.screen.Line(terminal.Plain, "")
		w.screen.Markdown("  │ ", wait.Card)
		w.screen.Line(terminal.Plain, "")
	}
	d := &dialogue{watcher: w, wait: wait, answerer: w.client}
	if w.consent != "" {
		w.screen.Line(terminal.Dim, "%s", w.consent)
		d.answer(ctx, "approve", "")
		return nil
	}
	if !w.prompt {
		return nil
	}
	if !w.client.MayAnswer(ctx, wait.ID) {
		// Whoever has this terminal has the file too, and says who they are.
		for _, name := range slices.Sorted(maps.Keys(w.gateway.Team().People)) {
			if c, _ := w.gateway.As(name); w.as == "" && c.MayAnswer(ctx, wait.ID) {
				d.names, d.answerer = append(d.names, name), c
			}
		}
		if len(d.names) == 0 {
			return nil
		} else if len(d.names) > 1 {
			d.answerer = nil
		}
	}
	d.invite()
	return d
}

func (d *dialogue) invite() {
	as := ""
	if len(d.names) == 1 {
		as = " as " + d.names[0]
	}
	switch {
	case d.answerer == nil:
		d.screen.Prompt(fmt.Sprintf("Who is answering? (%s; nothing leaves it waiting) ", strings.Join(d.names, ", ")))
	case d.wait.Kind == "outcome":
		d.screen.Prompt("retry, done or abort" + as + "? ")
	case d.wait.Kind != "question":
		d.screen.Prompt("Approve" + as + "? [y/N] ")
	default:
		for i, choice := range d.wait.Choices {
			d.screen.Line(terminal.Plain, "  %d. %s", i+1, choice)
		}
		if d.wait.Multiple {
			as += " (several, with commas)"
		}
		d.screen.Prompt("Answer" + as + ": ")
	}
}

// hear takes a line, and reports whether the dialogue is over.
func (d *dialogue) hear(ctx context.Context, line string) bool {
	if !terminal.IsTerminal(os.Stdin) {
		d.screen.Line(terminal.Plain, "%s", line)
	}
	word, comment, _ := strings.Cut(line, " ")
	word = strings.ToLower(strings.TrimRight(word, ",.!"))
	over := false
	switch {
	case d.answerer == nil && line == "":
		return true
	case d.answerer == nil:
		if i := slices.IndexFunc(d.names, func(name string) bool { return strings.EqualFold(name, line) }); i >= 0 {
			d.names = d.names[i : i+1]
			d.answerer, _ = d.gateway.As(line) // It is one of the names.
		}
	case d.wait.Kind == "question":
		over = d.answer(ctx, "reply", d.byNumber(line))
	case d.wait.Kind == "outcome":
		over = d.answer(ctx, word, comment)
	case comment == "" && (word == "y" || word == "yes" || word == "approve"):
		over = d.answer(ctx, "approve", "")
	case word == "" || word == "n" || word == "no" || word == "deny":
		over = d.answer(ctx, "deny", comment)
	default:
		over = d.answer(ctx, "deny", line) // "Yes, but…" is no yes.
	}
	if !over {
		d.invite()
	}
	return over
}

// byNumber turns the numbers of choices into their words.
func (d *dialogue) byNumber(line string) string {
	picks := strings.Split(line, ",")
	for i, pick := range picks {
		if n, err := strconv.Atoi(strings.TrimSpace(pick)); err == nil && n >= 1 && n <= len(d.wait.Choices) && !slices.Contains(d.wait.Choices, strings.TrimSpace(pick)) {
			picks[i] = d.wait.Choices[n-1]
		}
	}
	return strings.Join(picks, ",")
}

func (d *dialogue) answer(ctx context.Context, option, text string) (over bool) {
	wait, err := d.answerer.Answer(ctx, d.wait.ID, option, text)
	if err != nil {
		d.screen.Line(terminal.Red, "%s", err)
		return view.CodeOf(err) != view.Invalid
	}
	if wait.Outcome == "" {
		d.screen.Line(terminal.Yellow, "Counted. It needs someone else too.")
	}
	return true
}
