package redis

import (
	"context"
	"strings"
	"sync"

	goredis "github.com/redis/go-redis/v9"
)

// topics carries passing messages between processes. It has a connection of its
// own, so that they never hold up news of the store.
type topics struct {
	connection *goredis.PubSub
	// changing keeps subscriptions in step with listeners.
	changing  sync.Mutex
	listeners sync.Map // channel to *listener
}

type listener struct {
	take  func(message []byte)
	users int
}

func (s *Store) topicChannel(topic string) string { return s.channel + ":" + topic }

// Tell passes a message to the other processes that hear a topic now, and reports
// whether there were any. It is not stored, and may be lost.
func (s *Store) Tell(topic string, message []byte) (heard bool) {
	channel, own := s.topicChannel(topic), int64(0)
	if _, hears := s.topics.listeners.Load(channel); hears {
		own = 1
	}
	return s.client.Publish(context.Background(), channel, s.holder+string(message)).Val() > own
}

// Hear passes a topic's messages to take, which must not block, until stop. While
// several callers hear one topic, only the first one's take is used.
func (s *Store) Hear(topic string, take func(message []byte)) (stop func()) {
	t, channel := &s.topics, s.topicChannel(topic)
	t.changing.Lock()
	defer t.changing.Unlock()
	stored, known := t.listeners.LoadOrStore(channel, &listener{take: take})
	l := stored.(*listener)
	if l.users++; !known {
		_ = t.connection.Subscribe(context.Background(), channel) // It is asked for again on reconnecting.
	}
	return func() {
		t.changing.Lock()
		defer t.changing.Unlock()
		if l.users--; l.users == 0 {
			t.listeners.Delete(channel)
			_ = t.connection.Unsubscribe(context.Background(), channel) // A new connection starts without it.
		}
	}
}

// relay hands out what others tell, until Close.
func (s *Store) relay() {
	for m := range s.topics.connection.Channel() {
		if l, ok := s.topics.listeners.Load(m.Channel); ok && len(m.Payload) >= len(s.holder) && !strings.HasPrefix(m.Payload, s.holder) {
			l.(*listener).take([]byte(m.Payload[len(s.holder):]))
		}
	}
}
