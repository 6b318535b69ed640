package chat

import (
	"context"
	"fmt"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
)

func (c call) console() (Outcome, error) {
	by, chat := c.order.By, channels.ParseAddress(c.order.Chat)
	if by.Via != run.ViaTerminal && c.order.Chat == "" {
		return say("You are in the console.")
	}
	path, err := c.service.Invite(c.ctx, by)
	if err != nil {
		return Outcome{}, err
	}
	text := fmt.Sprintf("This link signs you in to the console, once, within %.0f minutes:\n%s%s", service.LinkLife.Minutes(), c.service.BaseURL(), path)
	if by.Via == run.ViaTerminal {
		return Outcome{Text: text}, nil
	}
	said := Outcome{}
	if !c.order.Private {
		chat, said.Text = channels.Address{Channel: chat.Channel, Chat: "@" + by.ID}, "I have sent you a link privately."
	}
	if err := c.whisper(chat, text); err != nil {
		c.service.Log.Warn().Err(err).Stringer("to", chat).Msg("cannot send a link to the console")
		return say("I could not send you the link. Ask for it again in a private chat with me.")
	}
	return said, nil
}

// whisper goes round the outbox, which would store the text.
func (c call) whisper(to channels.Address, text string) error {
	channel := c.service.Channel(to.Channel)
	if channel == nil {
		return fmt.Errorf("the channel %s is no longer configured", to.Channel)
	}
	ctx, cancel := context.WithTimeout(c.ctx, 10*time.Second)
	defer cancel()
	_, err := channel.Send(ctx, to, channel.Render(channels.Message{Text: text})[0], run.NewCode())
	return err
}
