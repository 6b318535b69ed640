package service

import (
	"encoding/json"
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/internal/run"
)

// Relay carries passing messages between replicas.
type Relay interface {
	// Tell reports whether another process heard.
	Tell(topic string, message []byte) (heard bool)
	// Hear lasts until stop. Callers that hear one topic must all do the same with it.
	Hear(topic string, take func(message []byte)) (stop func())
}

// Text goes to other replicas at most this often, and less often while none listens.
const relayEvery, relayUnheard = 100 * time.Millisecond, 500 * time.Millisecond

// liveText is an agent's turn so far.
type liveText struct {
	Path  string `json:"path"`
	Text  string `json:"text"`
	Reply bool   `json:"reply"`
	// After is the journal's length when the turn began.
	After int `json:"after"`
}

// writing returns what passes a turn's text to a run's followers, on every replica.
func (s *Service) writing(st *run.State, path string, reply bool) func(soFar string) {
	id, after := st.ID, st.Length
	var unsent atomic.Pointer[liveText]
	var unheard atomic.Bool
	send := func() {
		text := *unsent.Swap(nil)
		text.Text = s.Crew().Mask.Partial(text.Text)
		message, _ := json.Marshal(text) // It holds nothing that can fail.
		unheard.Store(!s.Relay.Tell(id, message))
	}
	return func(soFar string) {
		text := liveText{Path: path, Text: soFar, Reply: reply, After: after}
		s.followers.write(id, text)
		switch {
		case s.Relay == nil || unsent.Swap(new(text)) != nil:
		case unheard.Load():
			time.AfterFunc(relayUnheard, send)
		default:
			time.AfterFunc(relayEvery, send)
		}
	}
}

// hearOthers gives a run's followers the text that other replicas write, until stop.
func (s *Service) hearOthers(id string) (stop func()) {
	if s.Relay == nil {
		return func() {}
	}
	return s.Relay.Hear(id, func(message []byte) {
		var text liveText
		if json.Unmarshal(message, &text) == nil {
			s.followers.write(id, text)
		}
	})
}
