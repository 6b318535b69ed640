package run

import (
	"time"

	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/team/plan"
)

// Type names an event. The values are part of the stored format.
type Type string

// Events of the whole run, with the fields that each one sets.
const (
	Accepted   Type = "accepted"   // Request
	Attached   Type = "attached"   // Request: more of an album
	Gathered   Type = "gathered"   // Request: its files and thread, fetched
	Began      Type = "began"      // History
	Planned    Type = "planned"    // Plan and Vars, or a direct reply in Result; Text says why it fell back
	Cancelling Type = "cancelling" // Text
	Obsoleted  Type = "obsoleted"  // Text: why nobody need be asked or waited for any more
	Reported   Type = "reported"   // a trigger's run has told its conversation what it has so far
	Warned     Type = "warned"     // Text, about a budget
	Allowed    Type = "allowed"    // USD: the run's own cap, raised
	Finished   Type = "finished"   // Result
)

// Events of the node at Path.
const (
	Started  Type = "started"  // Step
	Halted   Type = "halted"   // Result: the plan or for_each here starts no more steps
	Ended    Type = "ended"    // Result
	Reused   Type = "reused"   // Step and Result, from the parent run
	Replied  Type = "replied"  // the step's output was sent early
	Turned   Type = "turned"   // Turn
	Proposed Type = "proposed" // Call
	Voided   Type = "voided"   // Text: why the call must be proposed anew
	Launched Type = "launched" // Launch
	Spawned  Type = "spawned"  // Launch, with its PID
	Returned Type = "returned" // Result and Files
	Asked    Type = "asked"    // Wait
	Answered Type = "answered" // Answer
	Nudged   Type = "nudged"   // Text: Reminder or Escalation; Wait: the Chats and People of the new cards
	Decided  Type = "decided"  // Decision
	Blocked  Type = "blocked"  // Text: what it waits for, other than an answer
	Freed    Type = "freed"    // it no longer waits for that
	Queued   Type = "queued"   // Text: the lock
	Locked   Type = "locked"   // Text: the lock
	Unlocked Type = "unlocked" // Text: the lock
)

// Event is one entry in a journal. Any event may carry Spent.
type Event struct {
	Type Type      `json:"type"`
	At   time.Time `json:"at"`
	// Path names a node, such as fix#2/turn3/call1. The run itself is "".
	Path string `json:"path,omitempty"`

	Text     string         `json:"text,omitempty"`
	Request  *Request       `json:"request,omitempty"`
	History  *History       `json:"history,omitempty"`
	Plan     *plan.Plan     `json:"plan,omitempty"`
	Vars     map[string]any `json:"vars,omitempty"`
	Step     *Step          `json:"step,omitempty"`
	Turn     *Turn          `json:"turn,omitempty"`
	Call     *Call          `json:"call,omitempty"`
	Launch   *Launch        `json:"launch,omitempty"`
	Wait     *Wait          `json:"wait,omitempty"`
	Answer   *Answer        `json:"answer,omitempty"`
	Decision *Decision      `json:"decision,omitempty"`
	Result   *Result        `json:"result,omitempty"`
	Files    []File         `json:"files,omitempty"`
	USD      float64        `json:"usd,omitempty"`

	// Spent is what Spender, an agent or the classifier, used.
	Spent   []model.Usage `json:"spent,omitempty"`
	Spender string        `json:"spender,omitempty"`
}

// History pins the part of the conversation that a run sees, by record key.
type History struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Notes are what people had asked to have remembered.
	Notes []string `json:"notes,omitempty"`
}

// Kind is the sort of work that a step does.
type Kind string

// A KindCall is a tool call that an agent made. A KindGroup holds other steps:
// the items of a for_each, the attempts of a retry or the agents of a router.
const (
	KindAgent    Kind = "agent"
	KindTool     Kind = "tool"
	KindCall     Kind = "call"
	KindApproval Kind = "approval"
	KindQuestion Kind = "question"
	KindPipeline Kind = "pipeline"
	KindGroup    Kind = "group"
)

// Step describes a node as it starts.
type Step struct {
	Kind Kind `json:"kind"`
	// Name is the agent, tool or pipeline.
	Name   string `json:"name,omitempty"`
	Prompt string `json:"prompt,omitempty"`
}

// Turn is one answer from a model, or the failure to get one.
type Turn struct {
	Message model.Message `json:"message,omitzero"`
	Stop    model.Stop    `json:"stop,omitempty"`
	Error   string        `json:"error,omitempty"`
	Took    time.Duration `json:"took"`
	// Brief is set on a first turn that calls tools. Later turns reuse it, since
	// providers bind signed reasoning to an unchanged prefix.
	Brief *Brief `json:"brief,omitempty"`
	// Recap, if set, stood in for the history and all earlier turns.
	Recap string `json:"recap,omitempty"`
}

// Brief is the fixed start of an agent's prompt.
type Brief struct {
	System string       `json:"system"`
	Tools  []model.Tool `json:"tools,omitempty"`
}

// Status is how far a run or a step has come.
type Status string

// The first three are not ends. Only steps are Skipped, and only calls Unknown.
const (
	Pending   Status = "queued"
	Running   Status = "running"
	Waiting   Status = "waiting"
	Completed Status = "completed"
	Partial   Status = "partial"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
	Skipped   Status = "skipped"
	Unknown   Status = "unknown"
)

// Result is how a run, a step or a call ended.
type Result struct {
	Status Status `json:"status"`
	Output string `json:"output,omitempty"`
	// Error says what went wrong, and Note what else the person should know.
	Error string `json:"error,omitempty"`
	Note  string `json:"note,omitempty"`
	// Refused marks a no, spoken or silent, which triggers neither retry nor clean-up.
	Refused bool `json:"refused,omitempty"`
	// HandOver is the number, from 1, of the router's rule that the agent chose.
	HandOver int `json:"hand_over,omitempty"`
}

// OK reports whether there is an output to carry on with.
func (r *Result) OK() bool { return r.Status == Completed || r.Status == Partial }
