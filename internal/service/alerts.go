package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/cards"
	"github.com/tutti/tutti/internal/outbox"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/scheduler"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/webhooks"
)

const (
	alertPrefix = "alert/"
	// A group's news folds into its run for foldFor, and keeps to its thread until
	// it has been quiet for threadFor.
	foldFor, threadFor = time.Hour, 24 * time.Hour
	// A route starts stormRuns runs in stormWindow. Further groups share one message.
	stormRuns, stormWindow = 10, 10 * time.Minute
	stormTitles            = 15
	// editEvery keeps a message that counts alerts within the platforms' rates.
	editEvery = 15 * time.Second
)

// group is what is known of an alert group.
type group struct {
	// Thread is the id under which the outbox keeps its thread.
	Thread  string    `json:"thread"`
	Run     string    `json:"run"`
	Title   string    `json:"title"`
	Firing  bool      `json:"firing"`
	Updates int       `json:"updates"`
	Began   time.Time `json:"began"`
	Shown   time.Time `json:"shown"`
	At      time.Time `json:"at"`
	// Closed is the key of the delivery that last resolved it.
	Closed string `json:"closed,omitempty"`
	// Notify is the route's chat as it was when its run started.
	Notify *string `json:"notify,omitempty"`
}

// storm counts what a route has started, and left out, in one window.
type storm struct {
	ID      string    `json:"id"`
	Runs    int       `json:"runs"`
	Skipped int       `json:"skipped"`
	Titles  []string  `json:"titles"`
	Shown   time.Time `json:"shown"`
	At      time.Time `json:"at"`
}

func groupKey(route team.Webhook, a webhooks.Alert) string {
	return alertPrefix + route.Path + " " + a.Group
}

// conversation is where the group's runs speak, if the route has a chat.
func (g group) conversation(route team.Webhook) string {
	if route.Notify == "" {
		return "alert:" + g.Thread
	}
	return outbox.Thread(route.Notify, g.Thread)
}

// then is the route with the chat that holds the group's thread, which a reload may have changed.
func (g group) then(route team.Webhook) team.Webhook {
	route.Notify = *cmp.Or(g.Notify, &route.Notify)
	return route
}

var errMoved = errors.New("another replica has seen to the alert")

// alert starts a run for a notification, unless it folds into one or is part of a storm.
func (s *Service) alert(ctx context.Context, route team.Webhook, o Order, a webhooks.Alert, v *view.Delivery) error {
	s.alerting.Lock()
	defer s.alerting.Unlock()
	for {
		err := s.tryAlert(ctx, route, o, a, v)
		if !errors.Is(err, errMoved) && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

func (s *Service) tryAlert(ctx context.Context, route team.Webhook, o Order, a webhooks.Alert, v *view.Delivery) error {
	var g group
	var weather storm
	tx, now := store.Begin(ctx, s.Store), time.Now()
	ofGroup, ofStorm := tx.Load(groupKey(route, a), &g), tx.Load(alertPrefix+route.Path, &weather)
	if now.Sub(weather.At) > stormWindow {
		weather = storm{ID: run.NewID(now), At: now}
	}
	seen := o.Key != "" && tx.Load(scheduler.SeenPrefix+o.Key, &scheduler.Seen{}).Version != 0
	if g.Firing && !a.Resolved && now.Sub(g.Began) < foldFor {
		if o.Key != "" && !seen { // Its reminders come long after the folding has ended.
			scheduler.MarkSeen(tx, o.Key, g.Run)
		}
		g.Updates, g.At = g.Updates+1, now
		if now.Sub(g.Shown) > editEvery {
			s.showGroup(tx, g.then(route), &g, a)
		}
		tx.Replace(ofGroup, tx.Encode(g))
		v.Outcome, v.Reason, v.Run = "repeat", "it folds into its alert group's run", g.Run
		return tx.Commit()
	}
	if weather.Runs >= stormRuns && !seen {
		s.weather(tx, route, &weather, a)
		tx.Replace(ofStorm, tx.Encode(weather))
		v.Reason = fmt.Sprintf("an alert storm: this route has started %d runs within %s", stormRuns, stormWindow)
		return tx.Commit()
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	if now.Sub(g.At) > threadFor || g.then(route).Notify != route.Notify {
		g = group{Thread: run.NewID(now)}
	}
	if o.Conversation = g.conversation(route); route.Notify != "" {
		o.Chat = o.Conversation
	}
	with := o.With
	o.With = func(tx *store.Tx, id string) {
		if tx.Load(ofGroup.Key, &group{}).Version != ofGroup.Version || tx.Load(ofStorm.Key, &storm{}).Version != ofStorm.Version {
			tx.Fail(errMoved)
		}
		next, counted := group{Thread: g.Thread, Run: id, Firing: !a.Resolved, Began: now, At: now, Closed: g.Closed, Notify: &route.Notify}, weather
		counted.Runs++
		s.showGroup(tx, route, &next, a)
		tx.Replace(ofGroup, tx.Encode(next))
		tx.Replace(ofStorm, tx.Encode(counted))
		with(tx, id)
	}
	return s.take(ctx, o, v)
}

func (s *Service) showGroup(tx *store.Tx, route team.Webhook, g *group, a webhooks.Alert) {
	g.Title, g.Shown = cmp.Or(g.Title, s.Crew().Mask.Text(a.Title)), time.Now()
	if route.Notify != "" {
		m := cards.Alert(g.Title, g.Firing, a.Count, g.Updates, g.Began)
		s.outbox.Post(tx, outbox.Delivery{To: g.conversation(route), Key: outbox.HeadKey(g.Thread), Message: m})
	}
}

func (s *Service) weather(tx *store.Tx, route team.Webhook, w *storm, a webhooks.Alert) {
	w.Skipped++
	title := s.Crew().Mask.Text(a.Title)
	if len(w.Titles) < stormTitles && !slices.Contains(w.Titles, title) {
		w.Titles = append(w.Titles, title)
	}
	// Doubling keeps the edits few, and the count never far behind.
	if doubled := w.Skipped&(w.Skipped-1) == 0; route.Notify != "" && (doubled || time.Since(w.Shown) > editEvery) {
		w.Shown = time.Now()
		s.outbox.Post(tx, outbox.Delivery{To: route.Notify, Key: w.ID + "/storm", Message: cards.Storm(route.Path, stormRuns, w.Skipped, w.Titles)})
	}
}

// resolve closes an alert group, withdraws the fixes that wait in its thread, and
// returns its run. A redelivery leaves alone a group that has fired since.
func (s *Service) resolve(ctx context.Context, route team.Webhook, a webhooks.Alert, key string) (string, error) {
	var g group
	if _, err := store.Load(ctx, s.Store, groupKey(route, a), &g); err != nil || !g.Firing || key != "" && key == g.Closed {
		return "", err
	}
	route = g.then(route)
	// The withdrawals come first, so that a crash leaves the group for the sender's retry.
	open, err := s.Open(ctx, g.conversation(route))
	for _, r := range open {
		err = errors.Join(err, s.scheduler.Withdraw(ctx, r.ID, "the alert has resolved"))
	}
	if err != nil {
		return "", err
	}
	return g.Run, store.Update(ctx, s.Store, func(tx *store.Tx) error {
		var g group
		if record := tx.Load(groupKey(route, a), &g); g.Firing {
			g.Firing, g.At, g.Closed = false, time.Now(), key
			if s.showGroup(tx, route, &g, a); route.Notify != "" {
				s.Say(tx, g.conversation(route), channels.Message{Text: "**Resolved** after " + view.Took(g.Began, g.At) + "."})
			}
			tx.Replace(record, tx.Encode(g))
		}
		return nil
	})
}

// ThreadOf returns the thread, if any, that Tutti has made of a message and its replies.
func (s *Service) ThreadOf(ctx context.Context, chat channels.Address, messageID string) (string, error) {
	return s.outbox.ThreadOf(ctx, chat, messageID)
}
