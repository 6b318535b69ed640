package redis

import (
	"context"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

const reconnectPause = 100 * time.Millisecond

// listen passes on what store.lua announces, until Close. Each heartbeat pings this
// connection, so one that falls silent is dead, and go-redis then replaces it.
func (s *Store) listen(ctx context.Context) {
	for ctx.Err() == nil {
		attempt, cancel := context.WithTimeout(ctx, s.lease/2)
		event, err := s.news.Receive(attempt)
		cancel()
		switch event := event.(type) {
		case *goredis.Message:
			s.hear(event.Payload)
		case *goredis.Subscription: // The connection is new, so news was missed, and Redis may have lost writes.
			s.doubts.Add(1)
			s.hub.Everything()
		}
		if err != nil && ctx.Err() == nil {
			time.Sleep(reconnectPause)
		}
	}
}

func (s *Store) hear(news string) {
	switch kind, rest, _ := strings.Cut(news, " "); kind {
	case "appended":
		s.hub.Appended(rest)
	case "due":
		fields := strings.SplitN(rest, " ", 3)
		if len(fields) == 3 && (fields[0] == "" || fields[0] == s.holder) {
			s.dueAt(fields[2], fields[1])
		}
	case "gone":
		s.hub.Everything()
	}
}
