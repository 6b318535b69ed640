package scheduler

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/classifier"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/team"
)

func (p *pass) controls() *control.Board {
	if p.board == nil {
		p.board = control.Read(p.tx)
	}
	return p.board
}

// permitted reports whether no lock that a person has set, and no freeze, stands in
// a call's way. Neither holds up a clean-up.
func (p *pass) permitted(f frame, n *run.Node, c call) (_ *run.Result, ok bool) {
	if n.Call.Harmless || f.cleanup || n.Call.Policy == nil && n.Call.Lock == "" && f.guard == "" || c.tool == classifier.ScheduleTool {
		return nil, true
	}
	names := []string{c.tool}
	for _, lock := range append(slices.Clip(f.locks), lockName(n.Call.Lock)) {
		if plain(lock) != "" {
			names = append(names, plain(lock))
		}
	}
	f, board := p.unlessObsolete(f), p.controls()
	for _, glob := range slices.Sorted(maps.Keys(board.Locks)) {
		if covers(names, glob) {
			return p.heldUp(f, f.in("~locked").path, glob+" is locked "+board.Locks[glob].String()), false
		}
	}
	p.block(f.in("~locked").path, "")
	var freezes []freeze
	if h := board.Freeze; h != nil {
		freezes = append(freezes, freeze{why: "Frozen " + h.String(), since: h.Since})
	}
	for i := range p.crew.Team.Freezes {
		window := &p.crew.Team.Freezes[i]
		if until, open := window.At(p.now); open && (len(window.Only) == 0 || covers(names, window.Only...)) {
			freezes = append(freezes, freeze{why: "Frozen until " + until.Format("Mon 2 Jan 15:04 MST") + ": " + window.Reason, until: until})
		}
	}
	return p.override(f, n, freezes)
}

// covers reports whether a glob matches one of the names. A lock's name is no path,
// so * must match its slashes too.
func covers(names []string, globs ...string) bool {
	flat := func(s string) string { return strings.ReplaceAll(s, "/", "\x00") }
	return slices.ContainsFunc(globs, func(glob string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return team.Matches([]string{flat(glob)}, flat(name)) })
	})
}

type freeze struct {
	why          string
	since, until time.Time
}

// override reports whether each freeze has been overridden: for this call, or for
// the whole of a locked pipeline, whose steps the file has fixed.
func (p *pass) override(f frame, n *run.Node, freezes []freeze) (_ *run.Result, ok bool) {
	if f.guard != "" {
		f.path = f.guard[1:]
	}
	var current []string
	for _, frozen := range freezes {
		// A step that is stopped withdraws the card that it shares, so the others ask anew.
		here := p.pastWithdrawn(f.in("~override-" + run.Hash([]any{frozen.why, frozen.since})[:8]))
		here, current = p.unlessLate(here), append(current, here.path)
		d := p.wait(here, func() run.Wait {
			return run.Wait{Kind: run.Override, Text: frozen.why, Calls: []run.Call{*n.Call}, Policy: p.crew.Gate.Overriders(n.Call)}
		})
		if d == nil {
			control.WakeOnChange(p.tx, p.d.queue.String(), p.d.id)
			p.wakeAt(frozen.until)
			return nil, false
		}
		if withdrawn(p.state.Node(here.path)) {
			p.wakeAt(p.now)
		}
		if d.Choice != run.Approve {
			return refusal(here, d, "overriding the freeze"), false
		}
	}
	for _, open := range slices.Clone(p.state.Open) {
		if strings.HasPrefix(open.Path, f.in("~override-").path) && !slices.Contains(current, open.Path) && slices.ContainsFunc(open.Wait.Calls, func(c run.Call) bool { return c.Intent() == n.Call.Intent() }) {
			p.decide(open, run.Withdrawn, "the freeze is over")
		}
	}
	return nil, true
}

// unpaused reports whether side effects may start at all.
func (p *pass) unpaused(f frame, n *run.Node) (_ *run.Result, ok bool) {
	path := f.in("~paused").path
	if n.Call.Harmless || p.controls().Pause == nil {
		p.block(path, "")
		return nil, true
	}
	return p.heldUp(p.unlessObsolete(f), path, n.Call.Tool+" waits for /resume. Tutti is paused "+p.controls().Pause.String()), false
}

// heldUp leaves a node waiting until someone changes the controls.
func (p *pass) heldUp(f frame, path, why string) *run.Result {
	if f.stop == nil {
		control.WakeOnChange(p.tx, p.d.queue.String(), p.d.id)
		p.block(path, why)
	}
	return f.stop
}
