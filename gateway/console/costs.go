package console

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/tutti/tutti/gateway/view"
)

const maxShares = 12

// bar is a share with its place in a chart, in percent.
type bar struct {
	view.Share
	X, Y, Width, Height string
}

type breakdown struct {
	Heading string
	Bars    []bar
}

func (v visit) costs() error {
	days, _ := strconv.Atoi(cmp.Or(v.r.FormValue("days"), "30")) // Costs refuses 0.
	spend, err := v.Service.Costs(v.ctx, v.by, days)
	if err != nil {
		return err
	}
	size := func(s view.Share) float64 { return s.USD }
	if spend.Total.USD == 0 {
		size = func(s view.Share) float64 { return float64(s.UnpricedTokens) }
	}
	data := map[string]any{"Days": days, "Total": spend.Total, "All": v.Service.Oversees(v.ctx, v.by)}
	if len(spend.ByDay) > 0 {
		peak := slices.MaxFunc(spend.ByDay, func(a, b view.Share) int { return cmp.Compare(size(a), size(b)) })
		bars := daily(spend, days, size, size(peak))
		data["Peak"], data["Daily"], data["First"], data["Today"] = peak, bars, bars[0], bars[days-1]
		data["Average"] = view.Share{USD: spend.Total.USD / float64(days), UnpricedTokens: spend.Total.UnpricedTokens / int64(days)}
	}
	var breakdowns []breakdown
	for _, section := range []view.Section{{Heading: "By agent", Shares: spend.ByAgent}, {Heading: "By person", Shares: spend.ByPerson}, {Heading: "By pipeline", Shares: spend.ByPipeline}} {
		b := breakdown{Heading: section.Heading}
		for _, share := range section.Shares[:min(len(section.Shares), maxShares)] {
			b.Bars = append(b.Bars, bar{Share: share, Width: percent(size(share), size(spend.Total))})
		}
		breakdowns = append(breakdowns, b)
	}
	data["Breakdowns"] = breakdowns
	return v.render(page{Name: "costs", Title: "Costs", Data: data})
}

// daily has a bar for every day, since a Spend leaves out those that cost nothing.
func daily(spend view.Spend, days int, size func(view.Share) float64, peak float64) []bar {
	first, _ := time.Parse(time.DateOnly, spend.Since) // The service wrote it.
	bars, n := make([]bar, days), float64(days)
	for i := range bars {
		share := view.Share{Name: first.AddDate(0, 0, i).Format(time.DateOnly)}
		if j := slices.IndexFunc(spend.ByDay, func(s view.Share) bool { return s.Name == share.Name }); j >= 0 {
			share = spend.ByDay[j]
		}
		bars[i] = bar{Share: share, X: percent(float64(i)+0.15, n), Width: percent(0.7, n), Y: percent(peak-size(share), peak), Height: percent(size(share), peak)}
	}
	return bars
}
