package view

import (
	"encoding/json"
	"strings"
	"time"
)

// Record is one entry of the audit trail.
type Record struct {
	// Seq counts from 1.
	Seq int       `json:"seq,omitempty"`
	At  time.Time `json:"at"`
	// Action is one of [AuditActions].
	Action string `json:"action"`
	// Actor is who did it, and Requester who asked for the run.
	Actor     string `json:"actor,omitempty"`
	Requester string `json:"requester,omitempty"`
	Run       string `json:"run,omitempty"`
	Wait      string `json:"wait,omitempty"`
	Calls     []Call `json:"calls,omitempty"`
	// Outcome is a choice or a status. Text is the card as shown, a comment or a reason.
	Outcome string `json:"outcome,omitempty"`
	Text    string `json:"text,omitempty"`
	// Hash covers this record and all those before it. It is added a moment later.
	Hash string `json:"hash,omitempty"`
}

// AuditActions lists what a Record's Action can be.
func AuditActions() []string {
	return []string{"asked", "answered", "refused", "decided", "started", "ended", "control"}
}

// Subject is the calls that the record is about, in one line.
func (r Record) Subject() string {
	var calls []string
	for _, c := range r.Calls {
		args, _ := json.Marshal(c.Args) // They came from JSON.
		calls = append(calls, strings.TrimSuffix(c.Tool+" "+string(args), " null"))
	}
	return strings.Join(calls, "; ")
}

func (r Record) String() string {
	words := []string{r.Action, r.Outcome, r.Subject()}
	switch {
	case r.Action == "asked":
		words = append(words, "for", r.Requester)
	case r.Actor != "" && (r.Action == "started" || r.Action == "ended"):
		words = append(words, "approved by", r.Actor)
	case r.Actor != "":
		words = append(words, "by", r.Actor)
	}
	if r.Text != "" && r.Action != "asked" {
		words = append(words, "("+r.Text+")")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// Verification is what a check of the audit trail's chain found.
type Verification struct {
	// Records is how many were found whole, and Head the last one's Hash.
	Records int    `json:"records"`
	Head    string `json:"head"`
	// Unsealed counts the newer ones, which have no hash yet.
	Unsealed int    `json:"unsealed"`
	Problem  string `json:"problem,omitempty"`
}

// AuditFilter selects records. Its zero value selects all.
type AuditFilter struct {
	Run, Person, Tool, Action string
	Since, Until              time.Time
	// Before is the Seq of the last record on the page before.
	Before int
	Limit  int
}
