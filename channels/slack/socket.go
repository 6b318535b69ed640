package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tutti/tutti/channels/internal/adapter"
)

// envelope is a Socket Mode frame. The library's client would hide the envelope
// of any event that it cannot decode, and stall behind a slow sink.
type envelope struct {
	Type    string          `json:"type"`
	ID      string          `json:"envelope_id"`
	Reason  string          `json:"reason"`
	Payload json.RawMessage `json:"payload"`
}

// connect serves one Socket Mode connection.
func (l *listener) connect(ctx context.Context) error {
	_, address, err := l.api.StartSocketModeContext(ctx)
	if err = l.explain(err); says(err, badTokens...) || says(err, "missing_scope") {
		return adapter.Fatal(fmt.Errorf("%w. %s", err, fixAppToken))
	} else if err != nil {
		return err
	}
	socket, err := adapter.Dial(ctx, l.client, address)
	if err != nil {
		return err
	}
	defer socket.Close()
	go l.ping(socket)
	for {
		frame, err := socket.Read()
		if err != nil {
			return fmt.Errorf("slack: lost the connection: %w", err)
		}
		e := adapter.Decode[envelope](frame)
		switch {
		case e.Type == "hello":
			l.inbox.Gap()
			l.inbox.Health.Report(nil)
		case e.Type == "disconnect" && e.Reason == "link_disabled":
			return errors.New("slack: Socket Mode is turned off in the app's settings")
		case e.Type == "disconnect":
			return nil
		case e.ID != "":
			l.open(e, socket)
		}
	}
}

func (l *listener) open(e envelope, socket *adapter.Socket) {
	done := func(payload any) {
		// Without it Slack sends the event again, which is harmless.
		socket.Write(struct {
			ID      string `json:"envelope_id"`
			Payload any    `json:"payload,omitempty"`
		}{e.ID, payload})
	}
	switch e.Type {
	case "events_api":
		l.onEvent(e.Payload, done)
	case "interactive":
		l.onPress(e.Payload, done)
	case "slash_commands":
		l.onCommand(adapter.Decode[slashCommand](e.Payload), done)
	default:
		done(nil)
	}
}

// ping tells a quiet connection from a dead one.
func (l *listener) ping(socket *adapter.Socket) {
	for socket.Sleep(l.heartbeat) {
		socket.Ping(l.heartbeat)
	}
}
