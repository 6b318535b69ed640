package slack

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
)

const (
	pageSize = 200
	maxPages = 10
)

// history lists a chat's or thread's messages between two times, oldest first.
// A thread's root always comes with it.
func (c *Channel) history(ctx context.Context, place channels.Address, after, before string) ([]slack.Message, error) {
	var all []slack.Message
	cursor := ""
	for range maxPages {
		page, next, err := c.page(ctx, place, after, before, cursor)
		if err != nil {
			return nil, c.explain(err)
		}
		if all, cursor = append(all, page...), next; cursor == "" {
			break
		}
	}
	if cursor != "" {
		c.cfg.Log.Warn().Stringer("chat", place).Int("messages", len(all)).Msg("read only part of a long history")
	}
	slices.SortFunc(all, func(a, b slack.Message) int { return cmp.Compare(position(a.Timestamp), position(b.Timestamp)) })
	return slices.CompactFunc(all, func(a, b slack.Message) bool { return a.Timestamp == b.Timestamp }), nil
}

func (c *Channel) page(ctx context.Context, place channels.Address, after, before, cursor string) (page []slack.Message, next string, err error) {
	if place.Thread != "" {
		page, _, next, err = c.api.GetConversationRepliesContext(ctx, &slack.GetConversationRepliesParameters{
			ChannelID: place.Chat, Timestamp: place.Thread, Oldest: after, Latest: before, Cursor: cursor, Limit: pageSize,
		})
		return page, next, err
	}
	resp, err := c.api.GetConversationHistoryContext(ctx, &slack.GetConversationHistoryParameters{
		ChannelID: place.Chat, Oldest: after, Latest: before, Cursor: cursor, Limit: pageSize,
	})
	if err != nil {
		return nil, "", err
	}
	return resp.Messages, resp.ResponseMetaData.NextCursor, nil
}

// missed is the inbox's adapter.History.
func (l *listener) missed(ctx context.Context, place channels.Address, after uint64) ([]adapter.Event, error) {
	after = max(after, uint64(time.Now().Add(-adapter.MaxCatchUp).UnixMicro()))
	all, err := l.history(ctx, place, timestamp(after), "")
	var events []adapter.Event
	for _, h := range all {
		m := message{Subtype: h.SubType, Chat: place.Chat, User: h.User, BotID: h.BotID, Text: h.Text, TS: h.Timestamp, ThreadTS: h.ThreadTimestamp, ParentUser: h.ParentUserId}
		for _, f := range h.Files {
			m.Files = append(m.Files, file{ID: f.ID, Name: f.Name, MIME: f.Mimetype, Size: int64(f.Size)})
		}
		if position(m.TS) > after {
			e := l.event(m)
			e.Place = place // a reply that was also sent to the chat must not move its thread's bookmark
			events = append(events, e)
		}
	}
	return events, err
}

// answered returns the bot's message that opens a thread, if m is the first
// reply to it. Later replies may be people talking to each other.
func (l *listener) answered(ctx context.Context, m message) (*channels.Quote, error) {
	earlier, _, err := l.page(ctx, address(m.Chat, m.ThreadTS), "", m.TS, "")
	if err != nil || len(earlier) != 1 {
		return nil, l.explain(err)
	}
	return new(l.quote(ctx, earlier[0], l.botUser)), nil
}

// ReadThread returns a thread's newest messages before the given one.
func (c *Channel) ReadThread(ctx context.Context, thread channels.Address, before string, limit int) ([]channels.Quote, error) {
	self, err := c.identity(ctx)
	if err != nil {
		return nil, err
	}
	all, err := c.history(ctx, thread, "", before)
	all = slices.DeleteFunc(all, func(m slack.Message) bool { return before != "" && position(m.Timestamp) >= position(before) })
	var quotes []channels.Quote
	for _, m := range all[max(len(all)-limit, 0):] {
		quotes = append(quotes, c.quote(ctx, m, self.UserID))
	}
	return quotes, err
}

func (c *Channel) quote(ctx context.Context, m slack.Message, bot string) channels.Quote {
	text := []string{m.Text}
	for _, a := range m.Attachments { // where alerts tend to put their words
		text = append(text, cmp.Or(strings.TrimSpace(a.Title+"\n"+a.Text), a.Fallback))
	}
	q := channels.Quote{MessageID: m.Timestamp, Text: c.plain(ctx, strings.Join(text, "\n"), bot), Own: m.User == bot}
	if m.BotID == "" && m.User != "" {
		q.From = c.person(ctx, m.User)
	} else if q.From = (channels.User{ID: cmp.Or(m.User, m.BotID), Name: m.Username}); m.BotProfile != nil {
		q.From.Name = cmp.Or(m.Username, m.BotProfile.Name)
	}
	return q
}
