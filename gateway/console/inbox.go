package console

import (
	"strings"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
)

const inboxSize = 50

// card is a wait, on the page Back.
type card struct {
	view.Wait
	MayAnswer bool
	Back      string
}

func (v visit) cards(waits []view.Wait, back string) []card {
	cards := make([]card, len(waits))
	for i, w := range waits {
		cards[i] = card{Wait: w, MayAnswer: v.Service.MayAnswer(v.ctx, v.by, w.ID), Back: back}
	}
	return cards
}

func (v visit) inbox() error {
	waits, err := v.Service.Waits(v.ctx, v.by, inboxSize)
	if err != nil {
		return err
	}
	return v.render(page{Name: "inbox", Title: "Approvals", Poll: poll, Data: map[string]any{"Cards": v.cards(waits, root), "Full": len(waits) == inboxSize}})
}

func (v visit) answer() error {
	a := run.Answer{By: v.by, Choice: run.Choice(v.r.PostFormValue("choice")), Text: lines(strings.Join(v.r.PostForm["text"], ","))}
	_, said, err := v.Service.Answer(v.ctx, v.r.PathValue("id"), service.Reply{Answer: a})
	if err != nil {
		return err
	}
	return v.redirect(v.back(), said)
}

// lines undoes the line endings that a browser gives a form's text.
func lines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
