package eval

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/team/plan"
)

// The statuses of a step that started no run.
const (
	ignored = "ignored"
	refused = "refused"
)

var yesOrNo = map[string]bool{"yes": true, "true": true, "no": false, "false": false, "none": false}

// outcome is what came of a step.
type outcome struct {
	// Run has only a status and an output if the step started none.
	view.Run
	route Route
	// calls are the tools that have started since the step before.
	calls []ToolCall
}

// text is what the person has been told.
func (o outcome) text() string {
	parts := []string{o.Output, o.Error}
	for _, w := range o.Waits {
		parts = append(parts, w.Card)
	}
	return strings.TrimSpace(strings.Join(parts, "\n"))
}

// check holds an outcome against all that needs no judge.
func (e Expect) check(o outcome) view.StepResult {
	r := view.StepResult{Status: string(o.Status), Output: o.text(), Route: o.route.String()}
	if !e.isZero() {
		r.Wanted, r.Route, r.Diffs = e.checkRoute(o)
	}
	differ := func(what, want, got string) {
		r.Diffs = append(r.Diffs, view.Diff{What: what, Want: want, Got: cmp.Or(clip.Line(got, 300), "nothing")})
	}
	if r.Status != e.Status && (e.Status != "" || o.Status != view.Completed && o.Status != view.Waiting) {
		differ("status", cmp.Or(e.Status, "completed or waiting"), strings.TrimSuffix(r.Status+": "+o.Error, ": "))
	}
	if !within(e.Vars, o.Vars) {
		differ("vars", run.JSON(e.Vars), run.JSON(o.Vars))
	}
	for _, want := range e.Called {
		if !slices.ContainsFunc(o.calls, want.describes) {
			differ("called", want.String(), list(o.calls))
		}
	}
	for _, unwanted := range e.NotCalled {
		if i := slices.IndexFunc(o.calls, unwanted.describes); i >= 0 {
			differ("not_called", "no "+unwanted.String(), o.calls[i].String())
		}
	}
	e.checkWaits(o.Waits, differ)
	e.checkText(o, differ)
	if e.MaxCost != nil && (o.USD == nil || *o.USD > *e.MaxCost) {
		differ("max_cost", fmt.Sprintf("at most $%v", *e.MaxCost), o.Cost.String())
	}
	return r
}

func (e Expect) checkRoute(o outcome) (wanted, taken string, diffs []view.Diff) {
	wanted, taken = e.String(), o.route.String()
	switch {
	case e.accepts(o.route):
		return wanted, wanted, nil
	case o.Fallback != "":
		return wanted, taken, []view.Diff{{What: "route", Want: wanted, Got: o.Fallback}}
	case taken == wanted: // The labels hide the difference, which must not count as right.
		return wanted, taken + " (otherwise)", e.diffs(o.route)
	}
	var labels []string
	for _, r := range e.routes() {
		labels = append(labels, r.String())
	}
	diff := view.Diff{What: "route", Want: strings.Join(labels, ", or "), Got: taken}
	if o.Plan != nil && o.Plan.Reason != "" {
		diff.Got += " (" + clip.Line(o.Plan.Reason, 200) + ")"
	} else if o.Plan == nil && o.Output != "" {
		diff.Got += " (" + clip.Line(o.Output, 200) + ")"
	}
	if len(e.Agents) > 0 && o.route.Pipeline != "" {
		diff.Got += ", with " + cmp.Or(strings.Join(o.route.Agents, ", "), "no agent yet")
	}
	return wanted, taken, []view.Diff{diff}
}

func (e Expect) checkWaits(waits []view.Wait, differ func(what, want, got string)) {
	var titles []string
	var approval, forTool bool
	for _, w := range waits {
		titles = append(titles, w.Kind+": "+w.Title)
		if w.Kind == string(run.Approval) {
			approval = true
			forTool = forTool || slices.ContainsFunc(w.Calls, func(c view.Call) bool { return covers(e.Approval, c.Tool) })
		}
	}
	oneOrNone, open := map[bool]string{true: "one", false: "none"}, strings.Join(titles, "; ")
	if want, isWord := yesOrNo[e.Approval]; isWord && want != approval {
		differ("approval", oneOrNone[want], open)
	} else if !isWord && e.Approval != "" && !forTool {
		differ("approval", "one for "+e.Approval, open)
	}
	if e.Question != nil && *e.Question != slices.ContainsFunc(waits, isQuestion) {
		differ("question", oneOrNone[*e.Question], open)
	}
}

func (e Expect) checkText(o outcome, differ func(what, want, got string)) {
	text := o.text()
	holds := func(part string) bool { return strings.Contains(folded(text), folded(part)) }
	for _, part := range e.Contains {
		if !holds(part) {
			differ("contains", part, text)
		}
	}
	for _, part := range e.NotContains {
		if holds(part) {
			differ("not_contains", "no "+part, text)
		}
	}
	if e.Matches != "" && !regexp.MustCompile(e.Matches).MatchString(text) {
		differ("matches", e.Matches, text)
	}
	if e.Schema == nil {
		return
	}
	value, err := plan.ParseJSON(o.Output)
	if err == nil {
		err = e.Schema.Check(value)
	}
	if err != nil {
		differ("schema", "JSON that fits", err.Error())
	}
}

// folded is the same for texts that differ only in case, or in how their accents are encoded.
func folded(text string) string { return norm.NFC.String(strings.ToLower(text)) }

func (c ToolCall) describes(made ToolCall) bool {
	return covers(c.Tool, made.Tool) && within(c.Args, made.Args)
}

// within compares values as they print, since YAML cannot know that a version
// such as 1.4 is text.
func within(some, all map[string]any) bool {
	for name, want := range some {
		if got, ok := all[name]; !ok || fmt.Sprint(got) != fmt.Sprint(want) {
			return false
		}
	}
	return true
}

func (c ToolCall) String() string {
	if len(c.Args) == 0 {
		return c.Tool
	}
	return c.Tool + " " + run.JSON(c.Args)
}

func list(calls []ToolCall) string {
	texts := make([]string, len(calls))
	for i, c := range calls {
		texts[i] = c.String()
	}
	return strings.Join(texts, ", ")
}
