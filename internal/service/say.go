package service

import (
	"context"
	"errors"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/outbox"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/scheduler"
)

// Say adds to a batch a message that belongs to no run.
func (s *Service) Say(tx *store.Tx, chat string, m channels.Message) {
	if chat != "" && m.Text != "" {
		m.Text = s.Crew().Mask.Text(m.Text)
		s.outbox.Post(tx, outbox.Delivery{To: chat, Key: run.NewID(time.Now()) + "/note", Message: m, Last: true})
	}
}

// Seen reports whether a de-duplication key has been used.
func (s *Service) Seen(ctx context.Context, key string) (bool, error) {
	r, err := s.Store.Get(ctx, scheduler.SeenPrefix+key)
	return r.Version != 0, err
}

// SayOnce answers the message with the given key, unless that has been done.
func (s *Service) SayOnce(ctx context.Context, key, chat string, m channels.Message) error {
	tx := store.Begin(ctx, s.Store)
	scheduler.MarkSeen(tx, key, "")
	s.Say(tx, chat, m)
	if err := tx.Commit(); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

// Undelivered lists the newest messages that were given up, of one run or of all.
func (s *Service) Undelivered(ctx context.Context, id string, limit int) ([]view.Undelivered, error) {
	failures, err := s.outbox.Failures(ctx, id, limit)
	var list []view.Undelivered
	for _, f := range failures {
		list = append(list, view.Undelivered{Run: f.Run(), To: f.Delivery.To, Reason: s.Crew().Mask.Text(f.Reason), At: f.At})
	}
	return list, err
}

// SettleUndelivered resends or drops what Undelivered lists, and counts it.
func (s *Service) SettleUndelivered(ctx context.Context, id string, resend bool) (int, error) {
	return s.outbox.Settle(ctx, id, resend)
}

func (s *Service) sender(name string) outbox.Sender {
	if name == callbackChannel {
		return callbacks{s}
	}
	if c := s.Channel(name); c != nil {
		return c
	}
	return nil
}
