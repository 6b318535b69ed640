package discord

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
	"github.com/tutti/tutti/channels/markdown"
)

const (
	// answerWithin leaves time for an answer to reach Discord within its 3 s.
	answerWithin   = 1500 * time.Millisecond
	maxDescription = 100
)

// interaction is a slash command or a press.
type interaction struct {
	ID          string                    `json:"id"`
	Application string                    `json:"application_id"`
	Type        discordgo.InteractionType `json:"type"`
	Token       string                    `json:"token"`
	Room        room                      `json:"channel"`
	Member      member                    `json:"member"` // in a server
	User        user                      `json:"user"`   // in a private chat
	Data        struct {
		Button  string `json:"custom_id"`
		Command string `json:"name"`
		Options []struct {
			Value string `json:"value"`
		} `json:"options"`
	} `json:"data"`
}

func (l *listener) setMenu(application string) {
	if len(l.cfg.Commands) == 0 {
		return
	}
	var menu []discordgo.ApplicationCommand
	for _, c := range l.cfg.Commands {
		command := discordgo.ApplicationCommand{Type: discordgo.ChatApplicationCommand, Name: c.Name, Description: markdown.Clip(cmp.Or(c.Help, c.Name), maxDescription)}
		if c.Args != "" {
			command.Options = []*discordgo.ApplicationCommandOption{{
				Type: discordgo.ApplicationCommandOptionString, Name: "text", Description: markdown.Clip(c.Args, maxDescription), Required: strings.HasPrefix(c.Args, "<"),
			}}
		}
		menu = append(menu, command)
	}
	if err := l.call(l.ctx, http.MethodPut, "/applications/"+application+"/commands", menu, nil); err != nil && l.ctx.Err() == nil {
		l.cfg.Log.Warn().Err(err).Msg("could not register the slash commands")
	}
}

func (l *listener) onInteraction(in interaction) {
	from, chat := cmp.Or(in.Member.User, in.User).person(), in.Room.address()
	switch in.Type {
	case discordgo.InteractionApplicationCommand:
		text := "/" + in.Data.Command
		for _, option := range in.Data.Options {
			text += " " + option.Value
		}
		l.serve(in, in.Room.ID, discordgo.InteractionResponseDeferredChannelMessageWithSource, func() (string, error) {
			return text, l.sink.Receive(l.ctx, channels.Inbound{
				ID: in.ID, Chat: chat, From: from, Text: text, Direct: in.Room.direct(), Addressed: true, InThread: chat.Thread != "",
			})
		})
	case discordgo.InteractionMessageComponent:
		data, _, _ := strings.Cut(in.Data.Button, repeatMark)
		l.serve(in, "presses of "+from.ID, discordgo.InteractionResponseDeferredMessageUpdate, func() (string, error) {
			return l.sink.Press(l.ctx, channels.Press{ID: in.ID, Chat: chat, From: from, Data: data})
		})
	}
}

// serve stores an interaction in its turn, and answers it privately. If that
// takes too long, it first asks Discord for more time.
func (l *listener) serve(in interaction, lane string, deferral discordgo.InteractionResponseType, store func() (notice string, err error)) {
	outcome := make(chan string, 1)
	l.chores.Go(func() {
		callback := "/interactions/" + in.ID + "/" + in.Token + "/callback"
		select {
		case notice := <-outcome:
			if answer, ok := l.private(notice); ok {
				l.respond(in, callback, object{"type": discordgo.InteractionResponseChannelMessageWithSource, "data": answer})
			} else {
				l.respond(in, callback, object{"type": deferral})
			}
		case <-time.After(answerWithin):
			l.respond(in, callback, object{"type": deferral, "data": object{"flags": discordgo.MessageFlagsEphemeral}})
			if answer, ok := l.private(<-outcome); ok {
				l.respond(in, "/webhooks/"+in.Application+"/"+in.Token, answer)
			}
		}
	})
	l.inbox.InTurn(lane, func() {
		notice, err := store()
		if err != nil { // Discord never sends an interaction again
			l.cfg.Log.Warn().Err(err).Msg("could not store an interaction")
			notice = adapter.NotStored
		}
		outcome <- notice
	})
}

func (l *listener) private(notice string) (answer outgoing, ok bool) {
	parts := l.Render(channels.Message{Text: channels.Escape(notice)})
	if len(parts) == 0 {
		return answer, false
	}
	answer = content(parts[0])
	answer.Flags |= discordgo.MessageFlagsEphemeral
	return answer, true
}

// respond outlasts Listen a little, so that what was stored does not look failed.
func (l *listener) respond(in interaction, path string, body any) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), 3*time.Second)
	defer cancel()
	if err := l.call(ctx, http.MethodPost, path, body, nil); err != nil {
		l.cfg.Log.Warn().Err(adapter.Redact(err, in.Token)).Msg("could not answer an interaction")
	}
}
