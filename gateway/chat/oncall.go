package chat

import (
	"fmt"

	"github.com/tutti/tutti/channels"
)

func throw(verb string, named bool) func(call) (Outcome, error) {
	return func(c call) (Outcome, error) {
		name, reason := "", c.args
		if named {
			name, reason = cut(c.args)
		}
		said, err := c.service.Control(c.ctx, c.order.By, verb, name, reason)
		return Outcome{Text: channels.Escape(said)}, err
	}
}

func (c call) locks() (Outcome, error) {
	holds, err := c.service.Holds(c.ctx)
	if err != nil {
		return Outcome{}, err
	}
	return list("In force", "Nothing is locked, frozen or paused.", lines(holds))
}

func (c call) onCall() (Outcome, error) {
	return list("On call", "No role has a rota or a command.", lines(c.service.OnCall(c.ctx)))
}

func lines[T fmt.Stringer](items []T) (texts []string) {
	for _, item := range items {
		texts = append(texts, channels.Escape(item.String()))
	}
	return texts
}
