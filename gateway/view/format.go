package view

import (
	"fmt"
	"time"
)

func (c Cost) String() string {
	if c.USD == nil {
		return fmt.Sprintf("%d tokens, price unknown", c.InputTokens+c.OutputTokens)
	}
	return Dollars(*c.USD)
}

func (s Summary) String() string { return s.ID + " " + string(s.Status) + ": " + s.Title }

func (s Step) String() string { return s.Path + " " + string(s.Status) + ": " + s.Error + s.Output }

func (s Share) String() string {
	switch {
	case s.UnpricedTokens == 0:
		return Dollars(s.USD)
	case s.USD == 0:
		return fmt.Sprintf("%d tokens, price unknown", s.UnpricedTokens)
	}
	return fmt.Sprintf("%s and %d tokens of unknown price", Dollars(s.USD), s.UnpricedTokens)
}

// Dollars shows small sums with enough digits to tell them from nothing.
func Dollars(usd float64) string {
	switch {
	case usd == 0 || usd >= 1:
		return fmt.Sprintf("$%.2f", usd)
	case usd < 0.0001:
		return "<$0.0001"
	}
	return fmt.Sprintf("$%.4f", usd)
}

// Took shows the time from start to end, or to now if there is no end.
func Took(start, end time.Time) string {
	if end.IsZero() {
		end = time.Now()
	}
	d := end.Sub(start)
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// Mark is a sign for the status.
func (s Status) Mark() string {
	switch s {
	case Queued:
		return "○"
	case Running:
		return "▸"
	case Waiting:
		return "⏸"
	case Completed:
		return "✓"
	case Partial:
		return "◐"
	case Skipped:
		return "–"
	}
	return "✗"
}

// Section is one way to break a Spend down.
type Section struct {
	Heading string
	Shares  []Share
}

// Sections lists a Spend's breakdowns.
func (s Spend) Sections() []Section {
	return []Section{{"By agent", s.ByAgent}, {"By person", s.ByPerson}, {"By pipeline", s.ByPipeline}, {"By day", s.ByDay}}
}
