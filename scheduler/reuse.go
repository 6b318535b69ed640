package scheduler

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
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
	undone, stuck := cleanedUp(s, pl), stuckRounds(s, pl)
	called := map[string]bool{}
	for _, n := range s.Steps {
		if n.Step.Kind == run.KindCall {
			called[caller(n.Path)] = true
		}
	}
	var events []run.Event
	for _, n := range s.Steps {
		kind := n.Step.Kind
		if undone && (kind == run.KindTool || called[n.Path]) {
			break
		}
		// A group is kept whole, or the attempts that failed before its success would be made again.
		keeps := kind == run.KindAgent || kind == run.KindTool || kind == run.KindQuestion || kind == run.KindGroup && !undone
		// An agent's calls go with it, so that a later clean-up knows that it made some.
		step := s.Node(caller(n.Path))
		if step != n {
			keeps = kind == run.KindCall
		}
		switch {
		case !keeps, n.Result == nil, step.Result == nil, step.Result.Status != run.Completed:
		case slices.ContainsFunc(stuck, func(round string) bool { return strings.HasPrefix(n.Path, round) }):
		case isCleanUp(pl, step.Path), isSynthesis(pl, step.Path):
		default:
			events = append(events, run.Event{Type: run.Reused, Path: n.Path, Step: n.Step, Result: n.Result})
		}
	}
	for _, n := range slices.Backward(s.Steps) { // Inner steps first, while their paths still hold.
		if n.Step.Kind == run.KindGroup && (n.Result == nil || n.Result.Status != run.Completed) {
			events = furthestAttempt(s, frame{path: n.Path}, events)
		}
	}
	return events
}

// caller is the path of the agent step that a call is within, or else path itself.
func caller(path string) string {
	if at := withinCall.FindStringIndex(path); at != nil {
		return path[:at[0]]
	}
	return path
}

// cleanedUp reports whether a clean-up step got as far as doing anything.
func cleanedUp(s *run.State, pl *plan.Plan) bool {
	return slices.ContainsFunc(s.Starts, func(n *run.Node) bool { return isCleanUp(pl, n.Path) }) ||
		slices.ContainsFunc(s.Steps, func(n *run.Node) bool {
			return n.Step.Kind == run.KindAgent && n.Cost.Calls > 0 && isCleanUp(pl, n.Path)
		})
}

// stuckRounds returns how the paths start in the later rounds of each loop that
// stopped. Kept, those rounds would only stop it again.
func stuckRounds(s *run.State, pl *plan.Plan) (prefixes []string) {
	if r := s.Root.Result; r == nil || !strings.Contains(r.Error, loopStopped) {
		return nil
	}
	for _, n := range s.Steps {
		parent := n.Path[:strings.LastIndexByte(n.Path, '/')+1]
		in, step := stepAt(pl, n.Path)
		if step == nil || step.OnFail == nil || n.Path != parent+step.ID {
			continue
		}
		var failures []plan.Verdict
		for r := n.Result; r != nil && r.OK(); r = s.Node(n.Path + "#" + strconv.Itoa(len(failures)+1)).Result {
			verdict, err := plan.ParseVerdict(r.Output)
			if err != nil || verdict.Passed {
				break
			}
			failures = append(failures, verdict)
		}
		if len(failures) > 0 && step.OnFail.Stop(failures) != "" {
			for _, id := range in.LoopBody(step.ID) {
				prefixes = append(prefixes, parent+id+"#")
			}
		}
	}
	return prefixes
}

// furthestAttempt keeps, of a step's attempts, only the one that finished most,
// and makes it the first.
func furthestAttempt(s *run.State, f frame, events []run.Event) []run.Event {
	if s.Node(f.nth("try", 2).path).Step == nil {
		return events
	}
	at := slices.IndexFunc(events, func(e run.Event) bool { return strings.HasPrefix(e.Path, f.path+"/") })
	var best []run.Event
	for try := 1; s.Node(f.nth("try", try).path).Step != nil; try++ {
		var kept []run.Event
		events = slices.DeleteFunc(events, func(e run.Event) bool {
			rest, within := strings.CutPrefix(e.Path, f.nth("try", try).path+"/")
			if within {
				e.Path = f.nth("try", 1).in(rest).path
				kept = append(kept, e)
			}
			return within
		})
		if len(kept) >= len(best) {
			best = kept
		}
	}
	return slices.Insert(events, max(at, 0), best...)
}

func isCleanUp(p *plan.Plan, path string) bool {
	_, step := stepAt(p, path)
	return step != nil && step.Standby
}

// stepAt returns the innermost step that path is within, and that step's plan. It
// looks no deeper than a clean-up step.
func stepAt(p *plan.Plan, path string) (in *plan.Plan, step *plan.Step) {
	for name := range strings.SplitSeq(path, "/") {
		if p == nil || step != nil && step.Standby {
			break
		}
		name, _, _ = strings.Cut(name, "#")
		if i := slices.IndexFunc(p.Steps, func(s plan.Step) bool { return s.ID == name }); i >= 0 {
			in, step = p, &p.Steps[i]
			p = step.Plan
		}
	}
	return in, step
}

// isSynthesis finds the step that must be done again if any other is.
func isSynthesis(p *plan.Plan, path string) bool {
	if p == nil {
		return false
	}
	last := p.Steps[len(p.Steps)-1]
	return last.Synthesis && last.ID == path
}
