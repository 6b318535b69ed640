package scheduler

import (
	"fmt"

	"github.com/tutti/tutti/internal/agent"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/scheduler/gate"
	"github.com/tutti/tutti/team"
)

// maxDepth bounds a chain of delegations.
const maxDepth = 3

// converses reports whether a call asks the person or another agent. Such a call
// only adds nodes to the run.
func (p *pass) converses(f frame, c call) bool {
	if c.tool != team.AskTool && c.tool != team.DelegateTool {
		return false
	}
	_, own := p.crew.Team.Tools[c.tool]
	return p.state.Node(f.path).Call != nil || !own && p.state.Node(f.nth("start", 1).path).Call == nil
}

func (p *pass) converse(f frame, c call) *run.Result {
	n := p.state.Node(f.path)
	if n.Call == nil {
		var checked *gate.Checked
		args, err := c.args()
		if err == nil {
			checked, err = p.crew.Gate.Check(p.d.alive, gate.Request{By: p.state.Request.By, Agent: c.agent, Tool: c.tool, Args: args})
		}
		if err != nil {
			return failed("%s", err)
		}
		p.emit(run.Event{Type: run.Proposed, Path: f.path, Call: &checked.Call})
	}
	text := func(name string) string { return fmt.Sprint(n.Call.Args[name]) }
	if c.tool == team.AskTool {
		return p.question(f.in("question"), func() run.Wait {
			w := run.Wait{Text: text("question"), Agent: c.agent}
			choices, _ := n.Call.Args["choices"].([]any)
			for _, choice := range choices {
				w.Choices = append(w.Choices, fmt.Sprint(choice))
			}
			return w
		})
	}
	if f.depth++; f.depth > maxDepth {
		return failed("this work has been handed on %d times already; do it yourself", maxDepth)
	}
	return p.agent(f.in(text("agent")), assignment{agent: text("agent")}, func() (agent.Task, error) {
		req := &p.state.Request
		return agent.Task{Text: text("task"), Who: req.By.String(), Words: req.Text}, nil
	})
}
