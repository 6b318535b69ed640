// Package fakemodel is a model server for tests and benchmarks. It speaks
// Anthropic Messages, OpenAI Responses and Chat Completions, refuses what the
// real services refuse, and leaves the answers to a [Handler].
package fakemodel

import (
	"context"
	"encoding/json"
	"net/http"
	"time"
)

// Format is a wire format, by the name of the provider that speaks it.
type Format string

// The three formats.
const (
	Anthropic Format = "anthropic"
	Responses Format = "openai"
	Chat      Format = "openai-compatible"
)

// Handler answers a valid request. Handlers run side by side and may block; ctx
// ends when the client leaves or the server closes.
type Handler func(ctx context.Context, req *Request) Reply

// Request is a call in any format.
type Request struct {
	Format   Format
	Model    string
	System   string
	Messages []Message
	Tools    []Tool
	Schema   json.RawMessage // of structured output
	Stream   bool
	Size     int // of Body
	Body     []byte
	Header   http.Header
}

// Message is one turn. Tool results are in a user message.
type Message struct {
	Role     string // user or assistant
	Text     string
	Thinking string // signed reasoning that came back
	Calls    []Call
	Results  []Result
	Files    []string // MIME types
}

// Tool is a tool on offer.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
}

// Call is a use of a tool. In a Reply, ID and Args may be left empty.
type Call struct{ ID, Name, Args string }

// Result answers a Call. Only Anthropic has an error flag; in the other formats
// IsError means that the text starts with "Error: ".
type Result struct {
	ID, Text string
	IsError  bool
}

// LastText returns the newest text from the user.
func (r *Request) LastText() (text string) {
	for _, m := range r.Messages {
		if m.Role == user && m.Text != "" {
			text = m.Text
		}
	}
	return text
}

// Results returns the tool results that have just come back.
func (r *Request) Results() []Result { return r.Messages[len(r.Messages)-1].Results }

// Reply is what the model does.
type Reply struct {
	Chunks []string
	Calls  []Call
	// Thinking is reasoning, which gets a signature that must come back unchanged.
	Thinking string
	// BeforeChunk, if set, runs before each chunk, once all before it has been
	// sent. It may block. Without it the answer goes out in as few writes as fit.
	BeforeChunk func(i int)
	// Truncated and Refused change the stop reason.
	Truncated, Refused bool
	// Usage defaults to a token for every four bytes.
	Usage *Usage

	// Status, if set, makes the reply an HTTP error with the message Error.
	Status     int
	RetryAfter time.Duration
	// Error without Status is an error event after the chunks.
	Error string
	// TooLong is the format's own refusal of a request that overflows the context.
	TooLong bool
	// Cut ends the stream after the chunks, as cleanly as a proxy would. Drop
	// breaks the connection there.
	Cut, Drop bool
}

// Usage counts tokens. Input includes CacheRead and CacheWrite.
type Usage struct{ Input, Output, CacheRead, CacheWrite int }

// Text is a reply of these chunks.
func Text(chunks ...string) Reply { return Reply{Chunks: chunks} }

// CallTool is a reply that calls one tool.
func CallTool(name, args string) Reply { return Reply{Calls: []Call{{Name: name, Args: args}}} }
