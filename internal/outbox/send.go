package outbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/store"
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// A delivery that has failed for this long, and this often, is set aside so
	// that the ones behind it can go.
	giveUpAfter, giveUpAttempts = 24 * time.Hour, 20
	draftTimeout                = 5 * time.Second
)

// SentPrefix starts the keys under which what was said is remembered.
const SentPrefix = "sent/"

// sent is what a chat shows under one key.
type sent struct {
	// Chat is set if the chat has moved since.
	Chat  string `json:"chat,omitempty"`
	Parts []part `json:"parts,omitempty"`
	// Removed is the part last deleted. It goes into nonces, or one that grew back would get that part's.
	Removed string `json:"removed,omitempty"`
	// Settled says that a delivery has replaced the drafts for good.
	Settled bool `json:"settled,omitempty"`
}

type part struct {
	ID   string `json:"id"`
	Hash uint64 `json:"hash,string"`
}

// attempt brings one message up to date, part by part.
type attempt struct {
	*lane
	key      string
	editOnly bool
	sent     sent
	known    bool // sent is in the store
}

func (l *lane) attempt(key string, editOnly bool) (*attempt, error) {
	a := &attempt{lane: l, key: key, editOnly: editOnly}
	record, err := store.Load(l.ctx, l.Store, SentPrefix+key, &a.sent)
	a.known = record.Version != 0
	return a, err
}

// sketch sends a draft, if it can be done at the first try.
func (l *lane) sketch(d Draft) {
	if held, _ := l.take(); !held {
		return
	}
	a, err := l.attempt(d.Key, d.EditOnly)
	m := d.Render()
	if err != nil || a.sent.Settled || strings.TrimSpace(m.Text) == "" {
		return
	}
	ctx, cancel := context.WithTimeout(l.ctx, draftTimeout)
	defer cancel()
	before := slices.Clone(a.sent.Parts)
	err = a.show(ctx, m)
	if !slices.Equal(before, a.sent.Parts) {
		err = errors.Join(err, a.save())
	}
	if err != nil {
		l.slowDown(err)
		l.Log.Debug().Err(err).Str("chat", l.to).Msg("dropped a progress edit")
	}
}

// deliver sends a delivery, however long that takes, or gives it up. It returns
// what to store about it. Its errors are the store's.
func (l *lane) deliver(d Delivery) (note func(*store.Tx), err error) {
	a, err := l.attempt(d.Key, d.EditOnly)
	if err != nil {
		return nil, err
	}
	m := d.Message
	for _, f := range d.Files {
		record, err := l.Store.Get(l.ctx, f.Key)
		if err != nil {
			return nil, err
		}
		if record.Version != 0 {
			m.Files = append(m.Files, channels.File{Name: f.Name, Data: record.Value})
		}
	}
	defer l.report("")
	for attempts, backoff := 1, firstBackoff; ; attempts, backoff = attempts+1, min(2*backoff, maxBackoff) {
		err := a.show(l.ctx, m)
		if err == nil {
			return func(tx *store.Tx) {
				// An edit that found nothing must still stop a draft that another replica holds.
				if a.sent.Settled = true; a.known || !d.Last || d.EditOnly || a.inThread() {
					a.note(tx)
					if len(a.sent.Parts) > 0 {
						tx.Delete(failurePrefix + d.Key) // Sent again, an older version would replace this one.
					}
				}
			}, nil
		}
		refusal, refused := errors.AsType[*channels.SendError](err)
		wait := backoff
		switch {
		case l.ctx.Err() != nil:
			return nil, l.ctx.Err()
		case errors.Is(err, store.ErrConflict):
			return nil, err
		case refused && refusal.MovedTo != "" && refusal.MovedTo != a.sent.Chat:
			a.sent, wait = sent{Chat: refusal.MovedTo}, 0
		case refused && refusal.RetryAfter <= 0, attempts >= giveUpAttempts && time.Since(d.At) > giveUpAfter:
			return l.giveUp(d, err), nil
		case refused:
			wait = refusal.RetryAfter
		}
		l.slowDown(err)
		l.report(err.Error())
		l.Log.Warn().Err(err).Str("run", runOf(d.Key)).Str("chat", l.to).Stringer("wait", wait).Msg("cannot deliver yet")
		if !l.pause(wait, nil) {
			return nil, l.ctx.Err()
		}
		// The chat may have passed to another replica meanwhile.
		if err := l.Store.Commit(l.ctx, &store.Batch{Leases: l.fence}); errors.Is(err, store.ErrConflict) {
			return nil, err
		}
	}
}

func (l *lane) report(trouble string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trouble = trouble
}

// slowDown keeps progress edits out of the way of a chat that is over its rate.
func (l *lane) slowDown(err error) {
	if refusal, ok := errors.AsType[*channels.SendError](err); ok {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.hush(chatOf(channels.ParseAddress(l.to)), 2*refusal.RetryAfter)
	}
}

// show makes the chat show m. Parts that already match are left alone, so a
// second try carries on where the first stopped.
func (a *attempt) show(ctx context.Context, m channels.Message) error {
	channel := channels.ParseAddress(a.to).Channel
	sender := a.Sender(channel)
	if a.editOnly && len(a.sent.Parts) == 0 {
		return nil
	}
	if sender == nil {
		return &channels.SendError{Reason: "the channel " + channel + " is not configured"}
	}
	to, err := a.place(sender, &m)
	if err != nil {
		return err
	}
	if a.sent.Chat != "" {
		to.Chat, m.ReplyTo = a.sent.Chat, ""
	}
	var parts []channels.Part
	if m.Text != "" || len(m.Files) > 0 {
		parts = sender.Render(m)
	}
	for i, p := range parts {
		if err := a.showPart(ctx, sender, to, i, p); err != nil {
			return err
		}
		if i < len(parts)-1 {
			if err := a.save(); err != nil {
				return err
			}
		}
	}
	for last := len(a.sent.Parts) - 1; last >= len(parts); last-- {
		if err := sender.Delete(ctx, to, a.sent.Parts[last].ID); err != nil {
			return err
		}
		a.sent.Parts, a.sent.Removed = a.sent.Parts[:last], a.sent.Parts[last].ID
	}
	return nil
}

func (a *attempt) showPart(ctx context.Context, sender Sender, to channels.Address, i int, p channels.Part) error {
	hash := xxhash.Sum64String(p.Text)
	if p.File != nil {
		hash = xxhash.Sum64(p.File.Data)
	} else if len(p.Buttons)+len(p.Mentions) > 0 {
		hash ^= xxhash.Sum64String(fmt.Sprint(p.Buttons, p.Mentions))
	}
	var old part
	if i < len(a.sent.Parts) {
		if old = a.sent.Parts[i]; old.Hash == hash {
			return nil
		}
		a.sent.Parts[i].Hash = 0 // An edit that fails may have been made all the same.
		var err error
		if p.File != nil {
			err = sender.Delete(ctx, to, old.ID)
		} else if err = sender.Edit(ctx, to, old.ID, p); err == nil {
			a.sent.Parts[i].Hash = hash
			return nil
		}
		if err != nil && !isGone(err) {
			return err
		}
		if a.editOnly {
			return nil
		}
	}
	id, err := sender.Send(ctx, to, p, fmt.Sprintf("%016x%d", xxhash.Sum64String(a.key+old.ID+a.sent.Removed), i))
	if err == nil {
		a.sent.Parts = slices.Replace(a.sent.Parts, i, min(i+1, len(a.sent.Parts)), part{ID: id, Hash: hash})
	}
	return err
}

func isGone(err error) bool {
	refusal, ok := errors.AsType[*channels.SendError](err)
	return ok && refusal.Gone
}

func (a *attempt) save() error {
	a.known = true
	return a.record(a.note)
}
