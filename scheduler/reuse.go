package scheduler

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/team/plan"
)

var withinCall = regexp.MustCompile(`/turn\d+/call\d+`)

// Reusable returns the events that let a new run skip what an old one finished.
// Approvals are never among them. Once a clean-up step has run, neither is
// anything from the first tool on, since that may have been undone.
func Reusable(s *run.State) []run.Event {
	pl := cmp.Or(s.Plan(), s.Request.Plan) // A retry has kept steps before it is planned.
	undone, stuck := false, false
	for _, n := range s.Steps {
		undone = undone || isCleanUp(pl, n.Path)
	}
	if r := s.Root.Result; r != nil {
		stuck = strings.Contains(r.Error, loopStopped)
	}
	var events []run.Event
	for _, n := range s.Steps {
		kind := n.Step.Kind
		if undone && (kind == run.KindTool || kind == run.KindCall) {
			break
		}
		// A group is kept whole, or the attempts that failed before its success would be made again.
		keeps := kind == run.KindAgent || kind == run.KindTool || kind == run.KindQuestion || kind == run.KindGroup && !undone
		switch {
		case !keeps, n.Result == nil, n.Result.Status != run.Completed, withinCall.MatchString(n.Path):
		case stuck && strings.Contains(n.Path, "#"), isCleanUp(pl, n.Path), isSynthesis(pl, n.Path):
		default:
			events = append(events, run.Event{Type: run.Reused, Path: n.Path, Step: n.Step, Result: n.Result})
		}
	}
	return events
}

func isCleanUp(p *plan.Plan, path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		name, _, _ = strings.Cut(name, "#")
		for i := 0; p != nil && i < len(p.Steps); i++ {
			if step := &p.Steps[i]; step.ID == name {
				if step.Standby {
					return true
				}
				p = step.Plan
				break
			}
		}
	}
	return false
}

// isSynthesis finds the step that must be done again if any other is.
func isSynthesis(p *plan.Plan, path string) bool {
	if p == nil {
		return false
	}
	last := p.Steps[len(p.Steps)-1]
	return last.Synthesis && last.ID == path
}
