package discord

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
)

const (
	pageSize = 100
	maxPages = 20
	// An id holds the milliseconds since 2015 above its lowest 22 bits.
	idEpoch = 1420070400000
	idShift = 22
)

// page lists the messages next to an id, "before" or "after" it, oldest first.
func (c *Channel) page(ctx context.Context, room, side string, id uint64) (page []message, err error) {
	err = c.call(ctx, http.MethodGet, fmt.Sprintf("/channels/%s/messages?limit=%d&%s=%d", room, pageSize, side, id), nil, &page)
	slices.SortFunc(page, func(a, b message) int { return cmp.Compare(position(a.ID), position(b.ID)) })
	return page, err
}

func positionAt(t time.Time) uint64 { return uint64(t.UnixMilli()-idEpoch) << idShift }

// missed is the inbox's adapter.History.
func (l *listener) missed(ctx context.Context, place channels.Address, after uint64) (events []adapter.Event, err error) {
	after = max(after, positionAt(time.Now().Add(-adapter.MaxCatchUp)))
	for range maxPages {
		page, err := l.page(ctx, place.Chat, "after", after)
		if err != nil {
			return nil, err
		}
		for _, m := range page {
			events, after = append(events, l.event(m)), position(m.ID)
		}
		if len(page) < pageSize {
			return events, nil
		}
	}
	l.cfg.Log.Warn().Stringer("chat", place).Int("messages", len(events)).Msg("read only part of a long history")
	return events, nil
}

// ReadThread returns a thread's newest messages before the given one, 100 at most.
func (c *Channel) ReadThread(ctx context.Context, thread channels.Address, before string, limit int) ([]channels.Quote, error) {
	self, err := c.identity(ctx)
	if err != nil {
		return nil, err
	}
	page, err := c.page(ctx, cmp.Or(thread.Thread, thread.Chat), "before", cmp.Or(position(before), positionAt(time.Now().Add(time.Hour))))
	var quotes []channels.Quote
	for _, m := range page {
		if m.Type == discordgo.MessageTypeThreadStarterMessage && m.Referenced != nil {
			m = *m.Referenced
		}
		if m.written() {
			quotes = append(quotes, m.quote(self.ID))
		}
	}
	return quotes[max(len(quotes)-limit, 0):], err
}
