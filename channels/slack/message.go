package slack

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
)

// message is an event or an entry in a chat's history.
type message struct {
	Type       string    `json:"type"`
	Subtype    string    `json:"subtype"`
	Chat       string    `json:"channel"`
	User       string    `json:"user"`
	BotID      string    `json:"bot_id"`
	Text       string    `json:"text"`
	TS         string    `json:"ts"`
	ThreadTS   string    `json:"thread_ts"`
	ParentUser string    `json:"parent_user_id"`
	Edited     *struct{} `json:"edited"`
	Files      []file    `json:"files"`
}

type file struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	MIME string `json:"mimetype"`
	Size int64  `json:"size"`
}

var (
	reference = regexp.MustCompile(`<[^<>]*>`)
	unescaper = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

func address(chat, thread string) channels.Address {
	return channels.Address{Channel: name, Chat: chat, Thread: thread}
}

// position turns a ts into microseconds.
func position(ts string) uint64 {
	n, _ := strconv.ParseUint(strings.Replace(ts, ".", "", 1), 10, 64)
	return n
}

func timestamp(position uint64) string { return fmt.Sprintf("%d.%06d", position/1e6, position%1e6) }

// thread is the thread that the message replies in, if it is not its root.
func (m message) thread() string {
	if m.ThreadTS == m.TS {
		return ""
	}
	return m.ThreadTS
}

func (m message) byPerson() bool {
	written := m.Subtype == "" || m.Subtype == "file_share" || m.Subtype == "thread_broadcast"
	return written && m.BotID == "" && m.User != "" && m.User != slackbot
}

func (l *listener) event(m message) adapter.Event {
	e := adapter.Event{Place: address(m.Chat, m.thread()), Position: position(m.TS)}
	if m.thread() == "" && !isDirect(m.Chat) {
		e.Opens = address(m.Chat, m.TS)
	}
	e.Read = func(ctx context.Context) (channels.Inbound, bool, error) {
		return l.inbound(ctx, m, cmp.Or(e.Opens, e.Place))
	}
	return e
}

// inbound gives the message and app_mention events of one mention the same id.
func (l *listener) inbound(ctx context.Context, m message, answerIn channels.Address) (channels.Inbound, bool, error) {
	in := channels.Inbound{ID: m.Chat + ":" + m.TS, Chat: answerIn, MessageID: m.TS, Direct: isDirect(m.Chat), InThread: m.thread() != ""}
	in.Addressed = in.Direct || strings.Contains(m.Text, "<@"+l.botUser+">") || strings.Contains(m.Text, "<@"+l.botUser+"|")
	if !m.byPerson() || m.User == l.botUser || !in.Addressed && !in.InThread {
		return in, false, nil
	}
	if in.InThread && m.ParentUser == l.botUser && !in.Addressed {
		root, err := l.answered(ctx, m)
		if err != nil && !adapter.Permanent(err) {
			return in, false, err
		}
		in.ReplyTo, in.Addressed = root, root != nil
	}
	in.From, in.Text = l.person(ctx, m.User), l.plain(ctx, m.Text, l.botUser)
	for _, f := range m.Files {
		in.Files = append(in.Files, channels.Attachment{Name: cmp.Or(f.Name, f.ID), MIME: f.MIME, Size: f.Size, Ref: f.ID})
	}
	return in, true, nil
}

// plain undoes Slack's escapes, and drops mentions of the bot.
func (c *Channel) plain(ctx context.Context, text, bot string) string {
	text = strings.ReplaceAll(text, " <@"+bot+">", "")
	return strings.TrimSpace(unescaper.Replace(reference.ReplaceAllStringFunc(text, func(ref string) string {
		target, label, _ := strings.Cut(ref[1:len(ref)-1], "|")
		switch {
		case target == "@"+bot:
			return ""
		case strings.HasPrefix(target, "@"):
			return "@" + c.person(ctx, target[1:]).Name
		case strings.HasPrefix(target, "#"):
			return "#" + cmp.Or(label, target[1:])
		case strings.HasPrefix(target, "!"):
			return cmp.Or(label, "@"+target[1:])
		case label == "" || target == label || strings.HasSuffix(target, "://"+label) || strings.HasSuffix(target, ":"+label):
			return cmp.Or(label, target) // Slack made a link of what was typed
		}
		return label + " (" + target + ")"
	})))
}
