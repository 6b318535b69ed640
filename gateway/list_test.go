package gateway

import (
	"slices"
	"testing"
	"time"

	"github.com/tutti/tutti/gateway/view"
)

func TestAShortListOfWaitsHoldsTheOldest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "{from: ben}")
	w.start(0, false)
	c := w.Operator()
	var runs []string
	for range 12 {
		runs = append(runs, must(c.Start(w.ctx, Request{Agent: "ops", Message: "ship"})))
		w.nextWait(runs[len(runs)-1])
	}
	slices.Sort(runs)
	for _, wait := range must(c.Waits(w.ctx, 3)) {
		if !slices.Contains(runs[:3], wait.Run) {
			t.Errorf("run %d of 12 is listed", slices.Index(runs, wait.Run)+1)
		}
	}
}

func TestEscalationListsARunForThoseItReaches(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "{from: ben, escalate: {after: 20ms, to: [cat]}}")
	w.start(0, false)
	wait, _ := w.nextWait(must(w.Operator().Start(w.ctx, Request{Agent: "ops", Message: "ship"})))
	for tick := time.Tick(time.Millisecond); !w.as("cat").MayAnswer(w.ctx, wait.ID); <-tick {
		w.must(w.ctx.Err())
	}
	for name, want := range map[string]int{"cat": 1, "dan": 0} {
		if got := must(w.as(name).Runs(w.ctx, view.Filter{})); len(got) != want {
			t.Errorf("%s sees %d runs", name, len(got))
		}
	}
}
