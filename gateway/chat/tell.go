package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/clip"
)

// listLimit keeps a list to what a phone can show.
const listLimit = 20

func list(heading, none string, items []string) (Outcome, error) {
	if len(items) == 0 {
		return Outcome{Text: none}, nil
	}
	if more := len(items) - listLimit; more > 0 {
		items = append(items[:listLimit], fmt.Sprintf("and %d more", more))
	}
	return say("**%s**\n- %s", heading, strings.Join(items, "\n- "))
}

func (c call) help() (Outcome, error) {
	var lines []string
	for _, cmd := range commands() {
		lines = append(lines, channels.Code(strings.TrimSpace("/"+cmd.Name+" "+cmd.Args))+": "+cmd.Help)
	}
	return say("Tell me what you need, and I'll find the right agents for it. Start with %s to ask one directly. Anything risky waits for a person's approval.\n\n- %s",
		channels.Code("@agent"), strings.Join(lines, "\n- "))
}

func (c call) agents() (Outcome, error) {
	t := c.service.Team()
	var lines []string
	for _, a := range t.Agents() {
		if a.ID == t.Principal.ID || slices.Contains(t.Principal.CanDelegateTo, a.ID) {
			about := cmp.Or(strings.Join(a.Capabilities, ", "), clip.Line(a.Soul, 100))
			lines = append(lines, channels.Code("@"+a.ID)+" "+channels.Escape(a.Name+": "+about))
		}
	}
	return say("**%s**\n- %s", channels.Escape(t.Name), strings.Join(lines, "\n- "))
}

func (c call) pipelines() (Outcome, error) {
	t := c.service.Team()
	var lines []string
	for _, name := range c.service.Pipelines(c.ctx, c.order.By) {
		p, _ := t.Plan(name)
		usage := "/run " + name
		for _, input := range p.Inputs.Missing(nil) {
			usage += " " + input + "=…"
		}
		description, _ := t.Startable(name)
		lines = append(lines, channels.Code(usage)+" "+channels.Escape(clip.Line(description, 120)))
	}
	return list("Pipelines", "There is no pipeline that you may start.", lines)
}

// maxTimeline keeps a long result from flooding the chat.
const maxTimeline = 12 << 10

func (c call) timeline() (Outcome, error) {
	id, err := c.namedRun()
	if err != nil {
		return Outcome{}, err
	}
	text, err := c.service.Timeline(c.ctx, c.order.By, id)
	return Outcome{Text: clip.Head(text, maxTimeline)}, err
}

func (c call) status() (Outcome, error) {
	open, err := c.service.Open(c.ctx, c.order.Conversation)
	if err != nil {
		return Outcome{}, err
	}
	var lines []string
	for _, r := range open {
		lines = append(lines, fmt.Sprintf("%s %s for %s: %s", channels.Code(r.ID), r.Status, view.Took(r.Created, time.Time{}), channels.Escape(clip.Head(r.Title, 60)+" ("+r.By+")")))
	}
	return list("Runs here", "Nothing is running here.", lines)
}

func (c call) approvals() (Outcome, error) {
	waits, err := c.service.Waits(c.ctx, c.order.By, 100)
	if err != nil {
		return Outcome{}, err
	}
	var lines []string
	for _, w := range waits {
		lines = append(lines, fmt.Sprintf("%s %s: %s, asked by %s, expires in %s", channels.Code(w.ID), w.Kind, channels.Code(w.Title), channels.Escape(w.By), view.Took(time.Now(), w.Expires)))
	}
	return list("Waiting for an answer", "Nothing is waiting for you.", lines)
}

func (c call) schedules() (Outcome, error) {
	if verb, name := cut(c.args); strings.EqualFold(verb, "remove") {
		return Outcome{Text: "Removed."}, c.service.RemoveJob(c.ctx, c.order.By, strings.Trim(name, "`"))
	} else if verb != "" {
		return say("Use %s or %s.", channels.Code("/schedules"), channels.Code("/schedules remove NAME"))
	}
	jobs, err := c.service.Jobs(c.ctx, c.order.By, c.order.Chat)
	if err != nil {
		return Outcome{}, err
	}
	var lines []string
	for _, j := range jobs {
		line := fmt.Sprintf("%s %s, next %s", channels.Code(j.Name), channels.Code(j.Schedule), j.Next.Format("Mon 2 Jan 15:04 MST"))
		if j.Task != "" {
			line += channels.Escape(": " + clip.Line(j.Task, 80) + " (" + j.Owner + ")")
		}
		lines = append(lines, line)
	}
	return list("Schedules", `Nothing is scheduled. Ask for something like "every Monday at 8, summarise the week".`, lines)
}

func (c call) cost() (Outcome, error) {
	days, err := strconv.Atoi(cmp.Or(c.args, "7"))
	if err != nil {
		return say("Give a number of days, such as %s.", channels.Code("/cost 30"))
	}
	spend, err := c.service.Costs(c.ctx, c.order.By, days)
	if err != nil {
		return Outcome{}, err
	}
	text := "**Since " + spend.Since + ": " + channels.Escape(spend.Total.String()) + "**"
	for _, section := range spend.Sections() {
		var lines []string
		for _, share := range section.Shares {
			lines = append(lines, channels.Escape(share.Name+": "+share.String()))
		}
		if said, _ := list(section.Heading, "", lines); said.Text != "" {
			text += "\n\n" + said.Text
		}
	}
	return Outcome{Text: text}, nil
}

func (c call) whoami() (Outcome, error) {
	by := c.order.By
	var text string
	if by.Person != "" {
		text = "You are " + channels.Escape(by.Person) + ". "
	}
	if by.ID != "" {
		text += fmt.Sprintf("Your %s id is %s. ", by.Via, channels.Code(by.ID))
	}
	if roles := c.service.Crew().People.Roles(c.ctx, by); len(roles) > 0 {
		return say("%sYour roles: %s.", text, channels.Escape(strings.Join(roles, ", ")))
	}
	return say("%sYou have no roles.", text)
}
