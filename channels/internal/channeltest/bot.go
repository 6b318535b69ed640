// Package channeltest is the behaviour that every chat adapter shows against
// the fake of its platform.
package channeltest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/fake/fakechat"
)

// patience bounds a test that would otherwise hang.
const patience = 30 * time.Second

// Commands is the menu that the suite expects an adapter to be given.
var Commands = []channels.Command{{Name: "status", Help: "Show the runs"}, {Name: "run", Args: "<pipeline> k=v", Help: "Run a pipeline"}}

// Bot is an adapter, the fake that it talks to and the sink that it fills.
type Bot struct {
	*testing.T
	Ctx      context.Context
	Fake     fakechat.Platform
	Channel  channels.Channel
	Sink     *Sink
	Ana, Ben string

	open   func() channels.Channel
	stop   func()
	nonces int
	taken  int
}

// New sets up a bot that is not listening yet. It closes the fake, if any, at the end.
func New(t *testing.T, fake fakechat.Platform, open func() channels.Channel) *Bot {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	b := &Bot{T: t, Ctx: ctx, Fake: fake, Channel: open(), Sink: new(Sink), open: open, stop: func() {}}
	if fake != nil {
		b.Ana, b.Ben = fake.User("ana"), fake.User("ben")
		t.Cleanup(fake.Close)
	}
	t.Cleanup(func() {
		b.Stop()
		cancel()
	})
	return b
}

// Must fails the test on an error.
func (b *Bot) Must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// Equal compares two values as they print.
func (b *Bot) Equal(got, want any) {
	b.Helper()
	if got, want := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); got != want {
		b.Errorf("\n got %s\nwant %s", got, want)
	}
}

// Contains checks that a value, as it prints, holds a text.
func (b *Bot) Contains(got any, want string) {
	b.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		b.Errorf("%q lacks %q", fmt.Sprint(got), want)
	}
}

// Start listens with a new adapter, as a new process would, and waits until it is up.
func (b *Bot) Start() *Bot {
	b.Helper()
	b.Launch()
	b.WaitHealth(true)
	return b
}

// Launch is Start without the wait.
func (b *Bot) Launch() {
	ctx, cancel := context.WithCancel(b.Ctx)
	done, channel := make(chan error), b.open()
	b.Channel = channel
	b.Sink.Change(func() { b.Sink.health = nil })
	go func() { done <- channel.Listen(ctx, b.Sink) }()
	b.stop = func() {
		cancel()
		if err := <-done; err != nil {
			b.Errorf("Listen: %v", err)
		}
	}
}

// Stop ends Listen.
func (b *Bot) Stop() {
	b.stop()
	b.stop = func() {}
}

// WaitHealth returns the next report that the connection is up, or down.
func (b *Bot) WaitHealth(up bool) (report string) {
	b.Helper()
	b.Must(b.Sink.Until(b.Ctx, func() bool {
		i := slices.IndexFunc(b.Sink.health, func(err error) bool { return up == (err == nil) })
		if i >= 0 {
			report, b.Sink.health = fmt.Sprint(b.Sink.health[i]), b.Sink.health[i+1:]
		}
		return i >= 0
	}))
	return report
}

// Say has Ana say something, mentioning the bot if the chat is not her private one.
func (b *Bot) Say(chat channels.Address, text string) fakechat.Said {
	return b.Fake.Say(fakechat.Post{Chat: chat, From: b.Ana, Text: text, Mention: chat.Chat != b.Fake.Direct(b.Ana).Chat})
}

// Next returns the next message that the sink has stored.
func (b *Bot) Next() (in channels.Inbound) {
	b.Helper()
	b.Must(b.Sink.Until(b.Ctx, func() bool {
		if len(b.Sink.messages) > b.taken {
			in = b.Sink.messages[b.taken]
		}
		return in.ID != ""
	}))
	b.taken++
	return in
}

// Expect checks the texts of the next messages.
func (b *Bot) Expect(texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.Equal(b.Next().Text, text)
	}
}

// Post sends a message, and returns its parts as a reader sees them.
func (b *Bot) Post(to channels.Address, m channels.Message) []fakechat.Message {
	b.Helper()
	before := len(b.Fake.Messages(to))
	for _, part := range b.Channel.Render(m) {
		_, err := b.Send(to, part)
		b.Must(err)
	}
	return b.Fake.Messages(to)[before:]
}

// Send sends a part under a new nonce.
func (b *Bot) Send(to channels.Address, part channels.Part) (string, error) {
	b.nonces++
	return b.Channel.Send(b.Ctx, to, part, fmt.Sprint("a nonce that is longer than any platform takes/", b.nonces))
}

// Part renders a message that fits in one.
func (b *Bot) Part(text string, buttons ...channels.Button) channels.Part {
	return b.Channel.Render(channels.Message{Text: text, Buttons: buttons})[0]
}

// Fixes runs Check, and joins what it says is wrong.
func (b *Bot) Fixes(chats ...channels.Address) (fixes string) {
	for _, f := range b.Channel.Check(b.Ctx, chats) {
		if f.Fix != "" {
			fixes += f.What + ". " + f.Fix + "\n"
		}
	}
	return fixes
}

// Hold keeps the sink from storing a text. It returns a signal that the text has
// come, and a function that lets it through.
func (b *Bot) Hold(text string) (arrived <-chan struct{}, release func()) {
	came, gate := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(came) })
	b.Sink.before = func(in channels.Inbound) {
		if in.Text == text {
			announce()
			<-gate
		}
	}
	return came, func() { close(gate) }
}

// Sink records what an adapter hears. Like the real one, it drops repeats.
type Sink struct {
	fakechat.Monitor
	// Failures is how many of the next messages and presses to refuse.
	Failures atomic.Int32

	before   func(channels.Inbound)
	Presses  []channels.Press
	Moves    [][2]channels.Address
	messages []channels.Inbound
	health   []error
	memory   map[string]string
}

func (s *Sink) fault() error {
	if s.Failures.Load() > 0 {
		s.Failures.Add(-1)
		return errors.New("the store is busy")
	}
	return nil
}

// Receive stores a message.
func (s *Sink) Receive(_ context.Context, in channels.Inbound) error {
	if s.before != nil {
		s.before(in)
	}
	if err := s.fault(); err != nil {
		return err
	}
	s.Change(func() {
		if !slices.ContainsFunc(s.messages, func(old channels.Inbound) bool { return old.ID == in.ID }) {
			s.messages = append(s.messages, in)
		}
	})
	return nil
}

// Press stores a press, and answers with a notice that looks like markup.
func (s *Sink) Press(_ context.Context, p channels.Press) (string, error) {
	if err := s.fault(); err != nil {
		return "", err
	}
	s.Change(func() { s.Presses = append(s.Presses, p) })
	return "<!here> *pressed* " + p.Data, nil
}

// Moved stores a move.
func (s *Sink) Moved(_ context.Context, from, to channels.Address) error {
	s.Change(func() { s.Moves = append(s.Moves, [2]channels.Address{from, to}) })
	return nil
}

// Health stores a report.
func (s *Sink) Health(err error) { s.Change(func() { s.health = append(s.health, err) }) }

// Remember stores a value.
func (s *Sink) Remember(_ context.Context, key, value string) error {
	s.Change(func() {
		if s.memory == nil {
			s.memory = map[string]string{}
		}
		s.memory[key] = value
	})
	return nil
}

// Recall returns a value.
func (s *Sink) Recall(_ context.Context, key string) (string, error) {
	s.Lock()
	defer s.Unlock()
	return s.memory[key], nil
}
