package outbox

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/poke"
	"github.com/tutti/tutti/internal/stack"
	"github.com/tutti/tutti/internal/store"
)

// lane sends one chat's deliveries and drafts, one at a time and under a lease.
// Its fields are guarded by the outbox's mutex.
type lane struct {
	*Outbox
	to   string
	poke chan struct{}
	// users counts the lane's goroutine and the batches that are about to wake it.
	users   int
	running bool
	// held is the lease, if this process has it; epoch counts the times it let go.
	held  *store.Task
	epoch int
	// fence is the lease that the work in hand began under, and only the lane's
	// goroutine uses it. It keeps a replica that was paused from undoing its successor's work.
	fence []*store.Task
	// dirty says that there may be stored deliveries.
	dirty   bool
	drafts  map[string]*draft
	trouble string
}

type draft struct {
	Draft
	after time.Time
}

func (o *Outbox) lane(to string) *lane {
	l := o.lanes[to]
	if l == nil {
		l = &lane{Outbox: o, to: to, poke: make(chan struct{}, 1)}
		o.lanes[to] = l
	}
	return l
}

func (l *lane) wake() {
	if !l.running {
		l.running = true
		l.users++
		go l.run()
		return
	}
	poke.Send(l.poke)
}

func (l *lane) leave() {
	if l.users--; l.users == 0 {
		if delete(l.lanes, l.to); len(l.lanes) == 0 {
			l.idle.Broadcast()
		}
	}
}

func (l *lane) run() {
	stack.Grow()
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.ctx.Err() == nil && (l.dirty || len(l.drafts) > 0 && !l.stopping) {
		if l.dirty {
			l.dirty = false
			l.mu.Unlock()
			err := l.flush()
			if err != nil && l.ctx.Err() == nil && !errors.Is(err, store.ErrConflict) {
				l.Log.Warn().Err(err).Str("chat", l.to).Msg("cannot read or write the outbox; trying again")
				l.pause(time.Second, nil)
			}
			if l.mu.Lock(); err != nil {
				l.dirty, l.held = !l.stopping, nil
			}
			continue
		}
		d, wait := l.nextDraft()
		l.mu.Unlock()
		if d != nil {
			l.sketch(d.Draft)
		} else {
			l.pause(wait, l.poke)
		}
		l.mu.Lock()
		l.dirty = l.dirty || l.held != nil // A flush also gives the lease back.
	}
	l.running = false
	l.leave()
}

// pause reports whether the outbox is still going.
func (l *lane) pause(d time.Duration, until <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-until:
	case <-l.ctx.Done():
	}
	return l.ctx.Err() == nil
}

// nextDraft takes the draft that may go now, or says how long to wait for one.
func (l *lane) nextDraft() (*draft, time.Duration) {
	to, now := channels.ParseAddress(l.to), time.Now()
	chat, _ := l.quiet.Get(chatOf(to))
	overall, _ := l.quiet.Get(to.Channel)
	var next *draft
	var wait time.Duration
	for _, d := range l.drafts {
		w := d.after.Sub(now)
		if !d.Urgent {
			w = max(w, chat.Sub(now), overall.Sub(now))
		}
		if next == nil || w < wait || w == wait && d.after.Before(next.after) {
			next, wait = d, w
		}
	}
	if wait > 0 {
		if !next.Urgent { // Chats that wait for the same slot take turns by chance.
			wait += rand.N(20 * time.Millisecond)
		}
		return nil, wait
	}
	delete(l.drafts, next.Key)
	if sender := l.Sender(to.Channel); sender != nil {
		pace := sender.Pace(to)
		l.hush(chatOf(to), pace.Chat)
		l.hush(to.Channel, pace.Overall)
	}
	return next, 0
}

func chatOf(a channels.Address) string { return a.Channel + ":" + a.Chat }

func (l *lane) hush(key string, d time.Duration) {
	if until, _ := l.quiet.Get(key); time.Until(until) < d {
		l.quiet.Add(key, time.Now().Add(d))
	}
}

// take reports whether this process has the lease. If another has, it is woken.
func (l *lane) take() (bool, error) {
	l.mu.Lock()
	held := l.held
	l.mu.Unlock()
	if l.fence = append(l.fence[:0], held); held != nil {
		return true, nil
	}
	var b store.Batch
	task := b.Task(store.Take, queue, l.to, time.Time{})
	err := l.Store.Commit(l.ctx, &b)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fence[0] = task; task.Taken {
		l.held = task
	}
	return task.Taken, err
}

// record stores what has been sent, under the lease. It outlasts an outage of the
// store, since starting over would send the message again.
func (l *lane) record(build func(*store.Tx)) error {
	for {
		tx := store.Begin(l.ctx, l.Store)
		build(tx)
		tx.Leases = l.fence
		err := tx.Commit()
		if err == nil || errors.Is(err, store.ErrConflict) || l.ctx.Err() != nil {
			return err
		}
		l.Log.Warn().Err(err).Str("chat", l.to).Msg("cannot note what was sent; trying again")
		l.pause(time.Second, nil)
	}
}

// flush sends what is stored. The batch that notes the last delivery also drops
// the chat's stream and the lease, unless more has come meanwhile.
func (l *lane) flush() error {
	if held, err := l.take(); !held {
		return err
	}
	cursorKey := cursorPrefix + l.to
	entries, next, length, err := l.unsent()
	if err != nil {
		return err
	}
	note := func(*store.Tx) {}
	save := func() error {
		return l.record(func(tx *store.Tx) {
			note(tx)
			tx.Save(cursorKey, next)
		})
	}
	for i, entry := range entries {
		var d Delivery
		if err := store.Decode(entry, &d); err != nil {
			return err
		}
		if note, err = l.deliver(d); err != nil {
			return err
		}
		if next++; i < len(entries)-1 {
			if err := save(); err != nil {
				return err
			}
		}
	}
	if next >= length {
		err := l.record(func(tx *store.Tx) {
			if note(tx); length > 1 {
				tx.Delete(cursorKey)
			}
			l.finish(tx, length)
		})
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	l.mu.Lock()
	l.dirty = true
	l.mu.Unlock()
	if next == 0 {
		return nil
	}
	return save()
}

// cursorPrefix starts the keys that say how many of a chat's deliveries have been
// sent. There is one only while the chat's stream holds several.
const cursorPrefix = "cursor/"

// unsent returns the oldest deliveries that are left, their position and the stream's length.
func (l *lane) unsent() (entries [][]byte, from, length int, err error) {
	if entries, length, err = l.Store.Read(l.ctx, stream(l.to), -1, 1); err != nil || length <= 1 {
		return entries, 0, length, err
	}
	if _, err = store.Load(l.ctx, l.Store, cursorPrefix+l.to, &from); err == nil {
		entries, length, err = l.Store.Read(l.ctx, stream(l.to), from, 64)
	}
	return entries, from, length, err
}

func (l *lane) finish(tx *store.Tx, length int) {
	tx.Appends = append(tx.Appends, store.Append{Stream: stream(l.to), At: length})
	if length > 0 {
		tx.DropStreams = append(tx.DropStreams, stream(l.to))
	}
	tx.Task(store.Release, queue, l.to, time.Time{})
	l.mu.Lock()
	l.held = nil
	l.epoch++
	l.mu.Unlock()
}
