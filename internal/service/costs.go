package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/ledger"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
)

func charge(tx *store.Tx, st *run.State, e run.Event) {
	for _, u := range e.Spent {
		account := ledger.Account{Agent: e.Spender, Payer: ledger.Payer(st.Request.By)}
		if p := st.Plan(); p != nil {
			account.Pipeline = p.Name
		}
		ledger.Charge(&tx.Batch, e.At, account, u)
	}
}

// maxDays is how far back costs are kept.
const maxDays = 400

// Costs breaks down the last days' spend, in UTC: the caller's own, or all of it
// for an admin and in a team that has no admins.
func (s *Service) Costs(ctx context.Context, by run.Caller, days int) (view.Spend, error) {
	if days < 1 || days > maxDays {
		return view.Spend{}, view.Errorf(view.Invalid, "The number of days must be from 1 to %d.", maxDays)
	}
	all := s.Oversees(ctx, by)
	first := time.Now().UTC().AddDate(0, 0, 1-days)
	spend := view.Spend{Since: first.Format(time.DateOnly), ByDay: []view.Share{}, ByAgent: []view.Share{}, ByPerson: []view.Share{}, ByPipeline: []view.Share{}}
	for i := range days {
		day := first.AddDate(0, 0, i)
		lines, err := ledger.Day(ctx, s.Store, day)
		if err != nil {
			return spend, err
		}
		for _, l := range lines {
			if !all && l.Payer != ledger.Payer(by) {
				continue
			}
			spend.Total.USD += l.USD
			spend.Total.UnpricedTokens += l.UnpricedTokens
			addShare(&spend.ByDay, day.Format(time.DateOnly), l)
			addShare(&spend.ByAgent, l.Agent, l)
			addShare(&spend.ByPerson, l.Payer, l)
			addShare(&spend.ByPipeline, l.Pipeline, l)
		}
	}
	for _, shares := range [][]view.Share{spend.ByAgent, spend.ByPerson, spend.ByPipeline} {
		slices.SortFunc(shares, func(a, b view.Share) int {
			return cmp.Or(cmp.Compare(b.USD, a.USD), cmp.Compare(b.UnpricedTokens, a.UnpricedTokens), cmp.Compare(a.Name, b.Name))
		})
	}
	return spend, nil
}

func addShare(shares *[]view.Share, name string, l ledger.Line) {
	if name == "" {
		return
	}
	i := slices.IndexFunc(*shares, func(s view.Share) bool { return s.Name == name })
	if i < 0 {
		i, *shares = len(*shares), append(*shares, view.Share{Name: name})
	}
	(*shares)[i].USD += l.USD
	(*shares)[i].UnpricedTokens += l.UnpricedTokens
}
