package ledger

import (
	"context"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/team"
)

// Cap is a limit on spending, and how much of it has gone.
type Cap struct {
	// Key names the cap and its period. It is empty for a run's own cap.
	Key string
	// Name is for people, such as "the team's budget for today".
	Name       string
	USD, Spent float64
	// Renews is when the period ends.
	Renews time.Time
}

// OwnCap is the Name of a run's own cap.
const OwnCap = "this run's budget"

// Budget measures spending against a team's caps. It is safe for concurrent use.
type Budget struct {
	team *team.Team
	db   store.Store
	// own holds the caps of the triggers that have their own, by payer.
	own map[string]team.Caps

	mu sync.Mutex
	// earlier is each payer's spend in this month before the day asOf.
	earlier map[string]float64
	asOf    string
}

// NewBudget returns a team's budget.
func NewBudget(t *team.Team, db store.Store) *Budget {
	b := &Budget{team: t, db: db, own: map[string]team.Caps{}}
	for _, route := range t.Webhooks {
		if route.Budget != nil {
			b.own[Payer(run.Caller{Via: run.ViaWebhook, ID: route.Path})] = *route.Budget
		}
	}
	for name, job := range t.Cron {
		if job.Budget != nil {
			b.own[Payer(run.Caller{Via: run.ViaCron, ID: name})] = *job.Budget
		}
	}
	return b
}

// Caps returns the caps on a run that has spent so much.
func (b *Budget) Caps(ctx context.Context, by run.Caller, spent float64, now time.Time) (caps []Cap, err error) {
	payer, whose, scope, personal := Payer(by), "the team's", "team", b.team.Budgets.Person
	limits, own := b.own[payer]
	if own {
		whose, scope = payer+"'s", payer
	} else {
		limits = b.team.Budgets.Caps
	}
	if by.IsTrigger() {
		personal = 0
	}
	add := func(c Cap) {
		if c.USD > 0 {
			caps = append(caps, c)
		}
	}
	if add(Cap{Name: OwnCap, USD: limits.Run, Spent: spent}); limits.Day+limits.Month+personal == 0 {
		return caps, nil
	}
	day := now.UTC().Truncate(24 * time.Hour)
	today, err := b.spending(ctx, day, day)
	if err != nil {
		return nil, err
	}
	sum := func(spending map[string]float64) (usd float64) {
		for name, amount := range spending {
			if _, apart := b.own[name]; own && name == payer || !own && !apart {
				usd += amount
			}
		}
		return usd
	}
	date, tomorrow := day.Format(time.DateOnly), day.AddDate(0, 0, 1)
	add(Cap{Key: date + " person " + payer, Name: by.String() + "'s budget for today", USD: personal, Spent: today[payer], Renews: tomorrow})
	add(Cap{Key: date + " " + scope, Name: whose + " budget for today", USD: limits.Day, Spent: sum(today), Renews: tomorrow})
	if limits.Month > 0 {
		first := day.AddDate(0, 0, 1-day.Day())
		var earlier map[string]float64
		earlier, err = b.before(ctx, first, day)
		add(Cap{Key: date[:7] + " " + scope, Name: whose + " budget for this month", USD: limits.Month, Spent: sum(earlier) + sum(today), Renews: first.AddDate(0, 1, 0)})
	}
	return caps, err
}

// before reads the days that are over once a day.
func (b *Budget) before(ctx context.Context, first, today time.Time) (map[string]float64, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.asOf != Group(today) {
		earlier, err := b.spending(ctx, first, today.AddDate(0, 0, -1))
		if err != nil {
			return nil, err
		}
		b.earlier, b.asOf = earlier, Group(today)
	}
	return b.earlier, nil
}

func (b *Budget) spending(ctx context.Context, first, last time.Time) (map[string]float64, error) {
	byPayer := map[string]float64{}
	for day := first; !day.After(last); day = day.AddDate(0, 0, 1) {
		lines, err := Day(ctx, b.db, day)
		if err != nil {
			return nil, err
		}
		for _, l := range lines {
			byPayer[l.Payer] += l.USD
		}
	}
	return byPayer, nil
}
