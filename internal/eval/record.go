package eval

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tutti/tutti/classifier"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/conversation"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
	"github.com/tutti/tutti/team"
)

const (
	recordedHistory = 4
	recordedOutput  = 16 << 10
)

// Record writes a run as a suite of one case, which expects what happened. Its
// tools answer as they did.
func Record(ctx context.Context, s *service.Service, by run.Caller, id string) ([]byte, error) {
	v, err := s.Run(ctx, by, id)
	if err != nil {
		return nil, err
	}
	st := run.NewState(v.ID)
	events, err := st.CatchUp(ctx, s.Store)
	if err != nil {
		return nil, err
	}
	first, err := opening(st)
	if err != nil {
		return nil, err
	}
	c := Case{Name: clip.Line(v.Title, 60), As: known(s.Team(), st.Request.By), Steps: []Step{first}}
	if st.Request.By.Via == run.ViaTerminal { // The terminal can start pipelines that the person at it cannot.
		c.As = ""
	}
	if st.Request.DryRun {
		c.PlanOnly = new(true)
	}
	window, err := conversation.Pinned(ctx, s.Store, st.Request.Conversation, *st.History)
	if err != nil {
		return nil, err
	}
	for _, e := range window.Entries[max(0, len(window.Entries)-recordedHistory):] {
		if e.Asked != "" && e.Answer != "" {
			c.History = append(c.History, Exchange{e.Asked, e.Answer})
		}
	}
	c.replay(s.Team(), st, events)
	if last := &c.Steps[len(c.Steps)-1].Expect; v.Status.Over() && st.Cancel == "" {
		last.Status = string(v.Status)
	}
	if first.Message != "" && v.Fallback == "" {
		c.expectRoute(v, s.Team().Classifier.Router)
	}
	return asYAML(fmt.Sprintf("Recorded from run %s. Keep the expectations that matter, and add your own.", v.ID), Suite{Cases: []Case{c}}), nil
}

func opening(st *run.State) (step Step, err error) {
	req := st.Request
	switch p := req.Plan; {
	case st.Planned == nil:
		err = view.Errorf(view.Conflict, "That run has no plan yet, so there is nothing to expect.")
	case p != nil && p.Name != "" && req.Job == "":
		step.Pipeline, step.Vars = p.Name, req.Vars
	case req.Text == "":
		err = view.Errorf(view.Invalid, "A case starts with a message or a pipeline, and that run had neither.")
	case p != nil && req.Parent == "" && p.Steps[0].Agent != "":
		step.Message = "@" + p.Steps[0].Agent + " " + req.Text
	default:
		step.Message = req.Text
	}
	return step, err
}

// known is the caller's name, if they are among the people.
func known(t *team.Team, by run.Caller) string {
	if _, ok := t.People[by.Person]; ok && !by.IsTrigger() {
		return by.Person
	}
	return ""
}

// replay adds a step for each answer, with the calls and waits that followed it.
func (c *Case) replay(t *team.Team, st *run.State, events []run.Event) {
	c.Tools = map[string][]Stub{}
	for _, e := range events {
		expect, n := &c.Steps[len(c.Steps)-1].Expect, st.Node(e.Path)
		switch {
		case e.Type == run.Returned && n.Call.Tool != classifier.ScheduleTool && e.Result.Status != run.Unknown:
			name := n.Call.Tool
			c.Tools[name] = append(c.Tools[name], Stub{clip.Middle(e.Result.Output, recordedOutput), !e.Result.OK()})
			if !slices.ContainsFunc(expect.Called, func(call ToolCall) bool { return call.Tool == name }) {
				expect.Called = append(expect.Called, ToolCall{Tool: name})
			}
		case n.Wait == nil || n.Wait.Kind == run.Outcome: // A stub's outcome is never unknown.
		case e.Type == run.Asked && n.Wait.Kind == run.Question:
			expect.Question = new(true)
		case e.Type == run.Asked && n.Wait.Kind == run.Approval:
			if expect.Approval = "yes"; len(n.Wait.Calls) > 0 && n.Wait.Calls[0].Tool != classifier.ScheduleTool {
				expect.Approval = n.Wait.Calls[0].Tool
			}
		case e.Type == run.Answered && e.Answer.Choice != run.Toggle:
			step := Step{As: known(t, e.Answer.By), Answer: string(e.Answer.Choice)}
			if e.Answer.Choice == run.Reply {
				if step.Answer = e.Answer.Text; step.Answer == "" {
					step.Answer = strings.Join(n.Picked(), ", ")
				}
			}
			c.Steps = append(c.Steps, step)
		}
	}
}

// expectRoute gives the plan to the first step. A router's agents are known only at the last.
func (c *Case) expectRoute(v view.Run, defaultRouter string) {
	route := routeOf(v, defaultRouter)
	switch {
	case route.Pipeline != "":
		c.Steps[0].Expect.Pipeline = route.Pipeline
	case v.Pipeline != "":
		c.Steps[len(c.Steps)-1].Expect.Agents = route.Agents
	default:
		c.Steps[0].Expect.Route = route
	}
}
