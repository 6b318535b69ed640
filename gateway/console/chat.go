package console

import (
	"context"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/service"
)

const (
	chatPath   = root + "chat"
	chatLength = 20
)

type exchange struct {
	view.Run
	Cards []card
}

// aside is a message that started no run, with what came of it.
type aside struct{ Asked, Answer, Problem string }

func (v visit) order(text, key string) service.Order {
	return service.Order{By: v.by, Text: text}.Within("console", key)
}

func (v visit) chat() error { return v.showChat(aside{}) }

func (v visit) showChat(a aside) error {
	runs, err := v.Service.Exchanges(v.ctx, v.by, v.order("", "").Conversation, chatLength)
	if err != nil {
		return err
	}
	p := page{Name: "chat", Title: "Chat"}
	exchanges := make([]exchange, len(runs))
	for i, r := range runs {
		exchanges[i] = exchange{r, v.cards(r.Waits, chatPath)}
		if !r.Status.Over() && (p.Follow == "" || r.Status != view.Queued) {
			p.follow(r)
		}
	}
	p.Data = map[string]any{"Exchanges": exchanges, "Aside": a, "Following": p.Follow, "Agents": v.Service.Team().Principal.CanDelegateTo}
	return v.render(p)
}

func (v visit) say() error {
	if err := v.mayAsk(); err != nil {
		return err
	}
	ctx, o := context.WithoutCancel(v.ctx), v.order(lines(v.r.PostFormValue("message")), v.r.PostFormValue("key"))
	answer, _, err := v.Say(ctx, v.Service, o)
	switch {
	case err != nil:
		return v.showChat(aside{Asked: o.Text, Problem: v.public(err).Message})
	case answer != "":
		return v.showChat(aside{Asked: o.Text, Answer: answer})
	}
	return v.redirect(chatPath, "")
}
