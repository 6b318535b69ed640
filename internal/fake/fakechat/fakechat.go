// Package fakechat is what the fake Telegram, Slack and Discord have in common,
// so that one test can play the people on any of them.
package fakechat

import (
	"context"
	"encoding/json"
	"mime"
	"path"
	"strings"
	"unicode/utf16"

	"github.com/tutti/tutti/channels"
)

// Platform is a running fake with one bot. Users are given by id.
type Platform interface {
	// Name is the channel's name, such as "telegram".
	Name() string
	// YAML is the channel's entry under "channels:" in tutti.yaml, on one line.
	YAML(allow ...string) string
	// WaitListening returns once the bot is connected.
	WaitListening(ctx context.Context) error
	Close()

	// User returns the id of the person with a name, who starts as a full member.
	User(name string) string
	SetStanding(user string, standing Standing)
	// SetGroups sets a user's Slack user groups or Discord roles. Telegram has neither.
	SetGroups(user string, groups ...string)

	// Direct is the private chat between a user and the bot.
	Direct(user string) channels.Address
	// Group is the group chat with a name, which the bot has joined.
	Group(name string) channels.Address
	// Thread opens a new thread or topic in a group, with a first message by the user.
	Thread(group channels.Address, user, text string) channels.Address

	// Say posts a person's message.
	Say(p Post) Said
	// Revise edits a person's message.
	Revise(said Said, text string)
	// Command gives a command such as "/run release v=1" the platform's own way,
	// and returns where the answer belongs.
	Command(chat channels.Address, user, text string) channels.Address
	// Press presses a button of a message as it was seen, even if it has changed since.
	Press(user string, m Message, label string) error

	// These are a Transcript's.
	Messages(chat channels.Address) []Message
	Wait(ctx context.Context, chat channels.Address, match func(Message) bool) (Message, error)
	Notices(user string) []string
	WaitNotice(ctx context.Context, user, containing string) (string, error)

	// Inject makes some of the bot's next calls fail.
	Inject(f Fault)
}

// Standing is how a person belongs to the workspace, server or home group.
type Standing int

// A Guest is restricted or has not been let in fully. An Outsider is not there at all.
const (
	Member Standing = iota
	Guest
	Outsider
)

// Post is something that a person says.
type Post struct {
	Chat    channels.Address
	From    string
	Text    string
	Mention bool   // it opens with a mention of the bot
	ReplyTo string // a message's id; on Slack, the reply goes in its thread
	Files   []channels.File
	Bot     bool // the sender is another bot
}

// Said is a Post that was made.
type Said struct {
	ID string
	// Chat is where the answer belongs: on Slack, a new thread for a post in a channel.
	Chat channels.Address
}

// Message is one of the bot's messages as a reader sees it.
type Message struct {
	ID      string
	Chat    channels.Address
	Text    string   // without markup
	Markup  string   // as sent
	Code    []string // the contents of its code spans and blocks
	Links   []string
	Buttons []channels.Button
	Files   []channels.File
	Pinged  []string // users' ids, or names such as "@everyone"
	ReplyTo string
	Quiet   bool
	Preview bool // links would be unfurled
	Edits   int
}

// Button finds a button by its label.
func (m Message) Button(label string) (channels.Button, bool) {
	for _, b := range m.Buttons {
		if b.Label == label {
			return b, true
		}
	}
	return channels.Button{}, false
}

// Containing matches a message that holds the text.
func Containing(text string) func(Message) bool {
	return func(m Message) bool { return strings.Contains(m.Text, text) }
}

// WithButton matches a message that has the button.
func WithButton(label string) func(Message) bool {
	return func(m Message) bool {
		_, ok := m.Button(label)
		return ok
	}
}

// Object is a JSON object.
type Object = map[string]any

// JSON encodes one of the fakes' own values, which cannot fail.
func JSON(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// YAML writes a channel's settings and allow list as one line.
func YAML(channel string, settings Object, allow []string) string {
	settings["allow"] = append([]string{}, allow...)
	return channel + ": " + string(JSON(settings))
}

// Length counts UTF-16 units.
func Length(s string) int { return len(utf16.Encode([]rune(s))) }

// MIME guesses a file's type from its name, as the platforms do.
func MIME(name string) string {
	if ext := path.Ext(name); ext == ".txt" || ext == ".log" {
		return "text/plain" // not in Go's own table on every system
	}
	kind, _, _ := strings.Cut(mime.TypeByExtension(path.Ext(name)), ";")
	return kind
}
