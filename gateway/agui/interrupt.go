package agui

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
)

const cancelled = "cancelled"

type resumeEntry struct {
	InterruptID string `json:"interruptId"`
	Status      string `json:"status" jsonschema:"enum=resolved,enum=cancelled"`
	Payload     any    `json:"payload,omitempty"`
}

// position is how far a client has followed a run. An interrupt's id carries it,
// so any replica can take the resume.
type position struct {
	run     string
	seq     int
	resumed bool
	// covered are the waits that the resume has dealt with.
	covered []string
}

// resume gives the answers. One that comes again, or too late, does nothing.
func (h Handler) resume(ctx context.Context, by run.Caller, entries []resumeEntry) (from position, r view.Run, err error) {
	from.resumed = true
	for _, e := range entries {
		fields := append(strings.SplitN(e.InterruptID, ".", 3), "", "")
		seq, err := strconv.Atoi(fields[1])
		if err != nil || from.run != "" && from.run != fields[0] {
			return from, r, view.Errorf(view.Invalid, "%q is not an interrupt of this run.", clip.Line(e.InterruptID, 80))
		}
		if e.Status != "resolved" && e.Status != cancelled {
			return from, r, view.Errorf(view.Invalid, "A resume's status is resolved or cancelled.")
		}
		from.run, from.seq, from.covered = fields[0], seq, append(from.covered, fields[2])
	}
	if r, err = h.Service.Run(ctx, by, from.run); err != nil {
		return from, r, err
	}
	if from.seq < 1 || from.seq > r.Seq {
		return from, r, view.Errorf(view.Invalid, "That is not an interrupt of this run.")
	}
	for _, w := range r.Waits {
		if i := slices.Index(from.covered, w.ID); i >= 0 {
			if err := h.answer(ctx, by, w, entries[i]); err != nil && view.CodeOf(err) != view.Conflict {
				return from, r, err
			}
		}
	}
	return from, r, nil
}

func (h Handler) answer(ctx context.Context, by run.Caller, w view.Wait, e resumeEntry) error {
	a := run.Answer{By: by, Choice: run.Deny}
	switch {
	case e.Status == cancelled && (w.Kind == string(run.Question) || !h.Service.MayAnswer(ctx, by, w.ID)):
		return h.Service.Cancel(ctx, by, w.Run)
	case e.Status == cancelled:
	case e.Payload == nil: // The client only wants to follow while someone else decides.
		return nil
	default:
		if a.Choice, a.Text = choose(w, e.Payload); !slices.Contains(w.Options, string(a.Choice)) {
			return view.Errorf(view.Invalid, "The payload does not fit the interrupt's responseSchema: %s", run.JSON(responseSchema(w)))
		}
	}
	_, _, err := h.Service.Answer(ctx, w.ID, service.Reply{Answer: a})
	if view.CodeOf(err) == view.Invalid && a.Choice != run.Reply {
		return nil // The choice is valid, so it has been counted before or has expired.
	}
	return err
}

func choose(w view.Wait, payload any) (_ run.Choice, text string) {
	fields, _ := payload.(map[string]any)
	text, _ = fields["comment"].(string)
	text = clip.Head(text, maxContext/2)
	switch run.WaitKind(w.Kind) {
	case run.Question:
		switch answer := fields["answer"].(type) {
		case string:
			return run.Reply, answer
		case []any:
			words := make([]string, len(answer))
			for i, word := range answer {
				words[i] = fmt.Sprint(word)
			}
			return run.Reply, strings.Join(words, ",")
		}
	case run.Outcome:
		choice, _ := fields["choice"].(string)
		return run.Choice(choice), text
	default:
		// What was shown is what runs, so a yes to other arguments is no yes.
		if approved, ok := fields["approved"].(bool); ok && !approved {
			return run.Deny, text
		} else if ok && fields["editedArgs"] == nil {
			return run.Approve, text
		}
	}
	return "", ""
}

func responseSchema(w view.Wait) event {
	text := event{"type": "string"}
	name, properties := "approved", event{"approved": event{"type": "boolean"}, "comment": text}
	switch run.WaitKind(w.Kind) {
	case run.Outcome:
		name, properties = "choice", event{"choice": event{"type": "string", "enum": w.Options}, "comment": text}
	case run.Question:
		if len(w.Choices) > 0 {
			text["enum"] = w.Choices
		}
		if w.Multiple {
			text = event{"type": "array", "items": text, "minItems": 1}
		}
		name, properties = "answer", event{"answer": text}
	}
	return event{"type": "object", "properties": properties, "required": []string{name}, "additionalProperties": false}
}

// unanswered lists the open waits that the client has yet to be asked about.
func (t *translator) unanswered() []view.Event {
	return slices.DeleteFunc(slices.Clone(t.waits), func(e view.Event) bool { return slices.Contains(t.covered, e.Wait.ID) })
}

// interrupt ends the AG-UI run, and leaves Tutti's waiting.
func (t *translator) interrupt() {
	t.wake()
	var interrupts []event
	held := map[*step][]string{}
	for _, e := range t.unanswered() {
		w, id := *e.Wait, fmt.Sprintf("%s.%d.%s", t.run, t.last, e.Wait.ID)
		i := event{
			"id": id, "reason": "confirmation", "message": w.Card, "responseSchema": responseSchema(w),
			"expiresAt": w.Expires.UTC().Format(time.RFC3339), "metadata": event{"wait": w},
		}
		if s := t.above(e.Path, (*step).isCall); w.Kind == string(run.Question) {
			i["reason"] = "input_required"
		} else if s != nil && w.Kind == string(run.Approval) {
			i["reason"], i["toolCallId"] = "tool_call", t.id(s.Path)
		}
		if s := t.subagent(e.Path); s != nil {
			i["subagentRunId"], held[s] = t.id(s.Path), append(held[s], id)
		}
		interrupts = append(interrupts, i)
	}
	for _, s := range slices.Backward(t.steps) {
		outcome := event{"type": "suspended"}
		if held[s] != nil {
			outcome["interruptIds"] = held[s]
		}
		t.close(s, "SUBAGENT_FINISHED", event{"outcome": outcome})
	}
	t.state.Status = view.Waiting
	t.send("STATE_SNAPSHOT", event{"snapshot": t.state})
	t.finished(event{"outcome": event{"type": "interrupt", "interrupts": interrupts}})
}
