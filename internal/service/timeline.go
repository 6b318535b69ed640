package service

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/cards"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/run"
)

// Timeline writes a run up in Markdown, for an incident's report.
func (s *Service) Timeline(ctx context.Context, by run.Caller, id string) (string, error) {
	st, err := s.visible(ctx, by, id)
	if err != nil {
		return "", err
	}
	events, err := run.Read(ctx, s.Store, st.ID, 0)
	if err != nil {
		return "", err
	}
	var b strings.Builder
	fmt.Fprintf(&b, "# %s\n\nRun %s, asked for by %s on %s. Status: %s after %s. Cost: %s.\n\n## Timeline (UTC)\n\n",
		plain(st.Title(), 120), channels.Code(st.ID), plain(st.Request.By.String(), 200), st.Root.Began.UTC().Format("Monday 2 January 2006"),
		st.Status(), view.Took(st.Root.Began, st.Root.Ended), plain(cards.Cost(st.Root.Cost).String(), 100))
	for _, e := range events {
		if text := happened(st.Node(e.Path), e); text != "" {
			fmt.Fprintf(&b, "- **%s** %s\n", e.At.UTC().Format(time.TimeOnly), text)
		}
	}
	if r := st.Root.Result; r != nil {
		fmt.Fprintf(&b, "\n## Result\n\n%s\n", channels.CodeBlock(strings.TrimSpace(r.Error+"\n\n"+r.Output)))
	}
	return b.String(), nil
}

func plain(text string, limit int) string {
	return channels.Escape(cards.Visible(clip.Line(text, limit)))
}

func happened(n *run.Node, e run.Event) string {
	with := func(text, detail string) string { return strings.TrimSuffix(text+": "+plain(detail, 300), ": ") }
	switch e.Type {
	case run.Accepted:
		return with("Request", cmp.Or(e.Request.Text, run.JSON(e.Request.Vars)))
	case run.Ended:
		if n.Step.Kind == run.KindAgent {
			return with(plain(n.Step.Name, 60)+" "+string(e.Result.Status)+" "+channels.Code(n.Path), cmp.Or(e.Result.Error, e.Result.Output))
		}
	case run.Asked:
		return with("Asked "+plain(strings.Join(n.Wait.Policy.From, " or "), 200)+" ("+string(n.Wait.Kind)+")", n.Wait.Title())
	case run.Nudged:
		return with("Sent a "+e.Text, strings.Join(e.Wait.People, ", "))
	case run.Answered:
		return with(plain(e.Answer.By.String(), 200)+" chose "+string(e.Answer.Choice), e.Answer.Text)
	case run.Decided:
		return with(plain(cards.Outcome(e.Decision), 200), e.Decision.Text)
	case run.Launched:
		return "Started " + channels.Code(cards.Visible(clip.Line(n.Call.String(), 500)))
	case run.Returned:
		return with(channels.Code(n.Call.Tool)+" "+string(e.Result.Status), cmp.Or(e.Result.Error, e.Result.Output))
	case run.Blocked, run.Cancelling, run.Obsoleted, run.Warned, run.Voided:
		return plain(e.Text, 300)
	case run.Finished:
		return "The run ended: " + string(e.Result.Status)
	}
	return ""
}
