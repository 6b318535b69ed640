// Package outbox delivers everything that Tutti says. A delivery is stored in the
// batch that causes it, sent in order within its chat, and retried only here.
package outbox

import (
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/rs/zerolog"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
)

const queue = "outbox"

// Sender is the part of a channel that the outbox uses.
type Sender interface {
	Render(m channels.Message) []channels.Part
	Send(ctx context.Context, to channels.Address, p channels.Part, nonce string) (id string, err error)
	Edit(ctx context.Context, to channels.Address, id string, p channels.Part) error
	Delete(ctx context.Context, to channels.Address, id string) error
	Pace(to channels.Address) channels.Pace
}

// Delivery is something to say.
type Delivery struct {
	To string `json:"to"`
	// Key starts with a run's id. A later delivery with the same key edits.
	Key string `json:"key"`
	// Message, if it is empty, removes what was said under the key.
	Message channels.Message `json:"message,omitzero"`
	Files   []run.File       `json:"files,omitempty"`
	// EditOnly says nothing unless something has been said under the key.
	EditOnly bool `json:"edit_only,omitempty"`
	// Last promises that nothing follows under the key, which saves a write.
	Last bool      `json:"last,omitempty"`
	At   time.Time `json:"at"`
}

// Draft is a passing version of a message. It is not stored, gives way to every
// delivery, and is dropped rather than retried.
type Draft struct {
	To, Key string
	// Render is called, on another goroutine, only if the draft is sent.
	Render   func() channels.Message
	EditOnly bool
	// Urgent marks the start of a reply. It goes out unpaced, since that message
	// would be sent anyway.
	Urgent bool
}

// Options configure an Outbox.
type Options struct {
	Store store.Store
	// Sender returns a channel by name, or nil.
	Sender func(channel string) Sender
	// Failed adds to the batch that gives a delivery up. That batch may drop the
	// chat's stream, so it must not post to the same chat, nor expect any version.
	Failed func(tx *store.Tx, f Failure)
	// Local sends only to the chats that this process posts to.
	Local bool
	Log   zerolog.Logger
}

// Outbox is safe for concurrent use.
type Outbox struct {
	Options
	ctx    context.Context
	cancel context.CancelFunc

	mu    sync.Mutex
	lanes map[string]*lane
	// quiet holds the time of the next progress edit, by chat and by channel.
	quiet    *lru.Cache[string, time.Time]
	stopping bool
	idle     *sync.Cond
	claims   sync.WaitGroup
}

// New starts an outbox, which takes up undelivered messages at once.
func New(opts Options) *Outbox {
	o := &Outbox{Options: opts, lanes: map[string]*lane{}}
	o.ctx, o.cancel = context.WithCancel(context.Background())
	o.quiet, _ = lru.New[string, time.Time](4096) // It fails only for a size below 1.
	o.idle = sync.NewCond(&o.mu)
	o.claims.Go(o.claimLoop)
	return o
}

// Stop sends what it can until ctx ends. The rest stays stored.
func (o *Outbox) Stop(ctx context.Context) {
	defer context.AfterFunc(ctx, o.cancel)()
	o.mu.Lock()
	o.stopping = true
	for _, l := range o.lanes {
		l.wake()
	}
	for len(o.lanes) > 0 {
		o.idle.Wait()
	}
	o.mu.Unlock()
	o.cancel()
	o.claims.Wait()
}

func stream(to string) string { return "out/" + to }

// Post adds a delivery to a batch.
func (o *Outbox) Post(tx *store.Tx, d Delivery) {
	d.At = time.Now()
	tx.Appends = append(tx.Appends, store.Append{Stream: stream(d.To), At: store.Any, Entries: [][]byte{tx.Encode(&d)}})
	task := tx.Task(store.Take, queue, d.To, time.Time{})
	o.mu.Lock()
	l := o.lane(d.To)
	l.users++
	epoch := l.epoch
	o.mu.Unlock()
	tx.Done(func(err error) {
		o.mu.Lock()
		defer o.mu.Unlock()
		if err == nil {
			// If the lane has let go of the lease meanwhile, it must take it anew.
			if task.Taken && l.epoch == epoch {
				l.held = task
			}
			l.dirty = l.dirty || task.Taken
			delete(l.drafts, d.Key)
			l.wake()
		}
		l.leave()
	})
}

// firstWords is how long a reply's draft waits, in case the whole is about to come.
const firstWords = 25 * time.Millisecond

// Draft offers a newer version of a message.
func (o *Outbox) Draft(d Draft) {
	o.mu.Lock()
	defer o.mu.Unlock()
	l := o.lane(d.To)
	if old := l.drafts[d.Key]; old != nil {
		old.Render, old.EditOnly = d.Render, old.EditOnly && d.EditOnly
		return
	}
	if l.drafts == nil {
		l.drafts = map[string]*draft{}
	}
	l.drafts[d.Key] = &draft{Draft: d, after: time.Now().Add(firstWords)}
	l.wake()
}

// Stuck says why deliveries are failing, for each chat that is being retried.
func (o *Outbox) Stuck() map[string]string {
	o.mu.Lock()
	defer o.mu.Unlock()
	stuck := map[string]string{}
	for to, l := range o.lanes {
		if l.trouble != "" {
			stuck[to] = l.trouble
		}
	}
	return stuck
}

func (o *Outbox) claimLoop() {
	limit := 256
	if o.Local {
		limit = 0
	}
	for {
		var again <-chan time.Time
		chats, err := o.Store.Claim(o.ctx, queue, limit)
		if err != nil {
			again = time.After(time.Second)
		}
		o.mu.Lock()
		for _, to := range chats {
			l := o.lane(to)
			l.dirty = true
			l.wake()
		}
		o.mu.Unlock()
		if limit > 0 && len(chats) >= limit {
			continue
		}
		select {
		case <-o.Store.Due(queue):
		case <-again:
		case <-o.ctx.Done():
			return
		}
	}
}
