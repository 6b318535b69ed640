package service

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/cards"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/ledger"
	"github.com/tutti/tutti/internal/outbox"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/scheduler"
	"github.com/tutti/tutti/scheduler/cron"
)

const (
	// An answer past longAnswer also comes as a file, and past maxAnswer only the
	// file holds all of it.
	longAnswer, maxAnswer = 12_000, 100_000
	// maxDraft is how much of an answer streams.
	maxDraft = 8000
	maxFiles = 10
)

// recorder writes what follows from a run's events: messages, indexes and costs.
type recorder struct{ *Service }

// replyKey changes after each card, so that an answer never lands above it.
func replyKey(id string, said int) string { return id + "/reply" + strconv.Itoa(said) }

func progressKey(id string) string { return id + "/progress" }

func (r recorder) Record(tx *store.Tx, st *run.State, events []run.Event) {
	said := st.Said
	for _, e := range events {
		if e.Type == run.Asked || e.Type == run.Replied {
			said--
		}
	}
	for _, e := range events {
		charge(tx, st, e)
		r.auditEvent(tx, st, e)
		switch n := st.Node(e.Path); e.Type {
		case run.Planned:
			if e.Text != "" {
				tx.Committed(func() { r.Log.Warn().Str("run", st.ID).Msg(e.Text) })
			}
		case run.Asked:
			r.say(tx, st, outbox.Delivery{Key: replyKey(st.ID, said)}) // Takes back a streamed preamble.
			r.ask(tx, st, n)
			said++
		case run.Answered:
			if n.Decision == nil {
				r.showCard(tx, st, n, 0, true)
			}
		case run.Nudged:
			r.showCard(tx, st, n, len(n.Cards)-len(e.Wait.Chats), false)
		case run.Warned:
			r.say(tx, st, outbox.Delivery{Key: st.ID + "/" + e.Path, Message: cards.Notice(st, e.Text), Last: true})
			if !strings.Contains(e.Text, ledger.OwnCap) {
				r.announce(tx, announceKey, e.Text, st.Request.Chat)
			}
		case run.Decided:
			tx.Delete(waitPrefix + n.Wait.ID)
			if cards.TakesNextMessage(st, n.Wait) {
				tx.Delete(askingKey(st.Request.Conversation, st.Request.By) + n.Wait.ID)
			}
			r.showCard(tx, st, n, 0, true)
		case run.Blocked:
			r.say(tx, st, outbox.Delivery{Key: st.ID + "/blocked/" + e.Path, Message: cards.Notice(st, e.Text)})
		case run.Replied:
			d := outbox.Delivery{Key: replyKey(st.ID, said), Message: channels.Message{Text: n.Result.Output, ReplyTo: st.Request.ReplyTo}}
			attachIfLong(tx, st, &d, n.Result.Output)
			r.say(tx, st, d)
			said++
		case run.Finished:
			r.finish(tx, st)
		}
	}
	index(tx, st, events)
}

// index keeps the lists of runs up to date.
func index(tx *store.Tx, st *run.State, events []run.Event) {
	has := func(types ...run.Type) bool {
		return slices.ContainsFunc(events, func(e run.Event) bool { return slices.Contains(types, e.Type) })
	}
	if has(run.Accepted, run.Began, run.Asked, run.Nudged, run.Decided, run.Blocked, run.Freed, run.Finished) {
		tx.Save(summaryPrefix+st.ID, summary(st))
	}
	if st.Request.Conversation == "" {
		return
	}
	left := !st.Request.Ordered && has(run.Accepted) ||
		slices.ContainsFunc(events, func(e run.Event) bool { return e.Type == run.Unlocked && e.Path == scheduler.TurnPath })
	if key := openPrefix + st.Request.Conversation + " " + st.ID; left && !has(run.Finished) {
		tx.Set(key, []byte{})
	} else if !left && has(run.Finished) {
		tx.Delete(key)
	}
}

func (r recorder) say(tx *store.Tx, st *run.State, d outbox.Delivery) {
	if d.To = st.Request.Chat; d.To != "" {
		r.outbox.Post(tx, d)
	}
}

func attachIfLong(tx *store.Tx, st *run.State, d *outbox.Delivery, answer string) {
	if len(answer) > longAnswer && st.Request.Chat != "" {
		d.Files = append(d.Files, run.PutFile(&tx.Batch, st.ID, "answer.md", "", []byte(answer)))
		d.Message.Text = clip.Head(d.Message.Text, maxAnswer)
	}
}

func (r recorder) ask(tx *store.Tx, st *run.State, n *run.Node) {
	// If the id is taken, the batch conflicts and the next pass draws another.
	tx.Replace(store.Record{Key: waitPrefix + n.Wait.ID}, tx.Encode(waitRef{Run: st.ID, Path: n.Path}))
	if cards.TakesNextMessage(st, n.Wait) {
		tx.Set(askingKey(st.Request.Conversation, st.Request.By)+n.Wait.ID, []byte{})
	}
	r.showCard(tx, st, n, 0, false)
	id, kind := n.Wait.ID, n.Wait.Kind
	tx.Committed(func() {
		r.Log.Info().Str("run", st.ID).Str("wait", id).Str("kind", string(kind)).Msg("waiting for a person")
	})
}

// showCard posts or edits the copies of a wait's card, from the first given on.
func (r recorder) showCard(tx *store.Tx, st *run.State, n *run.Node, first int, edit bool) {
	crew, card := r.Crew(), cards.Wait(st, n)
	for i := first; i < len(n.Cards); i++ {
		chat := n.Cards[i]
		m, to := card, channels.ParseAddress(chat)
		own := chat == st.Request.Chat
		if own {
			m.ReplyTo = st.Request.ReplyTo
		}
		if private := own && st.Request.Private || to.Chat[0] == '@'; !private && n.Decision == nil {
			m.Mentions = crew.People.Users(to.Channel, n.People)
		}
		r.outbox.Post(tx, outbox.Delivery{To: chat, Key: st.ID + "/" + n.Wait.ID + "/" + strconv.Itoa(i), Message: m, EditOnly: edit})
	}
}

func (r recorder) finish(tx *store.Tx, st *run.State) {
	result, took := st.Root.Result, st.Root.Ended.Sub(st.Root.Began)
	if st.Request.Chat != "" {
		// A longer run may have left a paused replica behind, with a draft of this reply.
		d := outbox.Delivery{Key: replyKey(st.ID, st.Said), Message: cards.Reply(st), Last: took < time.Second}
		if !st.RepliedEarly() {
			attachIfLong(tx, st, &d, result.Output)
		}
		d.Files = append(d.Files, st.Files[max(0, len(st.Files)-maxFiles):]...)
		r.say(tx, st, d)
		if took >= time.Second {
			r.say(tx, st, outbox.Delivery{Key: progressKey(st.ID), Message: cards.Progress(st), EditOnly: true, Last: true})
		}
	}
	if st.Request.Job != "" {
		cron.Ended(tx, st)
		if result.Status == run.Failed && st.Request.By.IsTrigger() {
			r.announce(tx, announceKey, "The job "+st.Request.Job+" failed: "+clip.Line(result.Error, 300), st.Request.Chat)
		}
	}
	r.callBack(tx, st)
	tx.Committed(func() {
		line := r.Log.Info().Str("run", st.ID).Str("status", string(result.Status)).Stringer("took", took.Round(time.Millisecond))
		if result.Error != "" {
			line.Str("error", result.Error)
		}
		line.Msg("run ended")
		if r.Ended != nil {
			r.Ended(st)
		}
	})
}

func (r recorder) Progress(st *run.State, onlyIfShown bool) {
	if st.Request.Chat == "" || st.History == nil || st.Root.Result != nil || time.Since(st.Root.Began) < time.Second {
		return
	}
	card := cards.Progress(st)
	r.outbox.Draft(outbox.Draft{To: st.Request.Chat, Key: progressKey(st.ID), EditOnly: onlyIfShown, Render: func() channels.Message { return card }})
}

func (r recorder) Writing(st *run.State, path string, reply bool) func(string) {
	chat, replyTo, key := st.Request.Chat, st.Request.ReplyTo, replyKey(st.ID, st.Said)
	reply = reply && st.Replied == ""
	shown, write := 0, r.writing(st, path, reply)
	return func(soFar string) {
		write(soFar)
		if !reply || chat == "" || shown > maxDraft && len(soFar) > shown {
			return
		}
		r.outbox.Draft(outbox.Draft{To: chat, Key: key, Urgent: shown == 0, Render: func() channels.Message {
			return channels.Message{Text: clip.Head(r.Crew().Mask.Partial(soFar), maxDraft), ReplyTo: replyTo}
		}})
		shown = len(soFar)
	}
}
