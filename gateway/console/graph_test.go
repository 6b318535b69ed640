package console

import (
	"testing"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/team/plan"
)

func TestACleanUpStepFollowsEveryStepThatRunsIt(t *testing.T) {
	steps := []plan.Step{{ID: "build"}, {ID: "ship", DependsOn: []string{"build"}}, {ID: "announce"}, {ID: "tidy", Standby: true}}
	steps[1].OnError.Run, steps[2].OnError.Run = "tidy", "tidy"
	boxes := newGraph(view.Run{Plan: &plan.Plan{Steps: steps}}).Boxes
	if ship, tidy := boxes[1], boxes[3]; tidy.X <= ship.X {
		t.Errorf("tidy is drawn at %d, and ship at %d", tidy.X, ship.X)
	}
}
