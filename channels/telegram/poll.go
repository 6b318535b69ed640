package telegram

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/tutti/tutti/internal/stack"
)

// poller reads updates by long polling. The library's loop would confirm them
// before they are stored.
type poller struct {
	*listener
	offset int64 // the first update that is not stored yet, or 0
}

type pollParams struct {
	Offset  int64    `json:"offset,omitempty"`
	Limit   int      `json:"limit,omitempty"`
	Timeout int      `json:"timeout"`
	Allowed []string `json:"allowed_updates,omitempty"`
}

func (p *poller) poll(ctx context.Context) error {
	params := pollParams{Offset: p.offset, Allowed: wantedUpdates}
	if p.health.Up() { // until then, a quick answer shows that polling works
		params.Timeout = pollSeconds
	}
	waiting, cancel := context.WithTimeout(ctx, pollPatience)
	defer cancel()
	var batch []json.RawMessage
	if err := p.call(waiting, "getUpdates", &params, &batch); err != nil {
		return err
	}
	// The offset has done its job. Kept, it could pass over the random id that
	// follows a quiet week.
	p.offset = 0
	updates := make([]update, len(batch))
	for i, raw := range batch {
		updates[i] = p.decode(raw)
	}
	for i, err := range p.store(ctx, updates) {
		if err != nil {
			p.offset = updates[i].ID
			return fmt.Errorf("store a Telegram update: %w", err)
		}
		p.offset = updates[i].ID + 1
	}
	p.health.Report(nil)
	return nil
}

// decode keeps what it can of an odd update, which must not block those behind it.
func (l *listener) decode(raw []byte) (u update) {
	if err := json.Unmarshal(raw, &u); err != nil {
		l.cfg.Log.Warn().Int64("update", u.ID).Msg("could not read all of an update")
	}
	return u
}

var errBehind = errors.New("an earlier update of its chat failed")

// store hands updates to the sink, in order within a chat and chats side by
// side. It returns the outcome of each.
func (p *poller) store(ctx context.Context, updates []update) []error {
	outcomes := make([]error, len(updates))
	chats := map[int64][]int{}
	for i, u := range updates {
		outcomes[i] = errBehind
		chats[u.chat()] = append(chats[u.chat()], i)
		if u.Message != nil && u.Message.Album != "" {
			p.inbound(u.Message) // notes a mention on a later picture
		}
	}
	var busy sync.WaitGroup
	for _, queue := range chats {
		busy.Go(func() {
			stack.Grow()
			for _, i := range queue {
				answer, err := p.handle(ctx, updates[i])
				if outcomes[i] = err; err != nil {
					return
				}
				if answer != nil {
					p.chores.Go(func() { p.answer(ctx, answer) })
				}
			}
		})
	}
	busy.Wait()
	return outcomes
}
