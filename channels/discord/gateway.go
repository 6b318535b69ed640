package discord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bwmarrin/discordgo"
	"github.com/coder/websocket"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
)

const (
	opDispatch       = 0
	opHeartbeat      = 1
	opIdentify       = 2
	opResume         = 6
	opReconnect      = 7
	opInvalidSession = 9
	opHello          = 10
	opHeartbeatAck   = 11

	intents = discordgo.IntentGuilds | discordgo.IntentGuildMessages | discordgo.IntentDirectMessages | discordgo.IntentMessageContent

	// spareSessions are left unused: Discord resets the token of a bot that uses all of a day's.
	spareSessions = 10
	readyWithin   = 30 * time.Second

	fixToken  = "Reset the token on the application's Bot page in the Discord Developer Portal, and put it in channels.discord.token."
	fixIntent = "Turn on Message Content Intent on the application's Bot page in the Discord Developer Portal."
)

// listener is one call of Listen. It speaks the gateway's protocol itself: the
// library's client can deadlock, ignores fatal close codes and forfeits sessions.
type listener struct {
	*Channel
	ctx    context.Context
	sink   channels.Sink
	inbox  *adapter.Inbox
	chores sync.WaitGroup
	menu   sync.Once

	session   string // empty when there is none to resume
	resumeURL string
	sequence  atomic.Int64
}

type frame struct {
	Op       int             `json:"op"`
	Data     json.RawMessage `json:"d"`
	Sequence int64           `json:"s"`
	Event    string          `json:"t"`
}

type object = map[string]any

// Listen passes messages, commands and presses to the sink.
func (c *Channel) Listen(ctx context.Context, sink channels.Sink) error {
	defer c.rest.Client.CloseIdleConnections()
	l := &listener{Channel: c, sink: sink}
	defer l.chores.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l.ctx, l.inbox = ctx, adapter.OpenInbox(ctx, name, sink, l.missed, c.cfg.Log)
	defer l.inbox.Close()
	c.listener.Store(l)
	defer c.listener.Store(nil)
	return adapter.Supervise(ctx, &l.inbox.Health, l.connect)
}

func (l *listener) gatewayURL(ctx context.Context) (string, error) {
	if l.session != "" {
		return l.resumeURL, nil
	}
	var gateway discordgo.GatewayBotResponse
	err := l.call(ctx, http.MethodGet, "/gateway/bot", nil, &gateway)
	switch limit := gateway.SessionStartLimit; {
	case badToken(err):
		return "", adapter.Fatal(fmt.Errorf("%w. %s", err, fixToken))
	case err == nil && limit.Total > 0 && limit.Remaining <= spareSessions:
		return "", &channels.SendError{Reason: "discord: the day's sessions are nearly used up", RetryAfter: time.Duration(limit.ResetAfter) * time.Millisecond}
	}
	return gateway.URL, err
}

// connection is one socket of a session.
type connection struct {
	*adapter.Socket
	awaitsAck atomic.Bool
	slowStart *time.Timer
}

// connect serves one connection, resuming the session if there is one.
func (l *listener) connect(ctx context.Context) error {
	address, err := l.gatewayURL(ctx)
	if err != nil {
		return err
	}
	socket, err := adapter.Dial(ctx, l.rest.Client, address+"?v=10&encoding=json")
	if err != nil {
		l.session = "" // its host may be gone for good, and history fills the gap
		return err
	}
	defer socket.Close()
	conn := &connection{Socket: socket, slowStart: time.AfterFunc(readyWithin, func() { socket.Fail(errors.New("the session did not start")) })}
	defer conn.slowStart.Stop()
	for {
		data, err := conn.Read()
		if err != nil {
			return l.closed(err)
		}
		switch f := adapter.Decode[frame](data); f.Op {
		case opHello:
			l.greet(conn, f.Data)
		case opHeartbeat:
			l.beat(conn)
		case opHeartbeatAck:
			conn.awaitsAck.Store(false)
		case opReconnect:
			if conn.slowStart.Stop() { // before READY; counted as a fault, so that it cannot burn sessions
				return errors.New("discord: asked to reconnect at once")
			}
			return nil
		case opInvalidSession:
			if !adapter.Decode[bool](f.Data) {
				l.session = ""
			}
			return &channels.SendError{Reason: "discord: the session has ended", RetryAfter: time.Second}
		case opDispatch:
			l.sequence.Store(max(f.Sequence, l.sequence.Load()))
			l.dispatch(conn, f)
		}
	}
}

func (l *listener) closed(err error) error {
	code := websocket.CloseStatus(err)
	err = fmt.Errorf("discord: lost the connection: %w", err)
	switch code {
	case 4004:
		return adapter.Fatal(fmt.Errorf("%w. %s", err, fixToken))
	case 4014:
		return adapter.Fatal(fmt.Errorf("%w. %s", err, fixIntent))
	case 4010, 4011, 4012, 4013: // sharding, the API's version or the intents
		return adapter.Fatal(err)
	case 4003, 4007, 4009:
		l.session = ""
	}
	return err
}

func (l *listener) greet(conn *connection, hello []byte) {
	if l.session != "" {
		conn.Write(object{"op": opResume, "d": object{"token": l.cfg.Token, "session_id": l.session, "seq": l.sequence.Load()}})
	} else {
		l.sequence.Store(0)
		conn.Write(object{"op": opIdentify, "d": object{
			"token": l.cfg.Token, "intents": intents, "properties": object{"os": runtime.GOOS, "browser": "tutti", "device": "tutti"},
		}})
	}
	interval := time.Millisecond * time.Duration(max(10, adapter.Decode[struct {
		Millis int `json:"heartbeat_interval"`
	}](hello).Millis))
	l.chores.Go(func() {
		for wait := rand.N(interval); conn.Sleep(wait); wait = interval {
			if conn.awaitsAck.Swap(true) {
				conn.Fail(adapter.ErrSilent)
			}
			l.beat(conn)
		}
	})
}

func (l *listener) beat(conn *connection) {
	var last any
	if n := l.sequence.Load(); n > 0 {
		last = n
	}
	conn.Write(object{"op": opHeartbeat, "d": last})
}

type ready struct {
	Session     string `json:"session_id"`
	ResumeURL   string `json:"resume_gateway_url"`
	User        user   `json:"user"`
	Application struct {
		ID string `json:"id"`
	} `json:"application"`
}

func (l *listener) dispatch(conn *connection, f frame) {
	switch f.Event {
	case "READY":
		r := adapter.Decode[ready](f.Data)
		l.session, l.resumeURL = r.Session, r.ResumeURL
		l.self.Store(&r.User)
		l.inbox.Gap() // a new session replays nothing
		l.menu.Do(func() { l.chores.Go(func() { l.setMenu(r.Application.ID) }) })
		fallthrough
	case "RESUMED":
		conn.slowStart.Stop()
		l.inbox.Health.Report(nil)
	case "MESSAGE_CREATE":
		l.inbox.Add(l.event(adapter.Decode[message](f.Data)), func() {})
	case "INTERACTION_CREATE":
		l.onInteraction(adapter.Decode[interaction](f.Data))
	}
}
