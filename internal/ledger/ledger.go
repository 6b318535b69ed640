// Package ledger adds up what is spent on models, by UTC day.
package ledger

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
)

// Counters are whole numbers, so money is kept in billionths of a dollar.
const nanos = 1e9

// Account is who spent, for whom and on what.
type Account struct{ Agent, Payer, Pipeline string }

// Line is an account's spend. USD leaves out the tokens of unknown price.
type Line struct {
	Account
	USD            float64
	UnpricedTokens int64
}

// Payer names the person or trigger that a caller's spend counts against.
func Payer(c run.Caller) string {
	if c.IsTrigger() {
		return c.Via + ":" + c.ID
	}
	return c.Identity()
}

// Group names a day's counters.
func Group(day time.Time) string { return "cost/" + day.UTC().Format(time.DateOnly) }

// Charge adds one call's cost to a batch.
func Charge(b *store.Batch, at time.Time, a Account, u model.Usage) {
	unit, amount := "tokens", int64(u.Input+u.Output)
	if u.USD != nil {
		unit, amount = "usd", int64(math.Round(*u.USD*nanos))
	}
	if amount > 0 {
		b.Adds = append(b.Adds, store.Add{Group: Group(at), Name: unit + "\t" + a.Agent + "\t" + a.Payer + "\t" + a.Pipeline, Delta: amount})
	}
}

// Day returns a day's lines, in no order.
func Day(ctx context.Context, db store.Store, day time.Time) ([]Line, error) {
	counters, err := db.Counters(ctx, Group(day))
	lines := make([]Line, 0, len(counters))
	for name, amount := range counters {
		fields := strings.SplitN(name, "\t", 4)
		l := Line{Account: Account{fields[1], fields[2], fields[3]}}
		if fields[0] == "usd" {
			l.USD = float64(amount) / nanos
		} else {
			l.UnpricedTokens = amount
		}
		lines = append(lines, l)
	}
	return lines, err
}
