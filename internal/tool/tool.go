// Package tool defines what a tool is. It decides nothing about who may use
// one: every call has passed the gate before it gets here.
package tool

import (
	"context"
	"encoding/json"
	"errors"
)

// ErrUnknownOutcome is wrapped by the error of a call that began and whose end
// was not seen, such as a timeout or a lost response.
var ErrUnknownOutcome = errors.New("its outcome is unknown")

// Tool is safe for concurrent use.
type Tool interface {
	Spec() Spec
	// Prepare checks arguments and returns them as they would run, with defaults
	// filled in. Its error is written for the model or person who chose them.
	Prepare(args map[string]any) (map[string]any, error)
	// Run makes the call and stops it when ctx ends. A tool that ran and failed
	// returns a Result with Failed set. An error means that nothing was done,
	// unless it wraps ErrUnknownOutcome.
	Run(ctx context.Context, call Call) (Result, error)
}

// Spec is a tool as a model sees it.
type Spec struct {
	Name        string
	Description string
	Schema      json.RawMessage
}

// Call is one start of a tool, with prepared arguments. Numbers in Args are
// json.Number, so that none loses a digit on its way.
type Call struct {
	// Key is the call's idempotency key. It is the same when a call whose outcome
	// was unknown is run again, and is safe as a file name.
	Key  string
	Args map[string]any
	// Run is the id of the run that makes the call.
	Run string
	// Workspace is the conversation's own folder. It may not exist yet.
	Workspace string
	// Spawned, if not nil, is told of a process that the tool has started.
	Spawned func(pid int)
}

// Result is what a tool gave back. Secrets in it are masked by the caller.
type Result struct {
	Output string
	Failed bool
	Files  []File // to attach to the reply
}

// File is a file that a tool hands to the person.
type File struct {
	Name string
	Data []byte
}
