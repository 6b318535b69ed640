package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/channels/terminal"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/team"
)

// watcher shows a run as it happens, and takes answers at the prompt.
type watcher struct {
	session
	screen *terminal.Screen
	// prompt says that answers can be read; patient waits for those from elsewhere.
	prompt, patient bool
	// consent, if set, approves every call, and is shown as the reason.
	consent string
	// since is the last event that need not be shown.
	since int
}

// stallCheck is how often a run with an open wait is looked at to see whether
// anything else is still going on.
const stallCheck = 25 * time.Millisecond

// watch returns when the run has ended, or only waits for someone elsewhere.
// Ctrl-C cancels it.
func (w watcher) watch(ctx context.Context, id string) (view.Run, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer w.screen.Clear()
	interrupted, stop := interruptible(ctx)
	defer stop()
	interrupts, events, failure := interrupted.Done(), make(chan view.Event), make(chan error, 1)
	go func() {
		for e, err := range w.client.Events(ctx, id, 0) {
			if err != nil {
				failure <- err
				return
			}
			select {
			case events <- e:
			case <-ctx.Done():
			}
		}
	}()
	var stalled <-chan time.Time
	var asking *dialogue
	held := false               // by a switch that only a person will lift
	passed := map[string]bool{} // the waits that have been shown and dealt with
	for {
		var lines <-chan string
		if asking != nil {
			lines = w.keyboard.Lines()
		}
		select {
		case err := <-failure:
			return view.Run{}, err
		case <-interrupts:
			interrupts, asking = nil, nil
			stop() // A second Ctrl-C ends the program.
			w.screen.Line(terminal.Yellow, "\nCancelling…")
			if err := w.client.Cancel(ctx, id); err != nil && view.CodeOf(err) != view.Conflict {
				return view.Run{}, err
			}
		case e := <-events:
			if e.Type == view.RunFinished {
				return *e.Run, nil
			}
			if e.Type == view.WaitClosed && asking != nil && asking.wait.ID == e.Wait.ID {
				asking = nil
				w.screen.Line(terminal.Plain, "")
			}
			if asking == nil && (e.Seq == 0 || e.Seq > w.since) {
				w.show(e)
			}
			held = held || e.Type == view.RunBlocked && (strings.HasSuffix(e.Path, "~paused") || strings.HasSuffix(e.Path, "~locked"))
			if (e.Wait != nil || held) && stalled == nil {
				stalled = time.After(0)
			}
		case line, ok := <-lines:
			if w.prompt = ok; !ok {
				w.screen.Line(terminal.Plain, "")
			}
			if !ok || asking.hear(ctx, line) {
				asking, stalled = nil, time.After(0)
			}
		case <-stalled:
			if stalled = nil; asking != nil || interrupts == nil {
				continue
			}
			r, err := w.client.Run(ctx, id)
			if err != nil {
				return r, err
			}
			held = held && len(r.Blocked) > 0 && !w.patient
			if i := slices.IndexFunc(r.Waits, func(wait view.Wait) bool { return !passed[wait.ID] }); i >= 0 {
				passed[r.Waits[i].ID] = true
				asking = w.ask(ctx, r.Waits[i])
			} else if (len(r.Waits) > 0 || held) && !w.patient && !slices.ContainsFunc(r.Steps, isRunning) {
				return r, nil
			}
			if held || len(r.Waits) > 0 && (!w.patient || !passed[r.Waits[len(r.Waits)-1].ID]) {
				stalled = time.After(stallCheck)
			}
		}
	}
}

func isRunning(s view.Step) bool { return s.Status == view.Running }

func (w watcher) show(e view.Event) {
	if w.json {
		return
	}
	switch e.Type {
	case view.RunPlanned:
		if p := e.Run.Plan; p != nil {
			w.screen.Line(terminal.Cyan, "Plan: %s", strings.TrimSuffix(cmp.Or(p.Name, string(p.Strategy))+" · "+cmp.Or(e.Run.Fallback, p.Reason), " · "))
		}
	case view.StepStarted, view.StepEnded:
		if s := e.Step; s.Kind != "group" {
			w.screen.Line(statusStyle(s.Status), "%s", stepLine(*s))
		}
	case view.TextWritten:
		w.screen.Live(e.Text)
	case view.EarlyReply:
		w.screen.Markdown("", e.Text)
	case view.RunBlocked:
		w.screen.Line(terminal.Yellow, "%s", e.Text)
	case view.WaitClosed:
		w.screen.Line(terminal.Yellow, "%s.", e.Wait.Outcome)
	}
}

func stepLine(s view.Step) string {
	name := s.Path
	if s.Kind == "call" {
		name, _, _ = strings.Cut(name, "/turn")
		name += " calls " + s.Name
	} else if s.Name != "" && s.Name != s.Path {
		name += " (" + s.Name + ")"
	}
	switch {
	case !s.Status.Over():
		return s.Status.Mark() + " " + name
	case s.Error != "":
		return s.Status.Mark() + " " + name + ": " + strings.SplitN(s.Error, "\n", 2)[0]
	}
	return s.Status.Mark() + " " + name + " · " + view.Took(s.Started, s.Ended)
}

func statusStyle(s view.Status) terminal.Style {
	switch s {
	case view.Completed:
		return terminal.Green
	case view.Failed, view.Cancelled:
		return terminal.Red
	case view.Partial, view.Waiting:
		return terminal.Yellow
	}
	return terminal.Dim
}

// conclude says how a run ended, or how to carry on with it.
func (w watcher) conclude(ctx context.Context, r view.Run) {
	for _, text := range []string{r.Error, r.Note} {
		if text != "" {
			w.screen.Line(statusStyle(r.Status), "%s", text)
		}
	}
	for _, f := range r.Files {
		w.screen.Line(terminal.Dim, "Made %s: tutti runs file %s %s", f.Name, r.ID, f.Name)
	}
	for _, wait := range r.Waits {
		w.screen.Line(terminal.Yellow, "Waiting for %s: %s", awaited(wait), w.answerCommand(ctx, wait))
	}
	w.screen.Line(terminal.Dim, "%s in %s · cost %s · run %s", r.Status, view.Took(r.Created, r.Ended), r.Cost, r.ID)
}

// awaited names those who may answer a wait.
func awaited(wait view.Wait) string {
	var names []string
	for _, name := range wait.From {
		if name == team.Requester {
			name = wait.By
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// answerCommand is what to type to answer a wait. The operator has no name for --as.
func (s session) answerCommand(ctx context.Context, wait view.Wait) string {
	command := "tutti approvals " + wait.Options[0] + " " + wait.ID
	if wait.Kind == "question" {
		command = "tutti approvals answer " + wait.ID + " TEXT"
	}
	switch {
	case !s.client.MayAnswer(ctx, wait.ID):
		return command + " --as NAME"
	case s.as != "":
		return command + " --as " + s.as
	}
	return command
}
