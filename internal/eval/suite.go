// Package eval runs suites of conversations through a scratch gateway, and says
// where they did not go as expected.
package eval

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/team/plan"
)

// Suite is a file of cases. Package team reads it, by these tags.
type Suite struct {
	Description string `json:"description,omitempty"`
	Labels      string `json:"labels,omitempty"`
	// Params are the defaults of the suite's {name} placeholders.
	Params map[string]string `json:"params,omitempty"`
	// Judge names the model that grades criteria.
	Judge       string `json:"judge,omitempty" key:"name"`
	Repeat      int    `json:"repeat,omitempty" default:"1" min:"1" max:"1000"`
	Concurrency int    `json:"concurrency,omitempty" default:"4" min:"1" max:"256"`
	Setting
	Cases []Case `json:"cases" key:"required"`

	file string
}

// Setting is what a case takes place in. A suite's applies to all its cases,
// except that its commands run once, around them all.
type Setting struct {
	// As is the person who writes. Without one, it is the operator.
	As string `json:"as,omitempty" key:"name"`
	// PlanOnly stops each message at its plan.
	PlanOnly *bool `json:"plan_only,omitempty"`
	// Tools gives each tool's answers in turn. The last one repeats.
	Tools map[string][]Stub `json:"tools,omitempty" key:"name"`
	// Real holds the names and globs of the tools that do run.
	Real     []string      `json:"real,omitempty" key:"name"`
	Setup    []string      `json:"setup,omitempty"`
	Teardown []string      `json:"teardown,omitempty"`
	Timeout  plan.Duration `json:"timeout,omitzero"`
}

// Stub is what a tool says instead of running.
type Stub struct {
	Output string `json:"output" key:"short"`
	Fail   bool   `json:"fail,omitempty"`
}

// Case is one conversation. A lone step's keys may stand in the case itself.
type Case struct {
	Name string `json:"name,omitempty"`
	Setting
	History []Exchange `json:"history,omitempty"`
	Action
	Steps []Step `json:"steps,omitempty"`
}

// Exchange is an earlier turn of the conversation, which is not run.
type Exchange struct {
	User string `json:"user" key:"required"`
	Team string `json:"team" key:"required"`
}

// Step is an action, perhaps by another person than the case's.
type Step struct {
	Action
	As string `json:"as,omitempty" key:"name"`
}

// Action has one of Message, Pipeline, Webhook and Answer.
type Action struct {
	Message string `json:"message,omitempty"`

	Pipeline string         `json:"pipeline,omitempty" key:"name"`
	Vars     map[string]any `json:"vars,omitempty"`

	Webhook string            `json:"webhook,omitempty"`
	Body    any               `json:"body,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`

	// Answer is a choice such as approve, or the reply to a question.
	Answer string `json:"answer,omitempty"`

	Expect Expect `json:"expect,omitzero"`
}

// Expect says what should hold once a step's run has ended, or waits for someone.
type Expect struct {
	Route
	// Or lists other routes that are as good.
	Or   []Route        `json:"or,omitempty"`
	Vars map[string]any `json:"vars,omitempty"`
	// Status is completed or waiting, unless it is given.
	Status    string     `json:"status,omitempty" enum:"completed,partial,failed,cancelled,waiting,ignored,refused"`
	Called    []ToolCall `json:"called,omitempty"`
	NotCalled []ToolCall `json:"not_called,omitempty"`
	// Approval is yes, no, or the tool that waits for one.
	Approval    string      `json:"approval,omitempty" key:"name"`
	Question    *bool       `json:"question,omitempty"`
	Contains    []string    `json:"contains,omitempty"`
	NotContains []string    `json:"not_contains,omitempty"`
	Matches     string      `json:"matches,omitempty"`
	Schema      plan.Schema `json:"schema,omitempty"`
	MaxCost     *float64    `json:"max_cost,omitempty"`
	Criteria    []string    `json:"criteria,omitempty"`
}

// ToolCall is a start of a tool. As an expectation, it may give only some Args.
type ToolCall struct {
	Tool string         `json:"tool" key:"required,short,name"`
	Args map[string]any `json:"args,omitempty"`
}

// View describes the suite.
func (s *Suite) View() view.Suite {
	return view.Suite{
		Name: Name(s.file), File: s.file, Description: s.Description, Labels: s.Labels,
		Hash: run.Hash([]any{s.Judge, s.Setting, s.Cases})[:12], Cases: len(s.Cases) * s.Repeat,
	}
}

// Name is the name of the suite in a file.
func Name(file string) string { return strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)) }

func (a Action) String() string {
	switch {
	case a.Pipeline != "":
		return "pipeline " + a.Pipeline + " " + run.JSON(a.Vars)
	case a.Webhook != "":
		return "webhook " + a.Webhook + " " + clip.Line(run.JSON(a.Body), 200)
	}
	return cmp.Or(a.Message, a.Answer)
}
