package plan

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
)

// Text prints the steps and their stop rules for a person.
func (p *Plan) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s%s%s\n", p.Strategy, labelled(" ", p.Name), labelled(": ", oneLine(p.Reason)))
	for _, name := range p.Inputs.Names() {
		input := p.Inputs[name]
		note := labelled(", default ", asText(input.Default))
		if input.Optional {
			note += ", optional"
		}
		fmt.Fprintf(&b, "input %s (%s%s)\n", name, cmp.Or(input.Type, "string"), oneLine(note))
	}
	p.writeSteps(&b, "")
	if p.Output != "" {
		fmt.Fprintf(&b, "output: %s\n", oneLine(p.Output))
	}
	if p.MaxCost > 0 {
		fmt.Fprintf(&b, "max cost: $%v\n", p.MaxCost)
	}
	return b.String()
}

func (p *Plan) writeSteps(b *strings.Builder, indent string) {
	if p.Lock != "" {
		b.WriteString(indent + "holds the lock " + p.Lock + "\n")
	}
	for i, s := range p.Steps {
		fmt.Fprintf(b, "%s%d. %s: %s%s\n", indent, i+1, oneLine(s.ID), s.actor(), oneLine(labelled(", after ", strings.Join(s.DependsOn, ", "))))
		for _, detail := range s.details() {
			if detail != "" {
				fmt.Fprintf(b, "%s   %s\n", indent, oneLine(detail))
			}
		}
		if s.Plan != nil {
			s.Plan.writeSteps(b, indent+"   ")
		}
	}
}

func (s *Step) actor() string {
	switch {
	case s.Tool != "":
		return "tool " + s.Tool
	case s.Approval != nil:
		return fmt.Sprintf("approval by %d of %s", max(s.Approval.Quorum, 1), strings.Join(s.Approval.From, ", "))
	case s.Question != nil:
		return "question to " + cmp.Or(strings.Join(s.Question.From, ", "), "the requester")
	case s.Pipeline != "":
		return "pipeline " + s.Pipeline
	case s.Router != nil:
		return "router from " + s.Router.Entry
	}
	return "agent " + s.Agent
}

// details returns a line for each setting; those of absent settings are empty.
func (s *Step) details() []string {
	lines := []string{s.Task, labelled("when ", s.When), labelled("on error: ", s.OnError.describe())}
	add := func(applies bool, format string, args ...any) {
		if applies {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	add(len(s.Args) > 0, "with %s", asText(s.Args))
	add(len(s.Vars) > 0, "with %s", asText(s.Vars))
	add(s.Standby, "runs only to clean up after a failure")
	add(s.ForEach != "", "for each of %s, at most %d", s.ForEach, s.MaxItems)
	add(s.Timeout.Duration > 0, "times out after %s", s.Timeout)
	add(s.Retry.Attempts > 1, "up to %d attempts, the second after %s", s.Retry.Attempts, s.Retry.Backoff)
	add(len(s.Schema) > 0, "output must fit a schema")
	add(s.Reply, "replies at once")
	if a := s.Approval; a != nil {
		lines = append(lines, a.Text, labelled("covers ", strings.Join(a.Covers, ", ")))
	}
	if q := s.Question; q != nil {
		lines = append(lines, q.Text, labelled("choices: ", strings.Join(q.Choices, ", ")))
	}
	if r := s.Router; r != nil {
		for _, rule := range r.Rules {
			add(true, "to %s when %s", rule.target(), rule.When)
		}
		add(true, "stops after %d escalations", r.MaxEscalations)
	}
	if l := s.OnFail; l != nil {
		add(true, "on fail: back to %s; stops on a pass, or with", l.Goto)
		add(l.RepeatedCritical > 0, "- %s: one critical check fails %d times", RepeatedCritical, l.RepeatedCritical+1)
		add(l.NoProgress > 0, "- %s: the same checks fail %d times", NoProgress, l.NoProgress+1)
		add(true, "- %s: it still fails after %d repairs", Exhausted, l.MaxIterations)
	}
	return lines
}

func (o OnError) describe() string {
	if o.Skip {
		return "skip"
	}
	return labelled("ask ", o.Agent) + labelled("run ", o.Run)
}

func (r Rule) target() string { return cmp.Or(r.To, strings.Join(r.Person, ", ")) }

// oneLine joins lines and drops control characters, which a terminal would obey.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

// Mermaid prints the plan as a Mermaid flowchart.
func (p *Plan) Mermaid() string {
	var b strings.Builder
	b.WriteString("flowchart TD\n")
	p.writeChart(&b, "s")
	return b.String()
}

func (p *Plan) writeChart(b *strings.Builder, prefix string) {
	nodes := make(map[string]string, len(p.Steps))
	for i, s := range p.Steps {
		node := fmt.Sprint(prefix, i)
		nodes[s.ID] = node
		label := mermaidLabel(s.ID + ": " + s.actor() + labelled(", when ", s.When) + labelled(", for each of ", s.ForEach))
		if s.Plan == nil {
			fmt.Fprintf(b, "  %s[%s]\n", node, label)
			continue
		}
		fmt.Fprintf(b, "  subgraph %s [%s]\n", node, label)
		s.Plan.writeChart(b, node+"_")
		b.WriteString("  end\n")
	}
	for _, s := range p.Steps {
		node := nodes[s.ID]
		dotted := func(label, to string) { fmt.Fprintf(b, "  %s -.->|%s| %s\n", node, mermaidLabel(label), to) }
		for _, id := range s.DependsOn {
			fmt.Fprintf(b, "  %s --> %s\n", nodes[id], node)
		}
		if s.OnError.Run != "" {
			dotted("on error", nodes[s.OnError.Run])
		}
		if s.OnFail != nil {
			dotted(s.OnFail.bounds(), nodes[s.OnFail.Goto])
		}
		if s.Router != nil {
			for i, rule := range s.Router.Rules {
				dotted(rule.When, fmt.Sprintf("%s_%d[%s]", node, i, mermaidLabel(rule.target())))
			}
		}
	}
}

func (l *Loop) bounds() string {
	text := fmt.Sprintf("on fail, at most %d times", l.MaxIterations)
	if l.NoProgress > 0 {
		text += fmt.Sprintf(", no-progress ceiling %d", l.NoProgress)
	}
	if l.RepeatedCritical > 0 {
		text += fmt.Sprintf(", critical ceiling %d", l.RepeatedCritical)
	}
	return text
}

// mermaidLabel quotes a text, with all that Mermaid could take for markup as entity codes.
func mermaidLabel(text string) string {
	var b strings.Builder
	for _, r := range oneLine(text) {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,:_-", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return `"` + b.String() + `"`
}
