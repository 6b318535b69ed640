package scheduler

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/ledger"
	"github.com/tutti/tutti/internal/run"
)

const (
	warnAt = 0.8
	// slack absorbs the rounding of sums of prices.
	slack = 1e-9
)

func (p *pass) caps() []ledger.Cap {
	if !p.crew.Team.HasBudget() {
		return nil
	}
	caps, err := p.crew.Budget.Caps(p.d.alive, p.state.Request.By, p.state.Request.Spent+p.state.Root.Cost.USD, p.now)
	p.tx.Fail(err)
	// What this pass has journalled is not in the ledger yet.
	var fresh run.Cost
	for _, e := range p.events {
		for _, u := range e.Spent {
			fresh.Add(u)
		}
	}
	for i := range caps {
		if caps[i].Key != "" {
			caps[i].Spent += fresh.USD
		}
	}
	return caps
}

// affordable reports whether a model call that can be done without fits the budgets.
func (p *pass) affordable() bool {
	return !slices.ContainsFunc(p.caps(), func(c ledger.Cap) bool { return c.Spent+slack >= p.limit(c) })
}

func (p *pass) limit(c ledger.Cap) float64 {
	if c.Key == "" {
		return max(c.USD, p.state.Allowance)
	}
	return max(c.USD, p.controls().Raised[c.Key])
}

// afford reports whether a model may be called. At a cap the whole run shares one
// wait for more.
func (p *pass) afford() (_ *run.Result, ok bool) {
	for _, c := range p.caps() {
		for c.Spent+slack >= p.limit(c) {
			if r, ok := p.askForMore(c); !ok {
				return r, false
			}
		}
		if limit := p.limit(c); c.Spent+slack >= warnAt*limit {
			p.warn(c, limit)
		}
	}
	for _, n := range slices.Clone(p.state.Open) {
		if n.Wait != nil && n.Wait.Kind == run.Budget {
			p.decide(n, run.Withdrawn, "there is room in the budget again")
		}
	}
	return nil, true
}

// askForMore reports whether the cap has been raised, by as much again.
func (p *pass) askForMore(c ledger.Cap) (_ *run.Result, ok bool) {
	limit := p.limit(c)
	// A reload can put back a cap whose card was withdrawn when it was lifted.
	f := p.pastWithdrawn(frame{path: "~budget-" + run.Hash([]any{c.Key, limit})[:8]})
	d := p.wait(f, func() run.Wait {
		raised := c.USD * (math.Floor(c.Spent/c.USD+slack) + 1)
		text := fmt.Sprintf("%s of %s is spent, and its cap is %s. Approving raises that to %s.", dollars(c.Spent), c.Name, dollars(limit), dollars(raised))
		return run.Wait{Kind: run.Budget, Text: text, Policy: p.crew.Team.Budgets.Policy, Raise: raised}
	})
	switch {
	case d == nil:
		control.WakeOnChange(p.tx, p.d.queue.String(), p.d.id)
		p.wakeAt(c.Renews)
		return nil, false
	case d.Choice != run.Approve:
		return refusal(f, d, "going over "+c.Name+" of "+dollars(limit)), false
	}
	raised := p.state.Node(f.path).Wait.Raise
	if c.Key == "" {
		p.emit(run.Event{Type: run.Allowed, USD: raised})
		return nil, true
	}
	board := p.controls()
	// Keys start with their period, and those of past months are of no more use.
	kept := maps.Collect(maps.All(board.Raised))
	maps.DeleteFunc(kept, func(key string, _ float64) bool { return key[:7] != c.Key[:7] })
	kept[c.Key], board.Raised = raised, kept
	control.Write(p.tx, board)
	return nil, true
}

// warn says once, in whichever run gets there first, that a cap is near.
func (p *pass) warn(c ledger.Cap, limit float64) {
	key := fmt.Sprint("budget:", c.Key, ":", limit)
	if c.Key == "" {
		key += ":" + p.d.id
	}
	path := "~warning-" + run.Hash(key)[:8]
	if !p.state.Node(path).Began.IsZero() || p.tx.Load(SeenPrefix+key, &Seen{}).Version != 0 {
		return
	}
	MarkSeen(p.tx, key, p.d.id)
	p.emit(run.Event{Type: run.Warned, Path: path, Text: fmt.Sprintf("%.0f%% of %s is spent: %s of %s.", 100*c.Spent/limit, c.Name, dollars(c.Spent), dollars(limit))})
}

// dollars keeps the cents, and as many more digits as a small sum needs.
func dollars(usd float64) string {
	text := strconv.FormatFloat(usd, 'f', 4, 64)
	return "$" + text[:len(text)-2] + strings.TrimRight(text[len(text)-2:], "0")
}
