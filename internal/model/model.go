// Package model talks to language models through one small interface.
package model

import (
	"context"
	"encoding/json"
)

// Client is safe for concurrent use.
type Client interface {
	// Generate returns one whole answer or an error; a stream that is cut off is
	// an error. If onText is not nil it gets the answer's text so far, each time
	// that grows; a retry starts it over. Response.Spent is set on errors too.
	Generate(ctx context.Context, req Request, onText func(soFar string)) (Response, error)
}

// Request is one call to a model.
type Request struct {
	// Caller is the agent's id, or a job such as "classifier". Only the script
	// provider reads it.
	Caller string
	// Conversation names the chat or run that the call belongs to, and Key is the
	// same when a crash makes the call again. Only providers that keep state read them.
	Conversation, Key string
	System            string
	Messages          []Message
	Tools             []Tool
	// Schema, if set, asks for the answer's text as JSON that fits it. Providers
	// enforce only part of JSON Schema, so the caller still validates.
	Schema json.RawMessage
}

// Role says whose turn a message is.
type Role string

// The two roles. Tool results travel in a user message.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// Message is one turn. Assistant messages are journalled as JSON.
type Message struct {
	Role    Role     `json:"role"`
	Text    string   `json:"text,omitempty"`
	Calls   []Call   `json:"calls,omitempty"`
	Files   []File   `json:"-"`
	Results []Result `json:"-"`
	// Native is what the provider needs back unchanged, such as signed
	// reasoning. It is nil when Text and Calls say everything.
	Native *Native `json:"native,omitempty"`
}

// Native is a provider's own form of a message. Other models ignore it.
type Native struct {
	Source string          `json:"source"`
	Data   json.RawMessage `json:"data"`
}

// File is an image or a PDF.
type File struct {
	Name, MIME string
	Data       []byte
}

// Tool describes something that the model may call.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// Call is the model's wish to use a tool. Args is what it wrote, which may not
// be valid JSON.
type Call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Args string `json:"args"`
}

// Result answers the Call with the same ID.
type Result struct {
	ID      string
	Text    string
	IsError bool
}

// Stop says why the model stopped writing.
type Stop string

// A message has Calls only when its Stop is StopCalls.
const (
	StopDone    Stop = "done"
	StopCalls   Stop = "calls"
	StopLength  Stop = "length"
	StopRefused Stop = "refused"
)

// Response is a whole answer.
type Response struct {
	Message Message
	Stop    Stop
	// Spent has an entry for each attempt that reported usage, and always one
	// for the attempt that answered.
	Spent []Usage
}

// Usage is what the provider counted for one attempt. Input includes the
// tokens read from and written to the cache.
type Usage struct {
	Model      string `json:"model"`
	Input      int    `json:"input"`
	Output     int    `json:"output"`
	CacheRead  int    `json:"cache_read,omitempty"`
	CacheWrite int    `json:"cache_write,omitempty"`
	// USD is nil when the price or the count is unknown.
	USD *float64 `json:"usd,omitempty"`
}
