package scheduler

import (
	"cmp"
	"encoding/json"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/team/plan"
)

// fanOut is how many of a for_each's items are in progress at once.
const fanOut = 16

// fan is how far a for_each has come. Like a graph, it follows from the journal.
type fan struct {
	items, outputs []any
	// open holds the items in progress, and next is the first not yet begun.
	open []int
	next int
	// failure is that of the first item to fail, and stop of the first to be stopped.
	// A refusal gives way to a real failure, which needs its clean-up.
	failure, stop *run.Result
}

func newFan(t task) (*fan, *run.Result) {
	value, err := plan.Eval(t.ForEach, t.scope)
	items, ok := value.([]any)
	switch {
	case err != nil:
		return nil, failed("for_each: %s", err)
	case !ok:
		return nil, failed("for_each needs a list, and %s is not one", t.ForEach)
	case len(items) > t.MaxItems:
		return nil, failed("for_each has %d items, and max_items is %d", len(items), t.MaxItems)
	}
	return &fan{items: items, outputs: make([]any, len(items))}, nil
}

func (p *pass) each(f frame, t task) *run.Result {
	all := p.d.fans[f.path]
	if all == nil {
		var r *run.Result
		if all, r = newFan(t); r != nil {
			return r
		}
		if p.d.fans == nil {
			p.d.fans = map[string]*fan{}
		}
		p.d.fans[f.path] = all
	}
	f.reply = false
	// A failure makes one more sweep, to stop the items that came before it.
	for again := true; again; {
		before := all.failure
		p.sweepItems(f, t, all)
		again = all.failure != before
	}
	if len(all.open) > 0 {
		return nil
	}
	r := *cmp.Or(all.failure, all.stop, completed(""))
	r.Output = run.JSON(all.outputs)
	return &r
}

func (p *pass) sweepItems(f frame, t task, all *fan) {
	n, earlier := p.state.Node(f.path), all.open
	all.open = nil
	work := func(i int) {
		// Once an item has failed, no other starts, unless the step may be skipped.
		// That is journalled, since a replay meets earlier items before the failure.
		if all.failure != nil && !t.OnError.Skip && n.Halt == nil {
			p.emit(run.Event{Type: run.Halted, Path: f.path, Result: all.failure})
		}
		if n.Halt != nil && f.stop == nil {
			f.stop = &run.Result{Status: run.Cancelled, Error: "stopped, since another item failed"}
		}
		t.item = map[string]any{"item": all.items[i], "index": i}
		all.note(i, p.persist(f.nth("item", i+1), t))
	}
	for _, i := range earlier {
		work(i)
	}
	for ; all.next < len(all.items) && len(all.open) < fanOut; all.next++ {
		work(all.next)
	}
}

func (all *fan) note(i int, r *run.Result) {
	switch {
	case r == nil:
		all.open = append(all.open, i)
	case r.OK() && json.Valid([]byte(r.Output)):
		all.outputs[i] = json.RawMessage(r.Output)
	case r.OK():
		all.outputs[i] = r.Output
	case r.Refused && all.failure == nil, // An abort is cancelled and refused.
		r.Status == run.Failed && !r.Refused && (all.failure == nil || all.failure.Refused):
		all.failure = &run.Result{Status: run.Failed, Error: "item " + run.JSON(all.items[i]) + ": " + r.Error, Refused: r.Refused}
	case r.Status == run.Cancelled:
		all.stop = cmp.Or(all.stop, r)
	}
}
