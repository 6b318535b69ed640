package rig

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/fake/fakechat"
	"github.com/tutti/tutti/internal/fake/fakediscord"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/fake/fakeslack"
	"github.com/tutti/tutti/internal/fake/faketelegram"
	"github.com/tutti/tutti/internal/store/redis/redistest"
)

// Patience is how long a test may wait for things in all, before it fails.
const Patience = 90 * time.Second

// Rig is a folder with a team, and the fakes around it.
type Rig struct {
	T   testing.TB
	Ctx context.Context
	Dir string
	// Env is the environment of its commands, besides PATH and HOME.
	Env []string
	// Store is a folder, or with TUTTI_TEST_STORE=redis a server of its own.
	Store string
	// Context is the model's size in tokens, if it is to be stated.
	Context int
	Model   *fakemodel.Server
	Chats   []fakechat.Platform
}

// New starts the named platforms, and a model that answers by handler.
func New(t testing.TB, handler fakemodel.Handler, platforms ...string) *Rig {
	return NewPatient(t, Patience, handler, platforms...)
}

// NewPatient is New for work that takes longer than Patience.
func NewPatient(t testing.TB, patience time.Duration, handler fakemodel.Handler, platforms ...string) *Rig {
	Binary(t)
	_, measured := t.(*testing.B)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	r := &Rig{T: t, Ctx: ctx, Dir: t.TempDir(), Store: ".tutti"}
	if os.Getenv("TUTTI_TEST_STORE") == "redis" {
		r.Store = redistest.Start(t).URL
	}
	var err error
	r.Model, err = fakemodel.Start(fakemodel.Options{CountOnly: measured}, handler)
	r.Must(err)
	for _, name := range platforms {
		r.Chats = append(r.Chats, start(name))
	}
	t.Cleanup(func() {
		cancel()
		r.Model.Close()
		for _, p := range r.Chats {
			p.Close()
		}
		if rejected := r.Model.Rejected(); len(rejected) > 0 {
			t.Errorf("the model refused: %q", rejected)
		}
	})
	return r
}

// Platforms names the chat platforms.
var Platforms = []string{"telegram", "slack", "discord"}

func start(name string) fakechat.Platform {
	switch name {
	case "slack":
		return fakeslack.Start(fakeslack.Options{})
	case "discord":
		return fakediscord.Start(fakediscord.Options{})
	}
	return faketelegram.Start(faketelegram.Options{})
}

// Must fails the test on an error.
func (r *Rig) Must(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}

// The people of every team. Cat may approve but not ask, and nobody else is known.
var people = map[string]string{"ana": "member, oncall, admin", "ben": "member", "cat": "oncall"}

// Configure writes tutti.yaml. The sections that text lacks are added: the store,
// the model, the people, the channels, and the agents lead, ops and writer.
func (r *Rig) Configure(text string) {
	r.T.Helper()
	var persons, chats []string
	for name, roles := range people {
		persons = append(persons, r.Person(name, roles))
	}
	for _, p := range r.Chats {
		chats = append(chats, p.YAML("member"))
	}
	for key, value := range map[string]string{
		"listen": "127.0.0.1:0", "store": r.Store, "people": "\n  " + strings.Join(persons, "\n  "),
		"channels":    "\n  " + strings.Join(chats, "\n  "),
		"models":      fmt.Sprintf("{default: {provider: openai-compatible, model: m, base_url: %q, context: %d, price: {input: 1, output: 2}}}", r.Model.URL, r.Context),
		"principal":   "{id: lead, soul: You lead.}",
		"specialists": `[{id: ops, soul: You operate., tools: {allow: ["*"], deny: [ask, "group:fs", shell]}}, {id: writer, soul: You write.}]`,
	} {
		if !regexp.MustCompile(`(?m)^` + key + `:`).MatchString(text) {
			text += "\n" + key + ": " + value
		}
	}
	r.Write("tutti.yaml", text+"\n")
}

// Person is an entry under people, with an id on every platform and a token.
func (r *Rig) Person(name, roles string) string {
	entry := fmt.Sprintf("%s: {roles: [%s], token: token-of-%[1]s, github: %[1]s-gh", name, roles)
	for _, p := range r.Chats {
		entry += fmt.Sprintf(", %s: %q", p.Name(), p.User(name))
	}
	return entry + "}"
}

// Write writes a file in the team's folder, which can be run.
func (r *Rig) Write(name, text string) {
	r.T.Helper()
	path := filepath.Join(r.Dir, name)
	r.Must(os.MkdirAll(filepath.Dir(path), 0o755))
	r.Must(os.WriteFile(path, []byte(text), 0o755))
}

// Read returns a file in the team's folder, or nothing if there is none.
func (r *Rig) Read(name string) string {
	data, _ := os.ReadFile(filepath.Join(r.Dir, name))
	return string(data)
}

// Until polls for what gives no signal, such as a file that a tool writes.
func (r *Rig) Until(what string, holds func() bool) {
	r.T.Helper()
	for tick := time.Tick(5 * time.Millisecond); !holds(); {
		select {
		case <-tick:
		case <-r.Ctx.Done():
			r.T.Fatalf("still waiting for %s", what)
		}
	}
}

// Start writes the configuration, serves it, and waits for its channels.
func (r *Rig) Start(config string) *Server {
	r.T.Helper()
	r.Configure(config)
	return r.Restart()
}

// Restart serves the configuration as it is, and waits for its channels.
func (r *Rig) Restart() *Server {
	r.T.Helper()
	s := r.Serve()
	s.WaitLog("channel is up", len(r.Chats))
	return s
}

// Room is one chat, in which people are known by name.
type Room struct {
	rig      *Rig
	Platform fakechat.Platform
	Address  channels.Address
	direct   bool
}

// Direct is a person's private chat on the platform with that index.
func (r *Rig) Direct(platform int, name string) Room {
	p := r.Chats[platform]
	return Room{r, p, p.Direct(p.User(name)), true}
}

// Group is a group chat on the platform with that index.
func (r *Rig) Group(platform int, name string) Room {
	p := r.Chats[platform]
	return Room{r, p, p.Group(name), false}
}

// At is another place on the same platform.
func (c Room) At(a channels.Address) Room {
	c.Address = a
	return c
}

// Say addresses the bot, and returns where its answer belongs.
func (c Room) Say(name, text string) Room {
	if strings.HasPrefix(text, "/") {
		return c.At(c.Platform.Command(c.Address, c.Platform.User(name), text))
	}
	return c.At(c.Platform.Say(fakechat.Post{Chat: c.Address, From: c.Platform.User(name), Text: text, Mention: !c.direct}).Chat)
}

// Wait returns the oldest of the bot's messages that matches.
func (c Room) Wait(match func(fakechat.Message) bool) fakechat.Message {
	c.rig.T.Helper()
	m, err := c.Platform.Wait(c.rig.Ctx, c.Address, match)
	c.rig.Must(err)
	return m
}

// Sees waits for a message that holds all the texts.
func (c Room) Sees(texts ...string) fakechat.Message {
	c.rig.T.Helper()
	return c.Wait(holding(texts))
}

// Card waits for a message that holds the texts and can be approved.
func (c Room) Card(texts ...string) fakechat.Message {
	c.rig.T.Helper()
	return c.Wait(func(m fakechat.Message) bool { return fakechat.WithButton("Approve")(m) && holding(texts)(m) })
}

func holding(texts []string) func(fakechat.Message) bool {
	return func(m fakechat.Message) bool {
		for _, text := range texts {
			if !strings.Contains(m.Text, text) {
				return false
			}
		}
		return true
	}
}

// Count is how many of the bot's messages hold a text.
func (c Room) Count(text string) (n int) {
	for _, m := range c.Platform.Messages(c.Address) {
		if strings.Contains(m.Text, text) {
			n++
		}
	}
	return n
}

// Press presses a button as a person.
func (c Room) Press(name string, m fakechat.Message, label string) {
	c.rig.T.Helper()
	c.rig.Must(c.Platform.Press(c.Platform.User(name), m, label))
}

// Told waits for a notice that only that person sees.
func (c Room) Told(name, text string) {
	c.rig.T.Helper()
	_, err := c.Platform.WaitNotice(c.rig.Ctx, c.Platform.User(name), text)
	c.rig.Must(err)
}

// FreeAddress returns an address on loopback that nothing listens on.
func (r *Rig) FreeAddress() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	r.Must(err)
	defer l.Close()
	return l.Addr().String()
}
