package scheduler

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tutti/tutti/internal/agent"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/conversation"
	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/internal/run"
)

// TurnPath is the node that holds the run's place in its conversation.
const TurnPath = "~turn"

// ConversationLock is the name of the lock that orders a conversation's runs.
func ConversationLock(name string) string { return "chat " + name }

// takeTurn reports whether the runs before this one in its conversation are over,
// or waiting for someone.
func (p *pass) takeTurn() bool {
	req := &p.state.Request
	if !req.Ordered || p.state.History != nil {
		return true
	}
	name := ConversationLock(req.Conversation)
	if limit := p.crew.Team.Limits.Queue; p.d.fresh && len(p.lock(name).queue) > limit {
		p.tx.Fail(fmt.Errorf("%w in this conversation (the limit is %d)", ErrBusy, limit))
	}
	return p.acquire(TurnPath, name)
}

// recall pins the history that the run sees, summarising it first if it is long.
func (p *pass) recall(f frame) bool {
	s := p.state
	if s.History != nil {
		return true
	}
	e := run.Event{Type: run.Began, History: &run.History{}}
	if s.Request.Ordered {
		w, err := conversation.Recent(p.d.alive, p.d.Store, s.Request.Conversation)
		p.tx.Fail(err)
		m := p.crew.Models[p.crew.Team.Principal.Model]
		if old := w.Overflow(m.HistoryBudget); len(old) > 0 && p.affordable() {
			type summary struct {
				text  string
				spent []model.Usage
			}
			got, ok := await(p, f, "~summary"+old[len(old)-1].Key, func() func(context.Context) summary {
				return func(ctx context.Context) (s summary) {
					s.text, s.spent = agent.Summarise(ctx, m, conversation.Transcript(old, 4000))
					return s
				}
			})
			if !ok {
				return false
			}
			w, e.Spent, e.Spender = w.Summarise(p.tx, old, p.crew.Mask.Text(got.text)), got.spent, "summary"
		}
		p.d.window, *e.History = &w, w.Pin
	}
	if name := s.Request.Conversation; name != "" {
		p.tx.Load(conversation.NotesKey(name), &e.History.Notes)
	}
	p.emit(e)
	return true
}

func (p *pass) history() conversation.Window {
	if p.d.window == nil {
		w, err := conversation.Pinned(p.d.alive, p.d.Store, p.state.Request.Conversation, *p.state.History)
		p.tx.Fail(err)
		p.d.window = &w
	}
	return *p.d.window
}

// leaveConversation lets the next run in. Without an answer, it leaves word that
// the request is still open, and the answer follows in an entry of its own.
func (p *pass) leaveConversation(answer string) {
	s := p.state
	req := &s.Request
	first := s.Node(TurnPath).Lock != "" || !req.Ordered && !s.Reported
	if req.Conversation == "" || !first && answer == "" {
		return
	}
	entry := conversation.Entry{Run: s.ID, Answer: answer}
	if first {
		entry.Who, entry.Asked = cmp.Or(req.By.Person, req.By.String()), s.Title()
		for _, f := range req.Files {
			entry.Asked += " [attached " + f.Name + "]"
		}
	}
	if answer == "" && !req.Ordered {
		// People will ask about an alert while its fix waits for them.
		entry.Answer = findings(s)
		p.emit(run.Event{Type: run.Reported})
	}
	if !req.DryRun && !req.Aside {
		conversation.Add(p.tx, req.Conversation, p.now, entry)
	}
	p.release(TurnPath)
}

func findings(s *run.State) string {
	text := "(This request is still open.)"
	for _, n := range s.Steps {
		if n.Step.Kind == run.KindAgent && n.Result != nil {
			text += "\n\n" + n.Step.Name + ": " + clip.Middle(n.Result.Output, 4000)
		}
	}
	for _, n := range s.Open {
		if n.Wait != nil {
			text += "\n\nIt waits for a person: " + n.Wait.Title()
		}
	}
	return text
}
