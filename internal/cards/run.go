package cards

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/run"
)

// Reply is what the person is told when a run ends. It is empty if they have had
// the answer early and there is nothing to add.
func Reply(s *run.State) channels.Message {
	r, req := s.Root.Result, &s.Request
	m := channels.Message{ReplyTo: req.ReplyTo}
	if req.DryRun && s.Plan() != nil && r.OK() {
		m.Text = channels.CodeBlock(r.Output)
		m.Buttons = []channels.Button{{Label: "Run", Data: RunButton + ":" + s.ID, Style: channels.Primary}}
		return m
	}
	var parts []string
	if !req.Late.IsZero() {
		parts = append(parts, "**Late:** this was due at "+req.Late.Format("Mon 2 Jan 15:04 MST")+", when Tutti was not running.")
	}
	// Trouble comes first, where an answer's open code block cannot swallow it.
	if r.Status != run.Completed {
		parts = append(parts, trouble(s))
	}
	if r.Note != "" {
		parts = append(parts, quote(r.Note))
	}
	if r.Output != "" && !s.RepliedEarly() {
		parts = append(parts, r.Output)
	}
	if m.Text = strings.Join(parts, "\n\n"); m.Text == "" && s.Replied == "" {
		m.Text = "Done."
	}
	return m
}

func trouble(s *run.State) string {
	r, req := s.Root.Result, &s.Request
	text := "**" + map[run.Status]string{run.Partial: "Only partly done", run.Failed: "Failed", run.Cancelled: "Cancelled"}[r.Status] + "**"
	if !req.Private || !req.Ordered {
		text += ": " + line(s.Title(), 80)
	}
	text += "\n" + quote(r.Error)
	if r.Status != run.Cancelled && !r.Refused && s.Planned != nil {
		text += "\n\nTo try again: " + channels.Code("/retry "+s.ID)
	}
	return text
}

// Strategy names the way that a run went about its work.
func Strategy(s *run.State) string {
	switch {
	case s.Planned == nil:
		return ""
	case s.Plan() == nil:
		return "reply"
	}
	return string(s.Plan().Strategy)
}

// Cost is the view of a cost.
func Cost(c run.Cost) view.Cost {
	v := view.Cost{InputTokens: c.Input, OutputTokens: c.Output}
	if c.Unpriced == 0 {
		v.USD = &c.USD
	}
	return v
}

// StepStatus is how far a step has come.
func StepStatus(s *run.State, n *run.Node) view.Status {
	switch {
	case n.Result != nil:
		return view.Status(n.Result.Status)
	case slices.ContainsFunc(s.Open, func(open *run.Node) bool { return open.Stops(n.Path) }):
		return view.Waiting
	}
	return view.Running
}

// progressLines is how many steps a progress card shows.
const progressLines = 14

// Progress is the card of a run that takes a while.
func Progress(s *run.State) channels.Message {
	title := "Planning"
	if p := s.Plan(); p != nil {
		title = cmp.Or(p.Name, strings.ToUpper(string(p.Strategy[:1]))+string(p.Strategy[1:]))
	} else if s.Planned != nil {
		title = "Reply"
	}
	lines := []string{fmt.Sprintf("**%s** · %s · %s · %s", channels.Escape(title), s.Status(), view.Took(s.Root.Began, s.Root.Ended), channels.Escape(Cost(s.Root.Cost).String()))}
	shown := s.Steps[max(0, len(s.Steps)-progressLines):]
	if hidden := len(s.Steps) - len(shown); hidden > 0 {
		lines = append(lines, fmt.Sprintf("… %d earlier", hidden))
	}
	for _, n := range shown {
		if n.Step.Kind != run.KindGroup {
			lines = append(lines, stepLine(s, n))
		}
	}
	m := channels.Message{ReplyTo: s.Request.ReplyTo, Quiet: true}
	if s.Root.Result == nil {
		lines = append(lines, upcoming(s, max(3, progressLines-len(shown)))...)
		m.Buttons = []channels.Button{{Label: "Cancel", Data: CancelButton + ":" + s.ID}}
	}
	m.Text = strings.Join(lines, "\n")
	return m
}

func stepLine(s *run.State, n *run.Node) string {
	status := StepStatus(s, n)
	text := status.Mark() + " " + label(n.Path, n.Step.Name)
	if n.Step.Kind == run.KindCall {
		text = "↳ " + status.Mark() + " " + channels.Code(n.Step.Name)
	}
	if status == view.Completed || status == view.Running {
		return text + " · " + view.Took(n.Began, n.Ended)
	}
	return text + " · " + string(status)
}

func label(path, name string) string {
	if name == "" || name == path {
		return line(path, 60)
	}
	return line(path, 60) + " (" + line(name, 40) + ")"
}

func upcoming(s *run.State, limit int) (lines []string) {
	if s.Plan() == nil {
		return nil
	}
	for _, step := range s.Plan().Steps {
		if step.Standby || s.Node(step.ID).Step != nil {
			continue
		}
		if len(lines) == limit {
			return append(lines, "…")
		}
		lines = append(lines, view.Queued.Mark()+" "+label(step.ID, cmp.Or(step.Agent, step.Tool, step.Pipeline)))
	}
	return lines
}

// Notice is a line about a run, in plain text.
func Notice(s *run.State, text string) channels.Message {
	return channels.Message{Text: line(s.Title(), 80) + "\n" + quote(clip.Head(text, 1000)), ReplyTo: s.Request.ReplyTo}
}
