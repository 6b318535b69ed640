package service

import (
	"context"
	"strings"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
	"github.com/tutti/tutti/webhooks"
)

const deliveryPrefix = "delivery/"

// Trigger is the caller behind a route's runs.
func Trigger(route team.Webhook) run.Caller { return run.Caller{Via: run.ViaWebhook, ID: route.Path} }

// OrderOf is the run that a delivery asks for.
func (s *Service) OrderOf(route team.Webhook, d webhooks.Delivery) (o Order, err error) {
	o = Order{Pipeline: route.Pipeline, By: Trigger(route), Chat: route.Notify, Conversation: route.Notify}
	o.By.Person, _ = s.Team().PersonBy("github", d.Requester)
	if d.Key != "" {
		o.Key = "webhook:" + d.Key
	}
	if route.Pipeline != "" {
		o.Vars = d.Vars
	} else if o.Text, err = plan.Fill(route.Message, plan.Params(nil).Scope(d.Vars)); err != nil {
		return o, view.Errorf(view.Invalid, "The route's message: %s.", err)
	} else if strings.HasPrefix(strings.TrimSpace(o.Text), "@") && !strings.HasPrefix(route.Message, "@") {
		o.Text = "Message: " + o.Text // The sender's text does not get to choose the agent.
	}
	return o, nil
}

// Deliver acts on a verified delivery, and says what became of it.
func (s *Service) Deliver(ctx context.Context, route team.Webhook, d webhooks.Delivery) (v view.Delivery, err error) {
	v = view.Delivery{At: time.Now(), Route: route.Path, Event: clip.Line(d.Event, 80), Outcome: "ignored", Reason: d.Ignored}
	if d.Alert != nil && d.Alert.Resolved {
		if v.Run, err = s.resolve(ctx, route, *d.Alert, d.Key); v.Run != "" && d.Ignored != "" {
			v.Reason = "the alert has resolved"
		}
	}
	var o Order
	if err == nil && d.Ignored == "" {
		o, err = s.OrderOf(route, d)
	}
	o.With = func(tx *store.Tx, id string) {
		taken := v
		taken.Outcome, taken.Run = "taken", id
		tx.Save(deliveryPrefix+id, taken)
	}
	switch {
	case err != nil || d.Ignored != "":
	case d.Alert != nil:
		err = s.alert(ctx, route, o, *d.Alert, &v)
	default:
		err = s.take(ctx, o, &v)
	}
	if err != nil {
		v.Outcome, v.Reason = "refused", err.Error()
	}
	if v.Outcome != "taken" {
		s.NoteDelivery(ctx, v)
	}
	return v, err
}

func (s *Service) take(ctx context.Context, o Order, v *view.Delivery) (err error) {
	var repeat bool
	if v.Run, repeat, err = s.Start(ctx, o); repeat {
		v.Outcome, v.Reason = "repeat", "it has been delivered before"
	} else if err == nil {
		v.Outcome = "taken"
	}
	return err
}

// NoteDelivery lists a delivery that started nothing. A flood of them is thinned,
// since anyone can send one.
func (s *Service) NoteDelivery(ctx context.Context, v view.Delivery) {
	if v.Outcome == "refused" && !s.strays.Allow() {
		return
	}
	tx := store.Begin(ctx, s.Store)
	v.Reason = clip.Line(s.Crew().Mask.Text(v.Reason), 300)
	tx.Save(deliveryPrefix+run.NewID(v.At), v)
	_ = tx.Commit() // The sender's answer does not depend on this list.
}

// Deliveries lists the last week's deliveries for an admin, newest first.
func (s *Service) Deliveries(ctx context.Context, by run.Caller, limit int) ([]view.Delivery, error) {
	if !s.IsAdmin(ctx, by) {
		return nil, view.Errorf(view.Forbidden, "Only an admin can list deliveries.")
	}
	list := []view.Delivery{}
	for item, err := range store.Scan[view.Delivery](ctx, s.Store, store.Range{Prefix: deliveryPrefix, Reverse: true, Limit: limit}) {
		if err != nil {
			return nil, err
		}
		if list = append(list, item.Value); len(list) == limit {
			break
		}
	}
	return list, nil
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
