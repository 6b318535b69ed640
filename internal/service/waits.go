package service

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/cards"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/scheduler/gate"
)

const (
	waitPrefix = "wait/"
	// askingPrefix lists the questions that a person's next message answers.
	askingPrefix = "asking/"
)

// waitRef finds an open wait by its id.
type waitRef struct {
	Run  string `json:"run"`
	Path string `json:"path"`
}

func askingKey(conversation string, by run.Caller) string {
	return askingPrefix + conversation + " " + by.Identity() + " "
}

// Reply is an answer to a wait. Pick, counted from 1, stands for the text of one
// of a question's choices.
type Reply struct {
	run.Answer
	Pick int
}

// Answer gives an answer to an open wait, and says in words what came of it.
func (s *Service) Answer(ctx context.Context, id string, r Reply) (view.Wait, string, error) {
	st, n, err := s.wait(ctx, id)
	if err != nil {
		return view.Wait{}, "", err
	}
	if r.Pick > 0 && r.Pick <= len(n.Wait.Choices) {
		r.Text = n.Wait.Choices[r.Pick-1]
	}
	if len(r.Text) > maxText {
		return view.Wait{}, "", view.Errorf(view.Invalid, "That is over 1 MB of text.")
	}
	if n.Wait.Kind == run.Outcome && r.Choice == run.Deny {
		r.Choice = run.Abort
	}
	decision, err := s.scheduler.Answer(ctx, st.ID, n.Path, r.Answer)
	if _, refused := errors.AsType[*gate.Refusal](err); refused && n.Wait.Kind != run.Question {
		err = cmp.Or(s.auditRefusal(ctx, st, n, r.Answer, err), err)
	}
	if err != nil {
		return view.Wait{}, "", public(err)
	}
	s.Log.Info().Str("run", st.ID).Str("wait", n.Wait.ID).Stringer("by", r.By).Str("choice", string(r.Choice)).Msg("answered")
	n.Answers, n.Decision = append(n.Answers, r.Answer), decision
	said := "Counted. It needs someone else too."
	if decision != nil {
		said = cards.Outcome(decision) + "."
	} else if r.Choice == run.Toggle {
		said = "Picked: " + strings.Join(n.Picked(), ", ")
	}
	return s.waitView(st, n), said, nil
}

func (s *Service) wait(ctx context.Context, id string) (*run.State, *run.Node, error) {
	var ref waitRef
	record, err := store.Load(ctx, s.Store, waitPrefix+strings.ToLower(strings.TrimSpace(id)), &ref)
	if err != nil {
		return nil, nil, err
	}
	if record.Version == 0 {
		return nil, nil, view.Errorf(view.Conflict, "That is no longer waiting for an answer. If you typed its id, check it.")
	}
	st, err := s.load(ctx, ref.Run)
	if err != nil {
		return nil, nil, err
	}
	return st, st.Node(ref.Path), nil
}

// Asking returns the id of the question that this person's next message in the
// conversation answers, if there is exactly one.
func (s *Service) Asking(ctx context.Context, conversation string, by run.Caller) (string, error) {
	prefix := askingKey(conversation, by)
	records, err := s.Store.Range(ctx, store.Range{Prefix: prefix, Limit: 2})
	if err != nil || len(records) != 1 {
		return "", err
	}
	return strings.TrimPrefix(records[0].Key, prefix), nil
}

// Waits lists open waits that the caller may answer or has caused, oldest first.
// An admin sees all.
func (s *Service) Waits(ctx context.Context, by run.Caller, limit int) ([]view.Wait, error) {
	waits, admin := []view.Wait{}, s.IsAdmin(ctx, by)
	for ref, err := range s.openWaits(ctx) {
		var st *run.State
		if err == nil {
			st, err = run.Load(ctx, s.Store, ref.Run)
		}
		if errors.Is(err, run.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		if n := st.Node(ref.Path); n.Decision == nil && (admin || s.Crew().People.Same(by, st.Request.By) || s.mayAnswer(ctx, by, st, n)) {
			if waits = append(waits, s.waitView(st, n)); len(waits) == limit {
				break
			}
		}
	}
	slices.SortFunc(waits, func(a, b view.Wait) int { return a.Opened.Compare(b.Opened) })
	return waits, nil
}

// sortedWaits is how many open waits are put in order at a time. Their keys are
// random, and sorting them all would slow every list down.
const sortedWaits = 2000

// openWaits yields those of the oldest runs first.
func (s *Service) openWaits(ctx context.Context) iter.Seq2[waitRef, error] {
	return func(yield func(waitRef, error) bool) {
		for page, err := range store.Pages(ctx, s.Store, store.Range{Prefix: waitPrefix, Limit: sortedWaits}) {
			if err != nil {
				yield(waitRef{}, err)
				return
			}
			slices.SortFunc(page, func(a, b store.Record) int { return bytes.Compare(a.Value, b.Value) }) // Each starts with its run's id.
			for _, record := range page {
				var ref waitRef
				if err := store.Decode(record.Value, &ref); !yield(ref, err) {
					return
				}
			}
		}
	}
}

// MayAnswer reports whether the caller's answer to an open wait would count.
func (s *Service) MayAnswer(ctx context.Context, by run.Caller, id string) bool {
	st, n, err := s.wait(ctx, id)
	return err == nil && s.mayAnswer(ctx, by, st, n)
}

func (s *Service) mayAnswer(ctx context.Context, by run.Caller, st *run.State, n *run.Node) bool {
	g := s.Crew().Gate
	return g.MayAnswer(ctx, st.Request.By, g.Asks(st, n), by)
}

func (s *Service) waitView(st *run.State, n *run.Node) view.Wait {
	w, policy := n.Wait, s.Crew().Gate.Asks(st, n)
	v := view.Wait{
		ID: w.ID, Run: st.ID, Kind: string(w.Kind), By: st.Request.By.String(), Title: cards.Title(w), Card: cards.Wait(st, n).Text,
		Choices: w.Choices, Multiple: w.Multiple, From: policy.From, Quorum: max(policy.Quorum, 1), Opened: n.Began, Expires: w.Expires,
	}
	v.Calls = callViews(w.Calls...)
	for _, option := range w.Options() {
		if option != run.Toggle {
			v.Options = append(v.Options, string(option))
		}
	}
	if n.Decision != nil {
		v.Outcome = cards.Outcome(n.Decision)
	}
	return v
}
