package service

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/outbox"
	"github.com/tutti/tutti/internal/people"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
)

const (
	// An announcement that fails is made once more, elsewhere, under the second key.
	announceKey, announceAgainKey = "/announce", "/announce-again"
	// quietFor is the least time between two announcements about one chat's replies.
	quietFor = 10 * time.Minute
)

// announce tells whoever runs Tutti of trouble, anywhere but in the chat to avoid:
// in admin.notify, or if none of that can be reached, each admin privately.
func (s *Service) announce(tx *store.Tx, key, text, avoid string) {
	t, stuck := s.Team(), s.outbox.Stuck()
	unreachable := func(chat string) bool {
		return chat == avoid || stuck[chat] != "" || s.down(channels.ParseAddress(chat).Channel) != ""
	}
	chats := slices.DeleteFunc(slices.Clone(t.Admin.Notify), unreachable)
	if len(chats) == 0 {
		chats = slices.DeleteFunc(s.adminChats(), unreachable)
	}
	if len(chats) == 0 { // It arrives when its channel is back.
		chats = slices.DeleteFunc(slices.Clone(t.Admin.Notify), func(chat string) bool { return chat == avoid })
	}
	m := channels.Message{Text: "**Tutti:** " + channels.Escape(s.Crew().Mask.Text(text))}
	for _, chat := range chats {
		s.outbox.Post(tx, outbox.Delivery{To: chat, Key: run.NewID(time.Now()) + key, Message: m, Last: true})
	}
}

// adminChats are the private chats of whoever is an admin now.
func (s *Service) adminChats() (chats []string) {
	crew := s.Crew()
	admins, _ := crew.People.Members(context.Background(), []string{people.Admin}) // Those who were found are still told.
	for _, channel := range crew.Team.Channels.Names() {
		for _, u := range crew.People.Users(channel, admins) {
			chats = append(chats, channel+":@"+u.ID)
		}
	}
	return chats
}

func (s *Service) undeliverable(tx *store.Tx, f outbox.Failure) {
	d := f.Delivery
	last, told := s.toldOf.Get(d.To)
	switch {
	case strings.HasSuffix(d.Key, announceAgainKey), d.EditOnly:
	case strings.HasSuffix(d.Key, announceKey):
		s.announce(tx, announceAgainKey, "A warning could not be delivered to "+d.To+" ("+f.Reason+"). tutti outbox lists it.", d.To)
	case len(d.Message.Buttons) > 0:
		s.announce(tx, announceKey, "A card of the run "+f.Run()+" could not be delivered to "+d.To+" ("+f.Reason+"). /approvals lists what waits.", d.To)
	case !told || time.Since(last) > quietFor:
		tx.Committed(func() { s.toldOf.Add(d.To, time.Now()) })
		s.announce(tx, announceKey, "A message of the run "+f.Run()+" could not be delivered to "+d.To+" ("+f.Reason+"). tutti outbox lists such messages.", d.To)
	}
}

// Watch announces the channels and chats that stay out of reach, until ctx ends.
func (s *Service) Watch(ctx context.Context) {
	s.sealDue.Store(true) // A crash may have left the last records without their links.
	s.seal()
	since, told := map[string]time.Time{}, map[string]bool{}
	for {
		after := s.Team().Admin.After.Duration
		select {
		case <-time.After(after / 4):
		case <-ctx.Done():
			return
		}
		troubles, tx := s.troubles(), store.Begin(ctx, s.Store)
		for _, what := range slices.Sorted(maps.Keys(troubles)) {
			if since[what].IsZero() {
				since[what] = time.Now()
			} else if !told[what] && time.Since(since[what]) >= after {
				s.announceOnce(tx, what, true, " has been out of reach for "+time.Since(since[what]).Round(time.Second).String()+": "+troubles[what])
				tx.Committed(func() { told[what] = true })
			}
		}
		for what := range since {
			if _, still := troubles[what]; !still {
				if told[what] {
					s.announceOnce(tx, what, false, " is back.")
				}
				delete(since, what)
				delete(told, what)
			}
		}
		if err := tx.Commit(); err != nil && ctx.Err() == nil {
			s.Log.Warn().Err(err).Msg("cannot announce trouble")
		}
	}
}

// announceOnce leaves out what another replica has just announced.
func (s *Service) announceOnce(tx *store.Tx, what string, down bool, text string) {
	var last struct {
		Down bool      `json:"down"`
		At   time.Time `json:"at"`
	}
	if record := tx.Load("announced/"+what, &last); last.Down != down || time.Since(last.At) > quietFor {
		last.Down, last.At = down, time.Now()
		tx.Replace(record, tx.Encode(last))
		s.announce(tx, announceKey, what+text, "")
	}
}

// troubles says what is wrong with each channel, and with sending on it.
func (s *Service) troubles() map[string]string {
	troubles := map[string]string{}
	for chat, why := range s.outbox.Stuck() {
		troubles["A chat on "+channels.ParseAddress(chat).Channel] = chat + ": " + why
	}
	for _, name := range s.Team().Channels.Names() {
		if why := s.down(name); why != "" {
			troubles["The channel "+name] = why
			delete(troubles, "A chat on "+name)
		}
	}
	return troubles
}
