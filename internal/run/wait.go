package run

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/team/plan"
)

// Call is a tool call that has passed the gate's checks, exactly as it would run.
type Call struct {
	Tool string         `json:"tool"`
	Args map[string]any `json:"args,omitempty"`
	// Definition is a hash of the tool's definition, and Recheck of all that its
	// preview and recheck commands said.
	Definition string `json:"definition,omitempty"`
	Recheck    string `json:"recheck,omitempty"`
	Preview    string `json:"preview,omitempty"`
	// Policy is nil if the call needs no approval.
	Policy *plan.Policy `json:"policy,omitempty"`
	// Harmless marks a call that changes nothing outside its workspace.
	Harmless   bool   `json:"harmless,omitempty"`
	Idempotent bool   `json:"idempotent,omitempty"`
	Lock       string `json:"lock,omitempty"`
	// Step is the step that an approval's covers name.
	Step string `json:"step,omitempty"`
}

// Intent is the same for two calls of one tool with the same arguments.
func (c *Call) Intent() string { return Hash(c.String()) }

// String is the tool's name, and its arguments if it has any.
func (c *Call) String() string {
	if len(c.Args) == 0 {
		return c.Tool
	}
	return c.Tool + " " + JSON(c.Args)
}

// Differs says what has changed between an approved call and the one that would
// run now, or "" if the approval still holds.
func (c *Call) Differs(now *Call) string {
	switch {
	case c.Definition != now.Definition:
		return "the tool's definition changed"
	case c.Intent() != now.Intent():
		return "its arguments changed"
	case c.Preview != now.Preview:
		return "its preview changed"
	case c.Recheck != now.Recheck:
		return "what it would act on has changed"
	}
	return ""
}

// Hash returns a digest of v's JSON.
func Hash(v any) string {
	sum := sha256.Sum256([]byte(JSON(v)))
	return hex.EncodeToString(sum[:16])
}

// JSON writes a value that came from JSON or YAML, for people and models to read.
func JSON(v any) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v) // Such values always encode.
	return strings.TrimSuffix(b.String(), "\n")
}

// Launch is the start of a call. It is on disk before anything runs.
type Launch struct {
	Key  string `json:"key"`
	Host string `json:"host"`
	PID  int    `json:"pid,omitempty"`
	// Deadline is when the call times out.
	Deadline time.Time `json:"deadline"`
	// Grant is the path of the wait that approved it.
	Grant string `json:"grant,omitempty"`
}

// WaitKind is what a person is asked for.
type WaitKind string

// Every kind but Question takes a yes or a no.
const (
	Approval WaitKind = "approval"
	Question WaitKind = "question"
	Outcome  WaitKind = "outcome"  // of a call whose end was not seen
	Budget   WaitKind = "budget"   // for more money
	Override WaitKind = "override" // of a freeze
)

// Wait says who may answer what, and by when.
type Wait struct {
	ID   string   `json:"id"`
	Kind WaitKind `json:"kind"`
	Text string   `json:"text,omitempty"`
	// Reason is why Agent wants the call.
	Agent  string `json:"agent,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Detail is shown as a block, such as what a lost command printed.
	Detail string `json:"detail,omitempty"`
	Calls  []Call `json:"calls,omitempty"`

	// Raise is what a yes makes a budget's cap, in USD.
	Raise float64 `json:"raise,omitempty"`

	Choices  []string `json:"choices,omitempty"`
	Multiple bool     `json:"multiple,omitempty"`

	Policy plan.Policy `json:"policy"`
	// Chats are where its card is shown.
	Chats []string `json:"chats,omitempty"`
	// People are the approvers whom it mentions, as far as they could be looked up.
	People []string `json:"people,omitempty"`
	// Pipeline and Step name the approval step that Policy came from.
	Pipeline string    `json:"pipeline,omitempty"`
	Step     string    `json:"step,omitempty"`
	Expires  time.Time `json:"expires"`
}

// Title is the wait in one line of plain text.
func (w *Wait) Title() string {
	if len(w.Calls) == 0 || w.Step != "" {
		return clip.Line(w.Text, 100)
	}
	return clip.Line(w.Calls[0].String(), 100)
}

// Choice is what a person chose, or what became of a wait.
type Choice string

// People choose the first seven. Toggle changes one of several choices, and
// decides nothing.
const (
	Approve   Choice = "approve"
	Deny      Choice = "deny"
	Retry     Choice = "retry"
	MarkDone  Choice = "done"
	Abort     Choice = "abort"
	Reply     Choice = "reply"
	Toggle    Choice = "toggle"
	Expired   Choice = "expired"
	Withdrawn Choice = "withdrawn"
)

// Options are the choices that the wait takes.
func (w *Wait) Options() []Choice {
	switch {
	case w.Kind == Outcome:
		return []Choice{Retry, MarkDone, Abort}
	case w.Kind != Question:
		return []Choice{Approve, Deny}
	case w.Multiple:
		return []Choice{Reply, Toggle}
	}
	return []Choice{Reply}
}

// Answer is one person's say.
type Answer struct {
	By     Caller `json:"by"`
	Choice Choice `json:"choice"`
	// Text is a reply, the choice that was toggled, or a comment.
	Text string `json:"text,omitempty"`
	// Press identifies the button press, so that a second copy does nothing.
	Press string `json:"press,omitempty"`
}

// Decision closes a wait.
type Decision struct {
	Choice Choice   `json:"choice"`
	By     []Caller `json:"by,omitempty"`
	Text   string   `json:"text,omitempty"`
}

// Names lists who decided.
func (d *Decision) Names() string {
	names := make([]string, len(d.By))
	for i, c := range d.By {
		names[i] = c.String()
	}
	return strings.Join(names, " and ")
}

// The texts of a Nudged event.
const (
	Reminder   = "reminder"
	Escalation = "escalation"
)
