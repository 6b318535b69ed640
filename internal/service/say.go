package service

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/outbox"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/scheduler"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/webhooks"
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

const callbackChannel = "callback"

func (s *Service) sender(name string) outbox.Sender {
	if name == callbackChannel {
		return callbacks{s}
	}
	if c := s.Channel(name); c != nil {
		return c
	}
	return nil
}

// Route returns the webhook at a path.
func (s *Service) Route(path string) (team.Webhook, bool) {
	for _, route := range s.Team().Webhooks {
		if route.Path == path {
			return route, true
		}
	}
	return team.Webhook{}, false
}

func (s *Service) callBack(tx *store.Tx, st *run.State) {
	if st.Request.By.Via != run.ViaWebhook {
		return
	}
	if route, _ := s.Route(st.Request.By.ID); route.Callback != nil {
		s.outbox.Post(tx, outbox.Delivery{
			To: callbackChannel + ":" + url.PathEscape(route.Path) + "/" + st.ID, Key: st.ID + "/callback",
			Message: channels.Message{Text: run.JSON(s.view(st))}, Last: true,
		})
	}
}

// callbacks posts results to a route's URL, so that the outbox retries them like
// anything else. Each run has its own thread, so one refusal holds up no other.
type callbacks struct{ *Service }

func (callbacks) Render(m channels.Message) []channels.Part { return []channels.Part{{Text: m.Text}} }
func (callbacks) Pace(channels.Address) channels.Pace       { return channels.Pace{} }

func (callbacks) Edit(context.Context, channels.Address, string, channels.Part) error { return nil }
func (callbacks) Delete(context.Context, channels.Address, string) error              { return nil }

func (c callbacks) Send(ctx context.Context, to channels.Address, p channels.Part, _ string) (string, error) {
	path, _ := url.PathUnescape(to.Chat) // callBack escaped it.
	route, _ := c.Route(path)
	if route.Callback == nil {
		return "", &channels.SendError{Reason: path + " no longer has a callback"}
	}
	err := webhooks.Post(ctx, *route.Callback, to.Thread, []byte(p.Text))
	if r, ok := errors.AsType[*webhooks.Refusal](err); ok && r.Status < 500 && r.Status != http.StatusTooManyRequests && r.Status != http.StatusRequestTimeout {
		return "", &channels.SendError{Reason: r.Error()}
	}
	return to.Thread, err
}
