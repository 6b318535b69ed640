package console

import (
	"cmp"
	"path"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
)

const (
	maxRows  = 300
	maxDepth = 4 // of indentation
)

// waterfall is a run's steps as a tree, on one time axis.
type waterfall struct {
	Rows   []row
	Ticks  []string
	Hidden int
}

type row struct {
	view.Step
	Label string
	Depth int
	// X and Width place its bar. The first Waited of that was spent waiting.
	X, Width, Waited string
}

func newWaterfall(r view.Run, now time.Time) waterfall {
	end := cmp.Or(r.Ended, now)
	whole := float64(end.Sub(r.Created))
	w := waterfall{Ticks: []string{"0", view.Took(r.Created, r.Created.Add(end.Sub(r.Created)/2)), view.Took(r.Created, end)}}
	for s, depth := range r.Tree() {
		if len(w.Rows) == maxRows {
			break
		}
		one := row{
			Step: s, Label: path.Base(s.Path), Depth: min(depth, maxDepth),
			X: percent(float64(s.Started.Sub(r.Created)), whole), Width: percent(max(float64(cmp.Or(s.Ended, end).Sub(s.Started)), whole/200), whole),
		}
		if s.Kind == string(run.KindCall) {
			one.Label = s.Name
		}
		if s.Decision != "" {
			one.Waited = percent(float64(s.WaitedMS)*float64(time.Millisecond), whole)
		}
		w.Rows = append(w.Rows, one)
	}
	w.Hidden = len(r.Steps) - len(w.Rows)
	return w
}
