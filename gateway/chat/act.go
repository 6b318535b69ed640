package chat

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
)

func say(format string, args ...any) (Outcome, error) {
	return Outcome{Text: fmt.Sprintf(format, args...)}, nil
}

func (c call) start() (Outcome, error) {
	id, _, err := c.service.Start(c.ctx, c.order)
	return Outcome{Run: id}, err
}

func (c call) plan() (Outcome, error) {
	if c.args == "" {
		return say("Write the request after it, such as %s.", channels.Code("/plan review the release notes"))
	}
	c.order.Text, c.order.DryRun = c.args, true
	return c.start()
}

func (c call) run() (_ Outcome, err error) {
	name, rest := cut(c.args)
	if name == "" {
		return c.pipelines()
	}
	if c.order.Vars, err = assignments(rest); err != nil {
		return Outcome{}, err
	}
	c.order.Pipeline, c.order.Text, c.order.ReadThread = name, "", false
	return c.start()
}

func (c call) cancel() (Outcome, error) {
	by := c.order.By
	if c.args != "" {
		return Outcome{Text: "Cancelling."}, c.service.Cancel(c.ctx, by, c.args)
	}
	open, err := c.service.Open(c.ctx, c.order.Conversation)
	if err != nil {
		return Outcome{}, err
	}
	count := 0
	// The newest go first, so that none starts when the one before it ends.
	for _, o := range slices.Backward(open) {
		if o.Identity != by.Identity() {
			continue
		}
		if err := c.service.Cancel(c.ctx, by, o.ID); err == nil {
			count++
		} else if view.CodeOf(err) != view.Conflict {
			return Outcome{}, err
		}
	}
	switch {
	case count == 1:
		return say("Cancelling.")
	case count > 1:
		return say("Cancelling %d runs.", count)
	case len(open) > 0:
		return say("None of the runs here is yours. %s shows them, and an admin can use %s.", channels.Code("/status"), channels.Code("/cancel RUN"))
	}
	return say("Nothing is running here.")
}

// namedRun is the run that a command names, or else the last to end in its conversation.
func (c call) namedRun() (string, error) {
	if c.args != "" {
		return c.args, nil
	}
	return c.service.LastRun(c.ctx, c.order.Conversation)
}

func (c call) retry() (Outcome, error) {
	id, err := c.namedRun()
	if err != nil {
		return Outcome{}, err
	}
	id, err = c.service.Retry(c.ctx, c.order.By, id)
	return Outcome{Text: "Retrying, as " + channels.Code(id) + ".", Run: id}, err
}

func (c call) reset() (Outcome, error) {
	return Outcome{Text: "Starting afresh. I won't look at what was said before."}, c.service.Reset(c.ctx, c.order.Conversation)
}

func (c call) undo() (Outcome, error) {
	asked, err := c.service.Undo(c.ctx, c.order.By, c.order.Conversation)
	return Outcome{Text: "I have gone back to before " + channels.Code(asked) + ". Whatever its tools did stays done."}, err
}

func (c call) remember() (Outcome, error) {
	if c.args != "" {
		return Outcome{Text: "Noted."}, c.service.Remember(c.ctx, c.order.Conversation, c.args)
	}
	notes, err := c.service.Notes(c.ctx, c.order.Conversation)
	if err != nil || len(notes) == 0 {
		return Outcome{Text: "There are no notes here. Write one after the command."}, err
	}
	text := "**Notes**"
	for i, note := range notes {
		text += fmt.Sprintf("\n%d. %s", i+1, channels.Escape(note))
	}
	return Outcome{Text: text}, nil
}

func (c call) forget() (Outcome, error) {
	if c.args == "" {
		return say("Say which note. %s lists them.", channels.Code("/remember"))
	}
	return Outcome{Text: "Forgotten."}, c.service.Forget(c.ctx, c.order.Conversation, c.args)
}

func answer(choice run.Choice) func(call) (Outcome, error) {
	return func(c call) (Outcome, error) {
		id, text := cut(c.args)
		if id == "" {
			return say("Give the id from the card. %s lists them.", channels.Code("/approvals"))
		}
		a := run.Answer{By: c.order.By, Choice: choice, Text: text, Press: c.order.Key}
		_, said, err := c.service.Answer(c.ctx, strings.Trim(id, "`"), service.Reply{Answer: a})
		return Outcome{Text: channels.Escape(said)}, err
	}
}
