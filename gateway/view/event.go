package view

import (
	"strings"
	"time"
)

// Event is news of a run.
type Event struct {
	// Seq is the event's place in the run's journal, so it rises but skips numbers.
	// It is 0 for TextWritten and RunStalled, which are not stored.
	Seq int `json:"seq,omitempty"`
	// Type is one of the constants below.
	Type string    `json:"type"`
	At   time.Time `json:"at"`
	Path string    `json:"path,omitempty"`
	// Text is what an agent wrote, or what a run is blocked by.
	Text string `json:"text,omitempty"`
	// Reply marks text that is meant for the person.
	Reply bool `json:"reply,omitempty"`
	// Append marks text that carries on from the step's last. Only Deltas sets it.
	Append bool  `json:"append,omitempty"`
	Step   *Step `json:"step,omitempty"`
	Wait   *Wait `json:"wait,omitempty"`
	Run    *Run  `json:"run,omitempty"`
}

// The types of event, with the field that each one sets.
const (
	RunPlanned  = "planned"      // Run
	StepStarted = "step_started" // Step
	StepEnded   = "step_ended"   // Step
	TextWritten = "text"         // Text: an agent's turn so far
	TurnEnded   = "turn_ended"   // Text: the whole turn
	ToolCalled  = "tool_called"  // Step: its arguments have passed the gate's checks
	EarlyReply  = "early_reply"  // Text
	WaitOpened  = "wait_opened"  // Wait
	WaitClosed  = "wait_closed"  // Wait
	RunBlocked  = "blocked"      // Text
	RunStalled  = "stalled"      // Run: nothing more happens until a person answers
	RunFinished = "finished"     // Run
)

// Deltas remembers the text that each step has shown, so that none is sent twice.
type Deltas map[string]string

// Trim cuts a TextWritten event down to what is new in it.
func (d Deltas) Trim(e Event) Event {
	switch e.Type {
	case TextWritten:
		shown := d[e.Path]
		d[e.Path] = e.Text
		if shown != "" {
			e.Text, e.Append = strings.CutPrefix(e.Text, shown)
		}
	case TurnEnded, StepEnded:
		delete(d, e.Path)
	}
	return e
}
