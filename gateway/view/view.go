// Package view holds the types in which Tutti shows its work. The same ones serve
// the Go API, HTTP and --json.
package view

import (
	"time"

	"github.com/tutti/tutti/team/plan"
)

// Status is how far a run or a step has come.
type Status string

// The first three are not ends, and only steps are Skipped.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Waiting   Status = "waiting"
	Completed Status = "completed"
	Partial   Status = "partial"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
	Skipped   Status = "skipped"
)

// Over reports whether the status is an end.
func (s Status) Over() bool { return s != Queued && s != Running && s != Waiting }

// Summary is a run in a list.
type Summary struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	// Strategy is a plan's, "reply" for a direct reply, or empty before either.
	Strategy string `json:"strategy"`
	Pipeline string `json:"pipeline,omitempty"`
	// Title is the start of the request.
	Title string `json:"title"`
	// By is who asked, in words, and Identity the same for comparing.
	By       string    `json:"by"`
	Identity string    `json:"identity"`
	Via      string    `json:"via"`
	Chat     string    `json:"chat,omitempty"`
	Created  time.Time `json:"created"`
	Ended    time.Time `json:"ended,omitzero"`
	Cost
}

// Cost is what model calls used. USD is nil when a price is unknown.
type Cost struct {
	USD          *float64 `json:"cost_usd" jsonschema:"nullable"`
	InputTokens  int      `json:"input_tokens"`
	OutputTokens int      `json:"output_tokens"`
}

// Run is all that is known about a request.
type Run struct {
	Summary
	// Seq is the number of its latest event.
	Seq     int    `json:"seq"`
	Request string `json:"request"`
	Output  string `json:"output"`
	Error   string `json:"error,omitempty"`
	Note    string `json:"note,omitempty"`
	// Fallback says why the classifier's plan was not used.
	Fallback string         `json:"fallback,omitempty"`
	Parent   string         `json:"parent,omitempty"`
	Late     bool           `json:"late,omitempty"`
	Plan     *plan.Plan     `json:"plan,omitempty"`
	Vars     map[string]any `json:"vars,omitempty"`
	Steps    []Step         `json:"steps"`
	// Waits are the open ones, and Blocked what else it waits for.
	Waits       []Wait        `json:"waits,omitempty"`
	Blocked     []string      `json:"blocked,omitempty"`
	Files       []File        `json:"files,omitempty"`
	Undelivered []Undelivered `json:"undelivered,omitempty"`
}

// Step is a step, or a tool call that an agent made.
type Step struct {
	// Path is its place in the run, such as fix#2/turn3/call1.
	Path string `json:"path"`
	// Kind is agent, tool, call, approval, question, pipeline or group.
	Kind   string `json:"kind"`
	Name   string `json:"name,omitempty"`
	Status Status `json:"status"`
	// Prompt is what an agent was told, or a tool's arguments as JSON.
	Prompt  string    `json:"prompt,omitempty"`
	Output  string    `json:"output,omitempty"`
	Error   string    `json:"error,omitempty"`
	Reused  bool      `json:"reused,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// Decision is what people last said to the step itself, such as "Approved by ana".
	Decision string `json:"decision,omitempty"`
	// WaitedMS adds up the waits, for people and locks, that have ended within it.
	WaitedMS int64 `json:"waited_ms,omitempty"`
	Cost
}

// Wait is an approval or a question that is open, or has just been decided.
type Wait struct {
	ID  string `json:"id"`
	Run string `json:"run"`
	// Kind is approval, question, outcome, budget or override.
	Kind string `json:"kind"`
	By   string `json:"by"`
	// Title is one line, and Card the whole as Markdown.
	Title string `json:"title"`
	Card  string `json:"card"`
	Calls []Call `json:"calls,omitempty"`
	// Options are the choices that an answer can make.
	Options  []string  `json:"options"`
	Choices  []string  `json:"choices,omitempty"`
	Multiple bool      `json:"multiple,omitempty"`
	From     []string  `json:"from"`
	Quorum   int       `json:"quorum"`
	Opened   time.Time `json:"opened"`
	Expires  time.Time `json:"expires"`
	// Outcome is set once it is decided.
	Outcome string `json:"outcome,omitempty"`
}

// Call is a tool call that waits for a yes.
type Call struct {
	Tool    string         `json:"tool"`
	Args    map[string]any `json:"args" jsonschema:"nullable"`
	Preview string         `json:"preview,omitempty"`
}

// File is a file that a run made.
type File struct {
	Name string `json:"name"`
	Size int    `json:"size"`
}

// Undelivered is a message that a chat would not take.
type Undelivered struct {
	Run    string    `json:"run"`
	To     string    `json:"to"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
}

// Job is a scheduled job.
type Job struct {
	Name     string    `json:"name"`
	Schedule string    `json:"schedule"`
	Timezone string    `json:"timezone"`
	Next     time.Time `json:"next"`
	// Task and Owner are set for a job that was made in chat.
	Task    string    `json:"task,omitempty"`
	Owner   string    `json:"owner,omitempty"`
	Chat    string    `json:"chat,omitempty"`
	LastRun string    `json:"last_run,omitempty"`
	LastAt  time.Time `json:"last_at,omitzero"`
}

// Spend is what was spent over some days.
type Spend struct {
	Since      string  `json:"since"`
	Total      Share   `json:"total"`
	ByDay      []Share `json:"by_day"`
	ByAgent    []Share `json:"by_agent"`
	ByPerson   []Share `json:"by_person"`
	ByPipeline []Share `json:"by_pipeline"`
}

// Share is one line of a Spend. USD leaves out the tokens of unknown price.
type Share struct {
	Name           string  `json:"name,omitempty"`
	USD            float64 `json:"cost_usd"`
	UnpricedTokens int64   `json:"unpriced_tokens,omitempty"`
}

// Health is the state of one gateway process.
type Health struct {
	Ready bool `json:"ready"`
	// Problem says why no work is taken.
	Problem string `json:"problem,omitempty"`
	// Channels holds "up", "connecting", "standby", or why each is down.
	Channels    map[string]string `json:"channels,omitempty"`
	Working     int               `json:"working"`
	Backlog     int               `json:"backlog"`
	Retrying    map[string]string `json:"retrying,omitempty"`
	Undelivered []Undelivered     `json:"undelivered,omitempty"`
}

// Filter selects runs. Its zero value selects the newest 50.
type Filter struct {
	Status   Status
	Pipeline string
	// Search is looked for in the id, the title and who asked.
	Search string
	// Before is the id of the last run on the page before.
	Before string
	Limit  int
}

// Page is part of a list of runs. Next, if set, is the Before of the next page. A
// page on which few runs matched may be short or empty, and still have a Next.
type Page struct {
	Runs []Summary `json:"runs"`
	Next string    `json:"next,omitempty"`
}

// AuditPage is to the audit trail what a Page is to runs.
type AuditPage struct {
	Records []Record `json:"records"`
	Next    int      `json:"next,omitempty"`
}

// Finding is one thing that was tried. It went well if Fix is empty.
type Finding struct {
	Part string `json:"part"`
	What string `json:"what"`
	Fix  string `json:"fix,omitempty"`
}
