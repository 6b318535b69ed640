// Package chat is the way in for chat platforms: it decides which messages are
// for the team, who may send them, and what commands and buttons do.
package chat

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/cards"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
	"github.com/tutti/tutti/internal/store"
)

// strangerPause is how long a stranger goes unanswered after being told their id.
const strangerPause = 10 * time.Minute

// Sink takes what one channel hears.
type Sink struct {
	service *service.Service
	channel string
	// told holds when each stranger was last answered; strangers limits them all.
	told      *lru.Cache[string, time.Time]
	strangers *rate.Limiter
}

// NewSink returns the sink of the named channel.
func NewSink(s *service.Service, channel string) *Sink {
	told, _ := lru.New[string, time.Time](4096) // It fails only for a size below 1.
	return &Sink{service: s, channel: channel, told: told, strangers: rate.NewLimiter(rate.Every(3*time.Second), 20)}
}

// Receive implements channels.Sink. Whatever it returns nil for has been stored
// as a run or answered, or was not for the team.
func (s *Sink) Receive(ctx context.Context, in channels.Inbound) error {
	chat := in.Chat.String()
	o := service.Order{
		Key: s.channel + ":" + in.ID,
		By:  s.service.Crew().People.Identify(s.channel, in.From), Text: in.Text, Attachments: in.Files,
		Chat: chat, Conversation: chat, Ordered: true, Private: in.Direct,
	}
	if !in.Direct {
		o.ReplyTo = in.MessageID
	}
	own, err := s.ownThread(ctx, in)
	if err != nil {
		return err
	}
	if own != "" {
		// Whoever writes first in an alert's thread is taken to be talking to the team.
		thread, err := s.service.Hear(ctx, own, in.From.ID, true)
		if err != nil {
			return err
		}
		chat, o.Chat, o.Conversation = own, own, own
		in.Addressed = in.Addressed || thread.Partner == "" || thread.Partner == in.From.ID && !thread.Crowded
	} else if in.Chat.Thread != "" && !in.Direct {
		thread, err := s.service.Hear(ctx, chat, in.From.ID, in.Addressed)
		if err != nil {
			return err
		}
		o.ReadThread = in.InThread && in.MessageID != "" && (thread.Partner == "" || thread.Crowded || thread.Partner != in.From.ID)
		in.Addressed = in.Addressed || thread.Partner == in.From.ID && !thread.Crowded
	}
	if !in.Addressed {
		return nil
	}
	reply, err := s.handle(ctx, in, o)
	if refusal, ok := errors.AsType[*view.Error](err); ok {
		reply, err = channels.Escape(refusal.Message), nil
	}
	if err != nil || reply == "" {
		return err
	}
	return s.service.SayOnce(ctx, o.Key, chat, channels.Message{Text: reply, ReplyTo: o.ReplyTo})
}

// ownThread returns the thread of Tutti's own making that a message is in, if any.
func (s *Sink) ownThread(ctx context.Context, in channels.Inbound) (string, error) {
	switch _, threads := s.service.Channel(s.channel).(channels.Threader); {
	case threads && in.InThread:
		return s.service.ThreadOf(ctx, in.Chat, in.Chat.Thread)
	case in.ReplyTo != nil && in.ReplyTo.Own:
		return s.service.ThreadOf(ctx, in.Chat, in.ReplyTo.MessageID)
	}
	return "", nil
}

func (s *Sink) handle(ctx context.Context, in channels.Inbound, o service.Order) (reply string, err error) {
	cmd, args, isCommand := parse(in.Text)
	answers := answered(in.ReplyTo)
	// Someone in people can approve and answer without being allowed to ask.
	if open := cmd.forApprovers || !isCommand && answers != ""; o.By.Person == "" || !open {
		if ok, err := s.service.Crew().People.Admits(ctx, o.By); err != nil {
			s.service.Log.Warn().Err(err).Stringer("by", o.By).Msg("cannot check access")
			return s.stranger(in, "I can't check your access just now. Please send that again in a moment."), nil
		} else if !ok && in.Direct {
			return s.stranger(in, fmt.Sprintf("You don't have access to this bot. To ask for it, give whoever runs it your %s id: %s", s.channel, channels.Code(in.From.ID))), nil
		} else if !ok {
			return "", nil
		}
	}
	if !isCommand && answers == "" && len(in.Files) == 0 {
		if answers, err = s.service.Asking(ctx, o.Conversation, o.By); err != nil {
			return "", err
		}
	}
	if !isCommand && answers != "" {
		cmd, args, isCommand = lookUp("answer"), answers+" "+in.Text, true
	}
	if isCommand {
		if seen, err := s.service.Seen(ctx, o.Key); seen || err != nil {
			return "", err
		}
		said, err := cmd.do(call{ctx, s.service, o, args})
		return said.Text, err
	}
	if in.ReplyTo != nil {
		o.Quoted = service.Quote(*in.ReplyTo)
	}
	if o.Text == "" && len(in.Files) == 0 {
		if o.Text = "(They mentioned you and wrote nothing else. See what was said before.)"; o.Quoted == "" && !o.ReadThread {
			return "I read text, images and PDFs. Tell me what you need, or try " + channels.Code("/help") + ".", nil
		}
	}
	if in.Album != "" {
		return "", s.service.StartPart(ctx, o, s.channel+":album:"+in.Chat.Chat+":"+in.Album)
	}
	_, _, err = s.service.Start(ctx, o)
	return "", err
}

// A card in a group opens with mentions, which may have a line of their own.
var questionCard = regexp.MustCompile(`(?s)^(?:[^\n]*\s)?\W*(?:Question|Expired without an answer)\b.*` + cards.IDLabel + `\W?([0-9a-z]{8})\W?\s*$`)

// answered returns the id of the question whose card a message replies to.
func answered(q *channels.Quote) string {
	if q == nil || !q.Own {
		return ""
	}
	if m := questionCard.FindStringSubmatch(q.Text); m != nil {
		return m[1]
	}
	return ""
}

func (s *Sink) stranger(in channels.Inbound, text string) string {
	if last, ok := s.told.Get(in.From.ID); ok && time.Since(last) < strangerPause || !s.strangers.Allow() {
		return ""
	}
	s.told.Add(in.From.ID, time.Now())
	s.service.Log.Info().Str("channel", s.channel).Str("user", in.From.ID).Msg("a message came from someone without access")
	return text
}

// Press implements channels.Sink.
func (s *Sink) Press(ctx context.Context, p channels.Press) (string, error) {
	notice, err := s.press(ctx, p)
	if refusal, ok := errors.AsType[*view.Error](err); ok {
		return refusal.Message, nil
	}
	return notice, err
}

func (s *Sink) press(ctx context.Context, p channels.Press) (string, error) {
	by := s.service.Crew().People.Identify(s.channel, p.From)
	fields := append(strings.Split(p.Data, ":"), "", "", "")
	switch id := fields[1]; fields[0] {
	case cards.AnswerButton:
		r := service.Reply{By: by, Choice: run.Choice(fields[2]), Press: s.channel + ":" + p.ID}
		if index, err := strconv.Atoi(fields[3]); err == nil {
			r.Pick = index + 1
		}
		_, said, err := s.service.Answer(ctx, id, r)
		return said, err
	case cards.CancelButton:
		return "Cancelling.", s.service.Cancel(ctx, by, id)
	case cards.RunButton:
		_, err := s.service.RunPlan(ctx, by, id)
		return "Running it.", err
	}
	return "That button no longer does anything.", nil
}

// Moved implements channels.Sink.
func (s *Sink) Moved(ctx context.Context, from, to channels.Address) error {
	s.service.Log.Warn().Stringer("from", from).Stringer("to", to).Msg("a chat has a new id; change it wherever the file names it")
	return s.service.Move(ctx, from.String(), to.String())
}

// Health implements channels.Sink.
func (s *Sink) Health(err error) { s.service.ChannelHealth(s.channel, err) }

// Remember implements channels.Sink.
func (s *Sink) Remember(ctx context.Context, key, value string) error {
	var b store.Batch
	b.Set("channel/"+s.channel+"/"+key, []byte(value))
	return s.service.Store.Commit(ctx, &b)
}

// Recall implements channels.Sink.
func (s *Sink) Recall(ctx context.Context, key string) (string, error) {
	r, err := s.service.Store.Get(ctx, "channel/"+s.channel+"/"+key)
	return string(r.Value), err
}
