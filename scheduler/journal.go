package scheduler

import (
	"time"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
)

// journal collects the events of one commit.
type journal struct {
	tx      *store.Tx
	state   *run.State
	crew    *Crew
	now     time.Time
	events  []run.Event
	entries [][]byte
}

func newJournal(tx *store.Tx, state *run.State, crew *Crew) *journal {
	return &journal{tx: tx, state: state, crew: crew, now: time.Now().Round(0)}
}

// emit applies an event at once. Everything that a run stores, shows or sends to
// a model comes from its state, so this is where secrets are masked.
func (j *journal) emit(e run.Event) {
	e.At = j.now
	entry, masked := j.crew.Mask.JSON(j.tx.Encode(&e))
	if masked {
		e = run.Event{}
		j.tx.Fail(store.Decode(entry, &e))
	}
	j.state.Apply(e)
	j.events, j.entries = append(j.events, e), append(j.entries, entry)
}

// flush adds the events to the batch, which then conflicts with any other writer.
func (j *journal) flush(o Observer) {
	j.tx.Appends = append(j.tx.Appends, store.Append{
		Stream: run.Stream(j.state.ID), At: j.state.Length - len(j.entries), Entries: j.entries,
	})
	if len(j.events) > 0 {
		o.Record(j.tx, j.state, j.events)
	}
}
