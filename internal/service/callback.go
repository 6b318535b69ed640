package service

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/outbox"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/webhooks"
)

const callbackChannel = "callback"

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
