package service

import (
	"context"
	"slices"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/conversation"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
)

const threadPrefix = "thread/"

// Thread is who talks in a thread that the bot has been called into.
type Thread struct {
	// Partner is the user who called it, and Crowded says that others have spoken.
	Partner string    `json:"partner"`
	Crowded bool      `json:"crowded,omitempty"`
	At      time.Time `json:"at"`
}

// Hear notes that a user has spoken in a thread, and returns the thread as it was
// before. The bot joins a thread only when it is addressed.
func (s *Service) Hear(ctx context.Context, chat, user string, addressed bool) (before Thread, err error) {
	err = store.Update(ctx, s.Store, func(tx *store.Tx) error {
		before = Thread{}
		record := tx.Load(threadPrefix+chat, &before)
		after := before
		switch {
		case before.Partner == "" && !addressed:
			return nil
		case before.Partner == "":
			after.Partner = user
		case before.Partner != user:
			after.Crowded = true
		}
		if after != before || time.Since(before.At) > 24*time.Hour {
			after.At = time.Now()
			tx.Replace(record, tx.Encode(after))
		}
		return nil
	})
	return before, err
}

// Reset starts a conversation afresh. Nothing is deleted.
func (s *Service) Reset(ctx context.Context, name string) error {
	tx := store.Begin(ctx, s.Store)
	conversation.Add(tx, name, time.Now(), conversation.Entry{Reset: true})
	return tx.Commit()
}

// Move carries a conversation's history and notes over to a chat's new id.
func (s *Service) Move(ctx context.Context, from, to string) error {
	if there, err := conversation.Recent(ctx, s.Store, to); err != nil || len(there.Entries) > 0 {
		return err
	}
	w, err := conversation.Recent(ctx, s.Store, from)
	tx := store.Begin(ctx, s.Store)
	tx.Fail(err)
	for _, e := range w.Entries {
		conversation.Add(tx, to, conversation.Time(e.Key), e)
	}
	var notes []string
	if old := tx.Load(conversation.NotesKey(from), &notes); old.Version != 0 {
		tx.Replace(old, nil)
		var newer []string
		tx.Load(conversation.NotesKey(to), &newer)
		tx.Save(conversation.NotesKey(to), append(notes, newer...))
	}
	return tx.Commit()
}

// Undo hides a conversation's last exchange from later runs, and returns what it asked.
func (s *Service) Undo(ctx context.Context, by run.Caller, name string) (string, error) {
	id, err := s.LastRun(ctx, name)
	if err != nil {
		return "", err
	}
	st, err := s.steward(ctx, by, id)
	if err != nil {
		return "", err
	}
	tx := store.Begin(ctx, s.Store)
	conversation.Add(tx, name, time.Now(), conversation.Entry{Undo: id})
	return clip.Line(st.Title(), 80), tx.Commit()
}

// LastRun returns the id of the run that last ended in a conversation.
func (s *Service) LastRun(ctx context.Context, name string) (string, error) {
	w, err := conversation.Recent(ctx, s.Store, name)
	if err != nil {
		return "", err
	}
	for _, e := range slices.Backward(w.Entries) {
		if e.Answer != "" {
			return e.Run, nil
		}
	}
	return "", view.Errorf(view.NotFound, "No run has ended in this conversation.")
}
