// Package conversation keeps what was said in each chat, and turns it into a
// model's history. Entries are only ever added, so a run can pin what it sees.
package conversation

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
)

const (
	// maxEntries is how long a window grows before its older half is summarised.
	maxEntries = 64
	// maxRead leaves room for the entries that come before a summary is due.
	maxRead = maxEntries + 8
	// maxText bounds each side of an exchange.
	maxText = 32 << 10
)

// Entry is an exchange, half of one, or a marker.
type Entry struct {
	Key    string `json:"-"`
	Run    string `json:"run,omitempty"`
	Who    string `json:"who,omitempty"`
	Asked  string `json:"asked,omitempty"`
	Answer string `json:"answer,omitempty"`
	// Summary stands for everything before it, and Reset hides all that.
	Summary string `json:"summary,omitempty"`
	Reset   bool   `json:"reset,omitempty"`
	// Undo hides the entries of the run with this id.
	Undo string `json:"undo,omitempty"`
}

// Prefix starts the key of every entry.
const Prefix = "talk/"

func prefix(conversation string) string { return Prefix + conversation + " " }

// Add writes an entry, and returns its key.
func Add(tx *store.Tx, conversation string, at time.Time, e Entry) string {
	e.Asked, e.Answer = clip.Middle(e.Asked, maxText), clip.Middle(e.Answer, maxText)
	key := fmt.Sprintf("%s%016x%s", prefix(conversation), at.UnixNano(), e.Run)
	tx.Save(key, e)
	return key
}

// Time is when the entry with this key was written.
func Time(key string) time.Time {
	var nanos int64
	_, _ = fmt.Sscanf(key[strings.LastIndexByte(key, ' ')+1:], "%16x", &nanos) // Add wrote it.
	return time.Unix(0, nanos)
}

// Window is the part of a conversation that a run sees, oldest first.
type Window struct {
	Pin     run.History
	Entries []Entry
}

// Recent reads back to the last summary or reset.
func Recent(ctx context.Context, db store.Store, conversation string) (Window, error) {
	return read(ctx, db, conversation, nil)
}

// Pinned reads what Recent once returned.
func Pinned(ctx context.Context, db store.Store, conversation string, pin run.History) (Window, error) {
	if pin.To == "" {
		return Window{}, nil
	}
	return read(ctx, db, conversation, &pin)
}

func read(ctx context.Context, db store.Store, conversation string, pin *run.History) (Window, error) {
	var w Window
	r := store.Range{Prefix: prefix(conversation), Reverse: true, Limit: maxRead}
	if pin != nil {
		r.After = pin.To + "!" // Just past To, and before a summary that follows it.
	}
	var undone []string
	// Only entries that are shown count, so that undoing pushes no older one out.
	for record, err := range store.Records(ctx, db, r) {
		e := Entry{Key: record.Key}
		if err == nil {
			err = json.Unmarshal(record.Value, &e)
		}
		if err != nil {
			return w, err
		}
		if e.Reset || pin != nil && e.Key < pin.From {
			break
		}
		if w.Pin.From = e.Key; w.Pin.To == "" {
			w.Pin.To = e.Key
		}
		switch {
		case e.Undo != "":
			undone = append(undone, e.Undo)
		case e.Summary != "" && pin != nil && e.Key != pin.From: // Written since.
		case !slices.Contains(undone, e.Run):
			w.Entries = append(w.Entries, e)
		}
		if e.Summary != "" && pin == nil || len(w.Entries) == maxRead {
			break
		}
	}
	slices.Reverse(w.Entries)
	return w, nil
}

func (e Entry) size() int { return len(e.Asked) + len(e.Answer) + len(e.Summary) }

// Overflow returns the older entries that should be summarised for the window to
// stay within room bytes. Taking half at a time keeps prompts stable, and so
// cached, for many turns.
func (w Window) Overflow(room func() int) []Entry {
	if len(w.Entries) == 0 {
		return nil
	}
	budget := room()
	if len(w.Entries) <= maxEntries && len(w.fit(budget)) == len(w.Entries) {
		return nil
	}
	keep := min(len(w.fit(budget/2)), maxEntries/2)
	if old := w.Entries[:len(w.Entries)-keep]; len(old) > 1 || old[0].Summary == "" {
		return old
	}
	return nil
}

// Summarise replaces the window's old entries with a summary.
func (w Window) Summarise(tx *store.Tx, old []Entry, summary string) Window {
	e := Entry{Key: old[len(old)-1].Key + "~", Summary: summary}
	tx.Save(e.Key, e)
	return Window{
		Pin:     run.History{From: e.Key, To: max(e.Key, w.Pin.To)},
		Entries: append([]Entry{e}, w.Entries[len(old):]...),
	}
}

// fit returns the newest entries that take at most budget bytes.
func (w Window) fit(budget int) []Entry {
	for i, e := range slices.Backward(w.Entries) {
		if budget -= e.size(); budget < 0 {
			return w.Entries[i+1:]
		}
	}
	return w.Entries
}

// Messages returns as much of the window as fits in budget bytes, as turns that
// start with the user's and alternate.
func (w Window) Messages(budget int) []model.Message {
	entries := w.fit(budget)
	messages := make([]model.Message, 0, 2*len(entries)+1)
	for _, e := range entries {
		asked, answer := e.turns()
		messages = append(messages, model.Message{Role: model.User, Text: asked}, model.Message{Role: model.Assistant, Text: answer})
	}
	return messages
}

func (e Entry) turns() (asked, answer string) {
	switch {
	case e.Summary != "":
		return "Summarise our conversation so far.", e.Summary
	case e.Asked == "":
		return "(An earlier request has finished.)", e.Answer
	case e.Answer == "":
		return e.Who + ": " + e.Asked, "(This request is still open.)"
	}
	return e.Who + ": " + e.Asked, e.Answer
}

// Transcript writes entries out as text, with each turn cut to limit bytes.
func Transcript(entries []Entry, limit int) string {
	var b strings.Builder
	for _, e := range entries {
		asked, answer := e.turns()
		b.WriteString(clip.Middle(asked, limit) + "\nteam: " + clip.Middle(answer, limit) + "\n")
	}
	return b.String()
}
