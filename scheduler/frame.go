package scheduler

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/run"
)

// frame is a place in a run, with what it inherits from the steps around it.
type frame struct {
	path string
	// stop, once set, starts nothing new, and is the result of all that is left.
	stop *run.Result
	// reply says that the output here is what the person will read.
	reply bool
	// cleanup marks work that undoes a failure, and so should never wait.
	cleanup bool
	// origin is the outermost agent step, and depth counts the delegations from it.
	origin *run.Node
	depth  int
	// locks are held by the steps around it; guard is the path of the outermost
	// pipeline that holds one, after a slash.
	locks  []string
	guard  string
	bounds []bound
}

// bound is a timeout or a cost limit on a node and all below it.
type bound struct {
	node    *run.Node
	timeout time.Duration
	// usd is the limit, and before what earlier runs have spent of it.
	usd, before float64
}

func (f frame) in(name string) frame {
	if f.path != "" {
		name = f.path + "/" + name
	}
	f.path = name
	return f
}

func (f frame) nth(name string, n int) frame { return f.in(name + strconv.Itoa(n)) }

func (f frame) bounded(b bound) frame {
	if b.timeout > 0 || b.usd > 0 {
		f.bounds = append(slices.Clip(f.bounds), b)
	}
	return f
}

// timedFrom gives the step its own timeout anew, from the start of n.
func (f frame) timedFrom(n *run.Node) frame {
	f.bounds = slices.Clone(f.bounds)
	for i, b := range f.bounds {
		if strings.HasPrefix(b.node.Path+"/", f.path+"/") {
			f.bounds[i].node = n
		}
	}
	return f
}

// deadline is when the first timeout runs out. Time spent waiting for people and
// locks does not count.
func (f frame) deadline() (at time.Time, timeout time.Duration) {
	for _, b := range f.bounds {
		if end := b.node.Began.Add(b.timeout + b.node.Idle); b.timeout > 0 && earliest(at, end).Equal(end) {
			at, timeout = end, b.timeout
		}
	}
	return at, timeout
}

// late is the failure of a frame whose time is up.
func (f frame) late(now time.Time) *run.Result {
	if at, timeout := f.deadline(); timeout > 0 && !now.Before(at) {
		return failed("timed out after %s", timeout)
	}
	return nil
}

// overspent is the failure of a frame that may make no more model calls.
func (f frame) overspent() *run.Result {
	for _, b := range f.bounds {
		if spent := b.before + b.node.Cost.USD; b.usd > 0 && spent >= b.usd {
			return failed("the pipeline has spent $%.4f, and its max_cost is $%g", spent, b.usd)
		}
	}
	return nil
}

func failed(format string, args ...any) *run.Result {
	return &run.Result{Status: run.Failed, Error: fmt.Sprintf(format, args...)}
}

func completed(output string) *run.Result { return &run.Result{Status: run.Completed, Output: output} }

// node journals the start and the end of a piece of work. describe is called
// once, and may end it at once; body is called on each pass until it has a result.
func (p *pass) node(f frame, describe func() (run.Step, *run.Result), body func(n *run.Node) *run.Result) *run.Result {
	n := p.state.Node(f.path)
	if n.Result != nil {
		return n.Result
	}
	var r *run.Result
	if n.Step == nil {
		if f.stop != nil {
			return f.stop
		}
		var step run.Step
		step, r = describe()
		p.emit(run.Event{Type: run.Started, Path: f.path, Step: &step})
	}
	if r == nil {
		r = body(n)
	}
	if r != nil {
		p.emit(run.Event{Type: run.Ended, Path: f.path, Result: r})
	}
	return n.Result
}

// as describes a node that needs no preparation.
func as(kind run.Kind, name string) func() (run.Step, *run.Result) {
	return func() (run.Step, *run.Result) { return run.Step{Kind: kind, Name: name}, nil }
}
