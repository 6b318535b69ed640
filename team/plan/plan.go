// Package plan is the one graph of steps that the four strategies, named
// pipelines, routers and loop modes all compile to. Struct tags other than json
// say how package team reads a field from a file.
package plan

import "slices"

// Strategy says how a plan's steps relate.
type Strategy string

// The strategies. A named pipeline has the strategy Pipeline, and a Name.
const (
	Single     Strategy = "single"
	Parallel   Strategy = "parallel"
	Sequential Strategy = "sequential"
	Pipeline   Strategy = "pipeline"
)

// Plan is a compiled graph: every step has an ID, DependsOn is explicit, steps
// come after those they depend on, and child pipelines are inlined. Runs store
// it as JSON, so it stands alone.
type Plan struct {
	Strategy Strategy `json:"strategy"`
	Name     string   `json:"name,omitempty"`
	Reason   string   `json:"reason,omitempty"`
	Steps    []Step   `json:"steps"`
	Inputs   Params   `json:"inputs,omitempty"`
	// Output is a template for the result. Without one, the result is the output
	// of the last step that completed.
	Output string `json:"output,omitempty"`
	// Result is a JSON Schema that the result must fit.
	Result  Schema  `json:"result,omitempty"`
	MaxCost float64 `json:"max_cost,omitempty"`
	// Lock is a template for the name of a lock that is held throughout. With
	// Supersede, a newer run takes the place of one that still waits.
	Lock      string `json:"lock,omitempty"`
	Supersede bool   `json:"supersede,omitempty"`
}

// Step is one node. Exactly one of Agent, Tool, Approval, Question, Pipeline
// and Router is set. Task, Args, Vars and the texts of approvals and questions
// are templates, unless Literal is set.
type Step struct {
	ID string `json:"id"`

	Agent string `json:"agent,omitempty" key:"name"`
	Task  string `json:"task,omitempty"`

	Tool string         `json:"tool,omitempty" key:"name"`
	Args map[string]any `json:"args,omitempty"`

	Approval *Approval `json:"approval,omitempty"`
	Question *Question `json:"question,omitempty"`

	Pipeline string         `json:"pipeline,omitempty" key:"name"`
	Vars     map[string]any `json:"vars,omitempty"`
	Plan     *Plan          `json:"plan,omitempty" key:"-"` // Pipeline, inlined

	// Router answers Task.
	Router *Router `json:"router,omitempty"`

	// DependsOn, in a pipeline that is not yet compiled, is the step before if it is nil.
	DependsOn []string `json:"depends_on,omitzero"`
	// When is an expression; the step is skipped if it is false.
	When string `json:"when,omitempty"`
	// ForEach is an expression for a list. The step runs for each {item}, side by
	// side, and fails if there are more than MaxItems. Its output is a JSON list.
	ForEach  string   `json:"for_each,omitempty"`
	MaxItems int      `json:"max_items,omitempty" min:"1" max:"10000"`
	Timeout  Duration `json:"timeout,omitzero"`
	Retry    Retry    `json:"retry,omitzero"`
	OnError  OnError  `json:"on_error,omitzero"`
	OnFail   *Loop    `json:"on_fail,omitempty"`
	// Schema is a JSON Schema that the output must fit.
	Schema Schema `json:"schema,omitempty"`
	// Reply sends the output to the person at once, while the rest carries on.
	Reply bool `json:"reply,omitempty"`

	// The compiler sets the rest.

	// Prev is the step that {prev.output} means.
	Prev string `json:"prev,omitempty" key:"-"`
	// Sees lists the steps whose outputs the agent is shown beside its task.
	Sees []string `json:"sees,omitempty" key:"-"`
	// History shows the agent the conversation.
	History bool `json:"history,omitempty" key:"-"`
	// Literal marks a task that a model or person wrote: braces in it are text.
	Literal bool `json:"literal,omitempty" key:"-"`
	// Standby marks a clean-up step, which runs only through an OnError.Run.
	Standby bool `json:"standby,omitempty" key:"-"`
	// Synthesis marks the step that merges parallel results. It runs even when
	// some of them failed.
	Synthesis bool `json:"synthesis,omitempty" key:"-"`
}

// Retry runs a failed step again. The pause starts at Backoff and doubles.
type Retry struct {
	Attempts int      `json:"attempts" key:"required,short" min:"1" max:"100"` // in all, the first included
	Backoff  Duration `json:"backoff,omitzero" default:"1s"`
}

// OnError says what follows a step's failure. At most one field is set; with
// none, the plan aborts. Users write abort, skip, {agent: ID} or {run: STEP}.
type OnError struct {
	Skip  bool   `json:"skip,omitempty"`             // carry on without it
	Agent string `json:"agent,omitempty" key:"name"` // give the task to this agent
	Run   string `json:"run,omitempty"`              // run this clean-up step, then abort
}

// Loop makes a step a validator: its output is a Verdict, and a failed one goes
// back to the step Goto.
type Loop struct {
	Goto string `json:"goto" key:"required,short"`
	// MaxIterations bounds the jumps back, so the work runs once more than this.
	MaxIterations int `json:"max_iterations" default:"3" min:"1" max:"100"`
	// NoProgress stops when the same checks have failed more often than this.
	NoProgress int `json:"no_progress_ceiling,omitempty"`
	// RepeatedCritical stops when one critical check has failed more often than this.
	RepeatedCritical int `json:"repeated_critical_issue_ceiling,omitempty"`
}

// Policy says whose yes an action needs.
type Policy struct {
	// From lists people and roles.
	From    []string `json:"from,omitzero" key:"name"`
	Quorum  int      `json:"quorum,omitempty" min:"1"`
	Timeout Duration `json:"timeout,omitzero"`
	// To lists further chats for the card. The word approvers sends it to each of them.
	To []string `json:"to,omitempty"`
	// FourEyes bars the requester. One who is not known must be outnumbered, by two yeses.
	FourEyes bool `json:"four_eyes,omitempty"`
	// Remind is the time between reminders.
	Remind   Duration    `json:"remind,omitzero"`
	Escalate *Escalation `json:"escalate,omitempty"`
}

// Escalated is the policy once its escalation has happened.
func (p Policy) Escalated() Policy {
	if p.Escalate != nil {
		p.From = slices.Concat(p.From, p.Escalate.To)
	}
	return p
}

// ToApprovers, in a policy's To, sends the card to each approver.
const ToApprovers = "approvers"

// Escalation happens After a wait has gone unanswered for that long.
type Escalation struct {
	After Duration `json:"after" key:"required"`
	// To lists further people and roles who are asked, and may answer from then on.
	To []string `json:"to,omitempty" key:"name"`
	// Notify is a further chat for the card.
	Notify string `json:"notify,omitempty"`
	// Tool pages someone. Its Args can read {title}, {id}, {run} and {requester}.
	Tool string         `json:"tool,omitempty" key:"name"`
	Args map[string]any `json:"args,omitempty"`
}

// Approval is a step that waits for a yes.
type Approval struct {
	Text string `json:"text" key:"required,short"`
	Policy
	// Covers names later tool steps that this one card also approves, with the
	// arguments that they have when it is shown.
	Covers []string `json:"covers,omitempty"`
}

// Question is a step that asks a person for text, one choice or several.
type Question struct {
	Text     string   `json:"text" key:"required,short"`
	Choices  []string `json:"choices,omitempty"`
	Multiple bool     `json:"multiple,omitempty"`
	// From lists who may answer; empty means whoever started the run.
	From    []string `json:"from,omitempty" key:"name"`
	Timeout Duration `json:"timeout,omitzero" default:"24h"`
}

// Router starts with one agent, which may hand the request on by the rules.
type Router struct {
	Entry           string `json:"entry" key:"required,name"`
	Rules           []Rule `json:"rules" key:"required"`
	PreserveContext bool   `json:"preserve_context" default:"true"`
	MaxEscalations  int    `json:"max_escalations" default:"3" min:"1" max:"100"`
}

// Rule hands over to the agent To, or to the people and roles in Person.
type Rule struct {
	When   string   `json:"when" key:"required"` // in plain words
	To     string   `json:"to,omitempty" key:"name"`
	Person []string `json:"person,omitempty" key:"name"`
	// Notify is a chat in which to ask the person, instead of the run's own.
	Notify string `json:"notify,omitempty"`
}
