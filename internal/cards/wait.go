// Package cards words what Tutti says about runs: replies, progress and the cards
// that people answer. Outside text is always escaped or fenced, so that it cannot
// pose as part of a card.
package cards

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/scheduler/gate"
	"github.com/tutti/tutti/team"
)

// The first field of a button's data says what it does.
const (
	AnswerButton = "a" // a:WAIT:CHOICE, and :INDEX for a question's choice
	CancelButton = "c" // c:RUN
	RunButton    = "r" // r:RUN, of a plan
)

// IDLabel comes before a wait's id on its card, so that a reply can be traced to it.
const IDLabel = "ID "

var headings = map[run.WaitKind]string{
	run.Approval: "Approval needed",
	run.Question: "Question",
	run.Outcome:  "Outcome unknown",
	run.Budget:   "Budget reached",
	run.Override: "Frozen: override needed",
}

// Title is a wait in one line of plain text.
func Title(w *run.Wait) string { return Visible(w.Title()) }

// Wait is a wait's card as it stands. Its buttons come after all that they approve.
func Wait(s *run.State, n *run.Node) channels.Message {
	w := n.Wait
	top := "**" + heading(n) + "**\nAsked by " + line(s.Request.By.String(), 200)
	if p := s.Plan(); p != nil && p.Name != "" {
		top += " in " + channels.Code(p.Name)
	}
	parts := []string{top}
	if w.Text != "" {
		parts = append(parts, quote(w.Text))
	}
	for _, c := range w.Calls {
		parts = append(parts, call(c))
	}
	if strings.TrimSpace(w.Reason) != "" {
		parts = append(parts, channels.Escape(w.Agent)+" says:\n"+quote(clip.Line(w.Reason, 600)))
	}
	if w.Detail != "" {
		parts = append(parts, channels.CodeBlock(Visible(w.Detail)))
	}
	if d := n.Decision; d != nil {
		if d.Text != "" {
			parts = append(parts, "**"+textLabel(d.Choice)+":**\n"+quote(d.Text))
		}
		return channels.Message{Text: strings.Join(append(parts, IDLabel+channels.Code(w.ID)), "\n\n")}
	}
	return channels.Message{Text: strings.Join(append(parts, footer(s, n)), "\n\n"), Buttons: buttons(n)}
}

// textLabel says what a decision's text is.
func textLabel(choice run.Choice) string {
	switch choice {
	case run.Reply:
		return "Answer"
	case run.Withdrawn:
		return "Why"
	}
	return "Comment"
}

func heading(n *run.Node) string {
	switch {
	case n.Decision != nil:
		return channels.Escape(Outcome(n.Decision))
	case n.Escalated:
		return headings[n.Wait.Kind] + " (escalated)"
	case n.Reminders > 0:
		return headings[n.Wait.Kind] + " (reminder)"
	}
	return headings[n.Wait.Kind]
}

// Outcome says what became of a wait, in plain text.
func Outcome(d *run.Decision) string {
	switch d.Choice {
	case run.Approve:
		return "Approved by " + d.Names()
	case run.Deny:
		return "Denied by " + d.Names()
	case run.Retry:
		return "Retried by " + d.Names()
	case run.MarkDone:
		return "Marked done by " + d.Names()
	case run.Abort:
		return "Aborted by " + d.Names()
	case run.Reply:
		return "Answered by " + d.Names()
	case run.Expired:
		return "Expired without an answer"
	}
	return "Withdrawn"
}

func call(c run.Call) string {
	lines := []string{"Tool: " + channels.Code(c.Tool)}
	if c.Step != "" {
		lines[0] += " (step " + channels.Code(c.Step) + ")"
	}
	for _, name := range slices.Sorted(maps.Keys(c.Args)) {
		label := channels.Escape(Visible(strings.ReplaceAll(name, "\n", " "))) + ":"
		if text := value(c.Args[name]); strings.Contains(text, "\n") || len(text) > 200 {
			lines = append(lines, label, channels.CodeBlock(text))
		} else {
			lines = append(lines, label+" "+channels.Code(text))
		}
	}
	if c.Preview != "" {
		lines = append(lines, "Preview:", channels.CodeBlock(Visible(c.Preview)))
	}
	return strings.Join(lines, "\n")
}

// value shows an argument whole. Text whose edges could mislead is quoted.
func value(v any) string {
	if s, ok := v.(string); ok && s != "" && (strings.TrimSpace(s) == s || strings.Contains(strings.TrimSpace(s), "\n")) {
		return Visible(s)
	}
	return Visible(run.JSON(v))
}

// Visible writes out the characters that would be invisible or turn text around.
func Visible(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r == '\n' || r == '\t' || unicode.IsPrint(r) && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, `\u{%04X}`, r)
		}
	}
	return b.String()
}

func line(s string, n int) string { return channels.Escape(Visible(clip.Line(s, n))) }

func quote(s string) string {
	lines := strings.Split(strings.TrimSpace(s), "\n")
	for i, l := range lines {
		lines[i] = "> " + channels.Escape(strings.TrimRight(l, "\r"))
	}
	return strings.Join(lines, "\n")
}

func footer(s *run.State, n *run.Node) string {
	w := n.Wait
	policy := w.Policy
	if n.Escalated {
		policy = policy.Escalated()
	}
	text := "For " + line(gate.Describe(policy, s.Request.By), 300)
	if quorum := gate.Quorum(policy, s.Request.By); quorum > 1 {
		text += fmt.Sprintf(" (%d needed)", quorum)
	}
	if policy.FourEyes {
		text += ", not whoever asked"
	}
	for _, a := range n.Answers {
		if a.Choice != run.Toggle {
			text += fmt.Sprintf("\nSo far: %s says %s", line(a.By.String(), 100), a.Choice)
		}
	}
	if w.Kind == run.Question && len(w.Choices) == 0 {
		text += "\nAnswer with " + channels.Code("/answer "+w.ID+" …")
		if TakesNextMessage(s, w) {
			text += ", or just write back"
		}
	}
	return text + "\nExpires " + w.Expires.UTC().Format("2 Jan 15:04 UTC") + " · " + IDLabel + channels.Code(w.ID)
}

// TakesNextMessage reports whether the requester's next message in the chat
// answers the wait.
func TakesNextMessage(s *run.State, w *run.Wait) bool {
	return w.Kind == run.Question && len(w.Choices) == 0 && s.Request.Ordered && s.Request.Chat != "" &&
		slices.Contains(w.Policy.From, team.Requester)
}

func buttons(n *run.Node) []channels.Button {
	switch w := n.Wait; w.Kind {
	case run.Question:
		return choiceButtons(n)
	case run.Outcome:
		return []channels.Button{button(w, "Retry", run.Retry, ""), button(w, "Mark done", run.MarkDone, ""), button(w, "Abort", run.Abort, channels.Danger)}
	default:
		return []channels.Button{button(w, "Approve", run.Approve, channels.Primary), button(w, "Deny", run.Deny, channels.Danger)}
	}
}

func choiceButtons(n *run.Node) (all []channels.Button) {
	w, picked := n.Wait, n.Picked()
	for i, choice := range w.Choices {
		b := button(w, clip.Line(choice, 60), run.Reply, "")
		if w.Multiple && slices.Contains(picked, choice) {
			b = button(w, "☑ "+b.Label, run.Toggle, "")
		} else if w.Multiple {
			b = button(w, "☐ "+b.Label, run.Toggle, "")
		}
		b.Data += ":" + strconv.Itoa(i)
		all = append(all, b)
	}
	if w.Multiple {
		all = append(all, button(w, "Done", run.Reply, channels.Primary))
	}
	return all
}

func button(w *run.Wait, label string, choice run.Choice, style channels.Style) channels.Button {
	return channels.Button{Label: label, Data: AnswerButton + ":" + w.ID + ":" + string(choice), Style: style}
}
