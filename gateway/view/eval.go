package view

import (
	"fmt"
	"time"
)

// Suite is a file of eval cases.
type Suite struct {
	// Name is the file's, without its folder and extension.
	Name        string `json:"name"`
	File        string `json:"file"`
	Description string `json:"description,omitempty"`
	// Labels says where the expectations came from, such as model-labelled.
	Labels string `json:"labels,omitempty"`
	// Hash changes with what the suite means, not with how it is written.
	Hash string `json:"hash,omitempty"`
	// Cases counts the results that a run gives, repetitions included.
	Cases int `json:"cases"`
	// Problem says why the file cannot be run.
	Problem string `json:"problem,omitempty"`
}

// Verdict is how a case came out.
type Verdict string

// An Errored case could not be judged, which is never a pass.
const (
	Passed  Verdict = "pass"
	Missed  Verdict = "fail"
	Errored Verdict = "error"
)

// CaseResult is one run of one case.
type CaseResult struct {
	Name string `json:"name"`
	// Round counts the repetitions from 1.
	Round   int     `json:"round"`
	Verdict Verdict `json:"verdict"`
	Error   string  `json:"error,omitempty"`
	// Steps end with the first one that went wrong.
	Steps   []StepResult `json:"steps"`
	Seconds float64      `json:"seconds"`
	Cost
}

// Title tells repetitions apart.
func (c CaseResult) Title() string {
	if c.Round > 1 {
		return fmt.Sprintf("%s (round %d)", c.Name, c.Round)
	}
	return c.Name
}

// Why gives the lines that explain a case that did not pass.
func (c CaseResult) Why() (lines []string) {
	for i, step := range c.Steps {
		for _, d := range step.Diffs {
			lines = append(lines, fmt.Sprintf("step %d, %s:", i+1, d.What), "  - want: "+d.Want, "  + got:  "+d.Got)
		}
		for _, g := range step.Grades {
			if g.Verdict != Passed {
				lines = append(lines, fmt.Sprintf("step %d, criterion:", i+1), "  - want: "+g.Criterion, "  + got:  "+g.Reason)
			}
		}
	}
	if c.Error != "" {
		lines = append(lines, c.Error)
	}
	return lines
}

// StepResult is what came of one step of a case.
type StepResult struct {
	Input  string `json:"input"`
	Status string `json:"status"`
	Output string `json:"output,omitempty"`
	// Route is where the request went. Wanted is where it should have, if the step
	// says, and is the same as Route when that was right.
	Route  string  `json:"route,omitempty"`
	Wanted string  `json:"wanted,omitempty"`
	Diffs  []Diff  `json:"diffs,omitempty"`
	Grades []Grade `json:"grades,omitempty"`
}

// Diff is an expectation that was not met.
type Diff struct {
	What string `json:"what"`
	Want string `json:"want"`
	Got  string `json:"got"`
}

// Grade is the judge's word on one criterion.
type Grade struct {
	Criterion string  `json:"criterion"`
	Verdict   Verdict `json:"verdict"`
	Reason    string  `json:"reason"`
}

// SuiteResult is one run of a suite.
type SuiteResult struct {
	Suite
	// Model is the one that chose the routes.
	Model   string    `json:"model"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
	Passed  int       `json:"passed"`
	Failed  int       `json:"failed"`
	Errors  int       `json:"errors"`
	// Error is a failure of the suite's own set-up or tear-down, or why it stopped early.
	Error string `json:"error,omitempty"`
	Cost
	// Routing is nil if no step expects a route, or a script chose them.
	Routing    *Routing     `json:"routing,omitempty"`
	Comparison *Comparison  `json:"comparison,omitempty"`
	Results    []CaseResult `json:"results"`
}

// OK reports whether all went well.
func (r SuiteResult) OK() bool { return r.Passed == r.Cases && r.Error == "" }

// Routing is how often requests went where they should.
type Routing struct {
	Right int `json:"right"`
	Total int `json:"total"`
	// Baseline is how many always choosing Commonest would get right.
	Baseline  int    `json:"baseline"`
	Commonest string `json:"commonest"`
	// Confusion counts the routes taken, for each that was wanted.
	Confusion map[string]map[string]int `json:"confusion"`
}

// Comparison names the cases that differ from an earlier result.
type Comparison struct {
	SuiteChanged bool `json:"suite_changed"`
	// Worse and Better pass a smaller or larger share of their repetitions.
	Worse   []string `json:"worse,omitempty"`
	Better  []string `json:"better,omitempty"`
	Added   []string `json:"added,omitempty"`
	Removed []string `json:"removed,omitempty"`
}
