package slack

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
)

const (
	// answerWithin leaves time for an answer to reach Slack within its 3 s.
	answerWithin = 2500 * time.Millisecond
	maxPayload   = 4 << 20

	fixBotToken = "Copy the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions page into channels.slack.bot_token."
	fixAppToken = "Under the app's Basic Information, make an app-level token (xapp-…) with the scope connections:write, and put it in channels.slack.app_token."
)

// listener is one call of Listen.
type listener struct {
	*Channel
	ctx     context.Context
	sink    channels.Sink
	inbox   *adapter.Inbox
	botUser string
}

// ack acknowledges what Slack sent, with a payload or nil.
type ack func(payload any)

// Listen passes events to the sink, and acknowledges each only once it is stored.
func (c *Channel) Listen(ctx context.Context, sink channels.Sink) error {
	defer c.client.CloseIdleConnections()
	l := &listener{Channel: c, ctx: ctx, sink: sink}
	l.inbox = adapter.OpenInbox(ctx, name, sink, l.missed, c.cfg.Log)
	defer l.inbox.Close()
	if err := adapter.Persist(ctx, &l.inbox.Health, l.identify); err != nil || ctx.Err() != nil {
		return err
	}
	if c.cfg.AppToken == "" {
		l.inbox.Gap()
	}
	c.listener.Store(l)
	defer c.listener.Store(nil)
	if c.cfg.AppToken != "" {
		return adapter.Supervise(ctx, &l.inbox.Health, l.connect)
	}
	l.inbox.Health.Report(nil)
	<-ctx.Done()
	return nil
}

func (l *listener) identify(ctx context.Context) error {
	self, err := l.identity(ctx)
	if says(err, badTokens...) {
		return adapter.Fatal(fmt.Errorf("%w. %s", err, fixBotToken))
	} else if err == nil {
		l.botUser = self.UserID
	}
	return err
}

func (l *listener) onEvent(payload []byte, done ack) {
	m := adapter.Decode[struct {
		Event message `json:"event"`
	}](payload).Event
	if m.Type != "message" && m.Type != "app_mention" || m.Edited != nil || !m.byPerson() {
		done(nil)
		return
	}
	l.inbox.Add(l.event(m), func() { done(nil) })
}

type interaction struct {
	User struct {
		ID string `json:"id"`
	} `json:"user"`
	Chat struct {
		ID string `json:"id"`
	} `json:"channel"`
	Message message `json:"message"`
	Actions []struct {
		Value string `json:"value"`
		TS    string `json:"action_ts"`
	} `json:"actions"`
}

// onPress leaves a press unacknowledged if it is not stored, and Slack warns the person.
func (l *listener) onPress(payload []byte, done ack) {
	in := adapter.Decode[interaction](payload)
	if len(in.Actions) == 0 {
		done(nil)
		return
	}
	chat, action, stored := address(in.Chat.ID, in.Message.thread()), in.Actions[0], make(chan string, 1)
	l.inbox.InTurn("presses of "+in.User.ID, func() {
		defer close(stored)
		notice, err := l.sink.Press(l.ctx, channels.Press{ID: in.User.ID + ":" + action.TS, Chat: chat, From: l.person(l.ctx, in.User.ID), Data: action.Value})
		if err != nil {
			l.cfg.Log.Warn().Err(err).Msg("could not store a press")
			return
		}
		done(nil)
		stored <- notice
	})
	// In a lane of its own, a slow notice does not hold up the next press.
	l.inbox.InTurn("notices to "+in.User.ID, func() { l.whisper(chat, in.User.ID, <-stored) })
}

func (l *listener) whisper(chat channels.Address, user, notice string) {
	for _, part := range l.Render(channels.Message{Text: channels.Escape(notice)}) {
		if _, err := l.api.PostEphemeralContext(l.ctx, chat.Chat, user, content(part), inThread(chat.Thread)); err != nil {
			l.cfg.Log.Warn().Err(l.explain(err)).Msg("could not answer a press")
		}
	}
}

type slashCommand struct {
	Chat    string `json:"channel_id"`
	User    string `json:"user_id"`
	Text    string `json:"text"`
	Trigger string `json:"trigger_id"`
}

type slashAnswer struct {
	Visibility string `json:"response_type"`
	Text       string `json:"text,omitempty"`
}

// onCommand owns up to a failure, because Slack never sends a command again.
func (l *listener) onCommand(cmd slashCommand, done ack) {
	ctx, cancel := context.WithTimeout(l.ctx, answerWithin)
	l.inbox.InTurn(cmd.Chat, func() {
		defer cancel()
		answer, err := l.command(ctx, cmd)
		if err != nil {
			l.cfg.Log.Warn().Err(err).Msg("could not store a command")
			answer = slashAnswer{slack.ResponseTypeEphemeral, adapter.NotStored}
		}
		done(answer)
	})
}

func (l *listener) command(ctx context.Context, cmd slashCommand) (answer any, err error) {
	text := l.commandText(l.plain(ctx, cmd.Text, l.botUser))
	chat := cmd.Chat
	if !l.isIn(ctx, chat) {
		if chat, err = l.chatID(ctx, channels.Address{Chat: "@" + cmd.User}); err != nil {
			return nil, err
		}
		answer = slashAnswer{slack.ResponseTypeEphemeral, "I am not in this chat, so I will answer in a direct message."}
	} else if !strings.HasPrefix(text, "/") {
		answer = slashAnswer{Visibility: slack.ResponseTypeInChannel} // shows the request above its answer
	}
	from := l.person(ctx, cmd.User)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return answer, l.sink.Receive(l.ctx, channels.Inbound{ID: cmd.Trigger, Chat: address(chat, ""), From: from, Text: text, Direct: isDirect(chat), Addressed: true})
}

// commandText reads "status" as a command, and "help me with this" as a request.
func (l *listener) commandText(text string) string {
	if text == "" {
		return "/help"
	}
	word, rest := adapter.FirstWord(text)
	if command, ok := adapter.FindCommand(l.cfg.Commands, word); ok && (rest == "" || command.Args != "") {
		return "/" + command.Name + rest
	}
	return text
}

// isIn reports whether the bot can post in a chat, and hopes so when in doubt.
func (l *listener) isIn(ctx context.Context, chat string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	in, err := l.joined(ctx, chat)
	return in || err != nil
}

func (c *Channel) joined(ctx context.Context, chat string) (bool, error) {
	info, err := c.api.GetConversationInfoContext(ctx, &slack.GetConversationInfoInput{ChannelID: chat})
	if err = c.explain(err); says(err, "channel_not_found") {
		return false, nil
	}
	return err == nil && (info.IsMember || info.IsIM || info.IsMpIM) && !info.IsArchived, err
}
