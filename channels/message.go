package channels

import (
	"fmt"
	"strings"
	"time"
)

// Address is a place to talk. Its text form is channel:chat or
// channel:chat/thread. A chat of "@" and a user's id is the private chat with them.
type Address struct {
	Channel string
	Chat    string
	Thread  string
}

// ParseAddress reads an address's text form.
func ParseAddress(s string) Address {
	channel, rest, _ := strings.Cut(s, ":")
	chat, thread, _ := strings.Cut(rest, "/")
	return Address{channel, chat, thread}
}

func (a Address) String() string {
	if a.Thread == "" {
		return a.Channel + ":" + a.Chat
	}
	return a.Channel + ":" + a.Chat + "/" + a.Thread
}

// Message is something to say, in no platform's form.
type Message struct {
	// Text is Markdown. Nothing in it can ping anyone.
	Text string `json:"text,omitempty"`
	// Mentions are the only people whom the message pings.
	Mentions []User   `json:"mentions,omitempty"`
	Buttons  []Button `json:"buttons,omitempty"`
	Files    []File   `json:"files,omitempty"`
	// ReplyTo is the id of a message to answer, if it still exists.
	ReplyTo string `json:"reply_to,omitempty"`
	// Quiet asks for no notification.
	Quiet bool `json:"quiet,omitempty"`
}

// Style hints at what a button does.
type Style string

// Buttons have no style unless one is set.
const (
	Primary Style = "primary"
	Danger  Style = "danger"
)

// Button sends its Data, at most 64 bytes, back in a Press. A message has at
// most 25 buttons.
type Button struct {
	Label string `json:"label"`
	Data  string `json:"data"`
	Style Style  `json:"style,omitempty"`
}

// File is a file to post.
type File struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// Part is one platform message: either Text, in the platform's markup, or a File.
type Part struct {
	Text     string
	Plain    string // Text without markup, for notifications and as a last resort
	Buttons  []Button
	Mentions []User
	File     *File
	ReplyTo  string
	Quiet    bool
}

// SendError is a platform's refusal to send, edit or delete. Any other error is
// taken to be passing, and is retried.
type SendError struct {
	Reason string
	// RetryAfter is set when the platform asks to slow down.
	RetryAfter time.Duration
	// MovedTo is set when the chat has a new id.
	MovedTo string
	// Gone means that the message to edit no longer exists or cannot be edited.
	Gone bool
}

// Permanent reports whether the same request can never succeed.
func (e *SendError) Permanent() bool { return e.RetryAfter == 0 && e.MovedTo == "" }

func (e *SendError) Error() string {
	if e.RetryAfter > 0 {
		return fmt.Sprintf("%s (retry after %s)", e.Reason, e.RetryAfter)
	}
	return e.Reason
}
