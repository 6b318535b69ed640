package slack

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/slack-go/slack"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
	"github.com/tutti/tutti/channels/internal/channeltest"
)

// stalledSink stores no press until it is resumed.
type stalledSink struct {
	channeltest.Sink
	resume chan struct{}
}

func (s *stalledSink) Press(context.Context, channels.Press) (string, error) {
	<-s.resume
	return "", nil
}

func TestPressesThatFillTheInboxAreAllStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const presses = 5000
		sink := &stalledSink{resume: make(chan struct{})}
		l := &listener{Channel: New(Config{}), ctx: t.Context(), sink: sink}
		l.users.Put("U1", new(slack.User))
		l.inbox = adapter.OpenInbox(t.Context(), name, sink, nil, l.cfg.Log)
		var acknowledged atomic.Int32
		go func() {
			for range presses {
				l.onPress([]byte(`{"user": {"id": "U1"}, "actions": [{}]}`), func(any) { acknowledged.Add(1) })
			}
		}()
		synctest.Wait()
		close(sink.resume)
		synctest.Wait()
		if got := acknowledged.Load(); got != presses {
			t.Fatalf("%d of %d presses were acknowledged", got, presses)
		}
		l.inbox.Close()
	})
}
