package view

import (
	"fmt"
	"strings"
	"time"
)

// Hold is a pause, a freeze or a lock that is in force.
type Hold struct {
	Kind   string    `json:"kind"`
	Name   string    `json:"name,omitempty"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	Until  time.Time `json:"until,omitzero"`
	// Run holds the lock, with Waiting others behind it.
	Run     string `json:"run,omitempty"`
	Waiting int    `json:"waiting,omitempty"`
}

func (h Hold) String() string {
	text := strings.TrimSpace(h.Kind+" "+h.Name) + ", by " + h.By
	if h.Run != "" {
		text += fmt.Sprintf(" in the run %s, with %d waiting", h.Run, h.Waiting)
	}
	if h.Until.IsZero() {
		text += ", for " + Took(h.Since, time.Time{})
	} else {
		text += ", until " + h.Until.Format(clock)
	}
	return strings.TrimSuffix(text+": "+h.Reason, ": ")
}

const clock = "Mon 2 Jan 15:04 MST"

// Shift is who has a role now. A rota also knows Until when, and who is Next.
type Shift struct {
	Role   string    `json:"role"`
	People []string  `json:"people"`
	Until  time.Time `json:"until,omitzero"`
	Next   string    `json:"next,omitempty"`
	// Problem says why the role could not be looked up.
	Problem string `json:"problem,omitempty"`
}

func (s Shift) String() string {
	text := s.Role + ": " + strings.Join(s.People, ", ")
	if len(s.People) == 0 {
		text += "nobody"
	}
	if s.Next != "" {
		text += ", until " + s.Until.Format(clock) + ", then " + s.Next
	}
	if s.Problem != "" {
		text += " (" + s.Problem + ")"
	}
	return text
}

// Delivery is what became of one request to a webhook.
type Delivery struct {
	At    time.Time `json:"at"`
	Route string    `json:"route"`
	Event string    `json:"event,omitempty"`
	// Outcome is taken, repeat, ignored or refused.
	Outcome string `json:"outcome"`
	Reason  string `json:"reason,omitempty"`
	Run     string `json:"run,omitempty"`
}
