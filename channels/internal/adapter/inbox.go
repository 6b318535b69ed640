package adapter

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/poke"
)

const (
	// MaxCatchUp is the age past which a missed message stays unanswered. It is
	// well within the time for which a sink knows a repeat.
	MaxCatchUp = 24 * time.Hour

	saveEvery    = 5 * time.Second
	maxStoreWait = 5 * time.Second
)

// Event is a message on a platform that keeps history, not yet translated.
type Event struct {
	// Place is the chat or thread in whose history it stands.
	Place channels.Address
	// Position grows with time, across places.
	Position uint64
	// Opens is the thread that an answer would start, if any.
	Opens channels.Address
	// Read translates it, and reports whether the sink should have it.
	Read func(context.Context) (in channels.Inbound, wanted bool, err error)
}

// History lists a place's messages after a position, oldest first.
type History func(ctx context.Context, place channels.Address, after uint64) ([]Event, error)

// Inbox gets messages into a sink in order, and fills in from history those
// that came while the bot was away.
type Inbox struct {
	ctx     context.Context
	stop    context.CancelFunc
	sink    channels.Sink
	history History
	log     zerolog.Logger
	Health  Health

	marks  bookmarks
	lanes  *lanes
	wake   chan struct{}
	chores sync.WaitGroup
}

// OpenInbox reads the bookmarks, and works until ctx ends or it is closed.
func OpenInbox(ctx context.Context, channel string, sink channels.Sink, history History, log zerolog.Logger) *Inbox {
	x := &Inbox{sink: sink, history: history, log: log, Health: Health{Sink: sink}, lanes: newLanes(), wake: make(chan struct{}, 1)}
	x.ctx, x.stop = context.WithCancel(ctx)
	x.marks = bookmarks{sink: sink, key: channel + "-bookmarks", read: map[channels.Address]uint64{}, behind: map[channels.Address]bool{}}
	_ = Persist(ctx, &x.Health, x.marks.load) // no fault of the store is Fatal
	x.chores.Go(x.sweep)
	x.chores.Go(x.autosave)
	return x
}

// Close gives up what is not stored yet, and saves the bookmarks.
func (x *Inbox) Close() {
	x.stop()
	x.chores.Wait()
	x.lanes.wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(x.ctx), time.Second)
	defer cancel()
	x.save(ctx)
}

// Gap says that messages may have been missed until now.
func (x *Inbox) Gap() {
	x.marks.allBehind()
	x.wakeSweep()
}

// Watch adds a place where the bot has spoken to those that it catches up on.
func (x *Inbox) Watch(place channels.Address, position uint64) { x.marks.add(place, position, false) }

// InTurn runs a job after the chat's earlier messages are stored. It blocks while
// the inbox is full, so a job must not call it.
func (x *Inbox) InTurn(chat string, job func()) { x.lanes.add(chat, job) }

// Add queues a message, and calls done once it is safe to acknowledge.
func (x *Inbox) Add(e Event, done func()) {
	x.InTurn(e.Place.Chat, func() {
		// If history cannot be read now, the sweep tries again: late beats never.
		_ = x.catchUp(e.Place)
		if x.store(e, false) {
			done()
		}
	})
}

// store tries until the sink has the message or the inbox closes.
func (x *Inbox) store(e Event, missed bool) bool {
	for backoff, failed := (Backoff{Max: maxStoreWait}), false; x.ctx.Err() == nil; failed = true {
		err := x.offer(e, missed)
		if err == nil {
			x.marks.advance(e.Place, e.Position)
			if failed {
				x.Health.Report(nil)
			}
			return true
		}
		if x.ctx.Err() == nil {
			x.Health.Report(fmt.Errorf("store a message: %w", err))
			backoff.Wait(x.ctx, RetryAfter(err))
		}
	}
	return false
}

func (x *Inbox) offer(e Event, missed bool) error {
	in, wanted, err := e.Read(x.ctx)
	if Permanent(err) {
		x.log.Warn().Err(err).Stringer("chat", e.Place).Msg("could not read a message")
		return nil
	} else if err != nil || !wanted {
		return err
	}
	if in.Addressed {
		// With a bookmark before it, the message outlives a crash.
		added := x.marks.add(e.Place, e.Position-1, false)
		if e.Opens.Thread != "" && x.marks.add(e.Opens, e.Position, missed) {
			added = true
			x.wakeSweep()
		}
		if added {
			x.save(x.ctx)
		}
	}
	return x.sink.Receive(x.ctx, in)
}

// catchUp runs in the place's lane.
func (x *Inbox) catchUp(place channels.Address) error {
	after, behind := x.marks.setBehind(place, false)
	if !behind {
		return nil
	}
	missed, err := x.history(x.ctx, place, after)
	switch {
	case Permanent(err):
		x.log.Info().Err(err).Stringer("chat", place).Msg("cannot read what was missed")
		x.marks.forget(place)
		return nil
	case err != nil:
		x.marks.setBehind(place, true)
		x.wakeSweep()
		return err
	}
	for _, e := range missed {
		x.store(e, true)
	}
	return nil
}

func (x *Inbox) wakeSweep() {
	poke.Send(x.wake)
}

// sweep catches up one place at a time, to stay within the platform's rate.
func (x *Inbox) sweep() {
	backoff := Backoff{Max: time.Minute}
	for {
		select {
		case <-x.ctx.Done():
			return
		case <-x.wake:
		}
		for _, place := range x.marks.gaps() {
			outcome := make(chan error, 1)
			x.InTurn(place.Chat, func() { outcome <- x.catchUp(place) })
			if err := <-outcome; err == nil {
				backoff.Reset()
			} else if !backoff.Wait(x.ctx, RetryAfter(err)) {
				return
			}
		}
	}
}

func (x *Inbox) autosave() {
	for tick := time.Tick(saveEvery); ; {
		select {
		case <-x.ctx.Done():
			return
		case <-tick:
			x.save(x.ctx)
		}
	}
}

func (x *Inbox) save(ctx context.Context) {
	if err := x.marks.save(ctx); err != nil && ctx.Err() == nil {
		x.log.Warn().Err(err).Msg("could not save how far chats are read")
	}
}
