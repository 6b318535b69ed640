package outbox

import (
	"context"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/store"
)

const failurePrefix = "undelivered/"

// Failure is a delivery that was given up. It is kept until someone resends or
// drops it.
type Failure struct {
	Delivery Delivery  `json:"delivery"`
	Reason   string    `json:"reason"`
	At       time.Time `json:"at"`
}

// Run is the id of the run that the delivery belongs to.
func (f Failure) Run() string { return runOf(f.Delivery.Key) }

func runOf(key string) string {
	id, _, _ := strings.Cut(key, "/")
	return id
}

func (l *lane) giveUp(d Delivery, cause error) func(*store.Tx) {
	l.Log.Error().Err(cause).Str("run", runOf(d.Key)).Str("chat", d.To).Msg("a message cannot be delivered")
	return func(tx *store.Tx) {
		f := Failure{Delivery: d, Reason: cause.Error(), At: time.Now()}
		tx.Save(failurePrefix+d.Key, f)
		l.Failed(tx, f)
	}
}

// Failures returns the newest deliveries that were given up: those of one run,
// or with an empty id of all.
func (o *Outbox) Failures(ctx context.Context, id string, limit int) ([]Failure, error) {
	var failures []Failure
	for item, err := range store.Scan[Failure](ctx, o.Store, store.Range{Prefix: failurePrefix + id, Reverse: true, Limit: limit}) {
		if err != nil {
			return nil, err
		}
		if failures = append(failures, item.Value); len(failures) == limit {
			break
		}
	}
	return failures, nil
}

// Settle forgets the failures of one run or of all, and sends them again if asked
// to. It returns how many there were.
func (o *Outbox) Settle(ctx context.Context, id string, resend bool) (int, error) {
	count := 0
	for item, err := range store.Scan[Failure](ctx, o.Store, store.Range{Prefix: failurePrefix + id}) {
		if err != nil {
			return count, err
		}
		tx := store.Begin(ctx, o.Store)
		if tx.Replace(item.Record, nil); resend {
			o.Post(tx, item.Value.Delivery)
		}
		if err := tx.Commit(); err != nil {
			return count, err
		}
		count++
	}
	return count, nil
}
