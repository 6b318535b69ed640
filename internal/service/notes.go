package service

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/conversation"
	"github.com/tutti/tutti/internal/store"
)

// Notes go into every prompt of their conversation.
const maxNotes, maxNote = 50, 1000

// Notes lists what a conversation has been asked to remember.
func (s *Service) Notes(ctx context.Context, name string) (notes []string, err error) {
	_, err = store.Load(ctx, s.Store, conversation.NotesKey(name), &notes)
	return notes, err
}

// Remember adds a note.
func (s *Service) Remember(ctx context.Context, name, note string) error {
	note = strings.Join(strings.Fields(s.Crew().Mask.Text(note)), " ")
	return s.changeNotes(ctx, name, func(notes []string) ([]string, error) {
		switch {
		case slices.Contains(notes, note):
			return notes, nil
		case len(note) > maxNote || len(notes) >= maxNotes:
			return nil, view.Errorf(view.Invalid, "A conversation keeps %d notes of up to %d characters. Longer ones belong in the team's knowledge.", maxNotes, maxNote)
		}
		return append(notes, note), nil
	})
}

// Forget removes the note with a number or the only one that holds a text, or all.
func (s *Service) Forget(ctx context.Context, name, which string) error {
	return s.changeNotes(ctx, name, func(notes []string) ([]string, error) {
		if strings.EqualFold(which, "all") {
			return nil, nil
		}
		if n, err := strconv.Atoi(which); err == nil && n >= 1 && n <= len(notes) {
			return slices.Delete(notes, n-1, n), nil
		}
		kept := slices.DeleteFunc(slices.Clone(notes), func(note string) bool { return strings.Contains(strings.ToLower(note), strings.ToLower(which)) })
		if len(kept) != len(notes)-1 {
			return nil, view.Errorf(view.Invalid, "That fits %d notes. /remember lists them, and /forget takes a number.", len(notes)-len(kept))
		}
		return kept, nil
	})
}

func (s *Service) changeNotes(ctx context.Context, name string, change func([]string) ([]string, error)) error {
	return store.Update(ctx, s.Store, func(tx *store.Tx) error {
		var notes []string
		record := tx.Load(conversation.NotesKey(name), &notes)
		notes, err := change(notes)
		if len(notes) == 0 {
			tx.Replace(record, nil)
		} else {
			tx.Replace(record, tx.Encode(notes))
		}
		return err
	})
}
