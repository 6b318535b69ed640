package scheduler

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/tool/command"
	"github.com/tutti/tutti/team/plan"
)

const (
	outcomeNode = "outcome"
	// maxReruns bounds the unasked starts of an idempotent call.
	maxReruns  = 3
	orphanPoll = 250 * time.Millisecond
)

// CommandDir is where, under Options.Dir, commands hold their locks.
func CommandDir(dir string) string { return filepath.Join(dir, "commands") }

// orphan is the process that a call may have left behind.
type orphan struct {
	*run.Launch
	dir  string
	here bool // on this host
}

func (o orphan) alive() bool { return o.here && command.Alive(o.dir, o.Key, o.PID) }

// unknown settles a call whose end was not seen. Nothing goes on, and so no lock
// is given up and nothing is run again, while its process may be alive.
func (p *pass) unknown(f frame, n *run.Node, c call) *run.Result {
	o := orphan{Launch: n.Launch, dir: CommandDir(p.d.Dir), here: n.Launch.Host == p.d.host}
	here := f.in(outcomeNode)
	if p.state.Cancel == "" {
		here.stop = nil // A failure elsewhere does not make this question go away.
	}
	repeatable := n.Call.Harmless || n.Call.Idempotent && o.here && n.Began.After(p.controls().Restored)
	if repeatable && f.stop == nil && p.state.Node(here.path).Wait == nil && c.round < maxReruns && f.late(p.now) == nil {
		if p.outlast(n, o, false) {
			p.void(n, "its last start was cut off")
		}
		return nil
	}
	if n.Call.Harmless {
		return cmp.Or(f.stop, failed("%s: %s", c.tool, n.Result.Error))
	}
	d := p.wait(here, func() run.Wait { return p.outcomeWait(n, o, c) })
	if d == nil {
		return nil
	}
	// Another host's process cannot be seen, so a retry waits out its timeout.
	if d.Choice == run.Retry && !o.here && p.now.Before(o.Deadline) && here.stop == nil {
		p.block(n.Path, fmt.Sprintf("%s may still be running on %s, so the retry waits until %s.", c.tool, o.Host, o.Deadline.UTC().Format("15:04 UTC")))
		p.wakeAt(o.Deadline)
		return nil
	}
	if !p.outlast(n, o, d.Choice == run.Abort || here.stop != nil) {
		return nil
	}
	switch d.Choice {
	case run.Retry:
		p.void(n, "its last start was cut off")
		return nil
	case run.MarkDone:
		return completed(fmt.Sprintf("%s was cut off, and %s marked it as done.", c.tool, d.Names()))
	}
	r := &run.Result{Status: run.Cancelled, Refused: true, Note: c.tool + " was cut off midway. Check what it did."}
	switch d.Choice {
	case run.Abort:
		r.Error = "aborted by " + d.Names()
	case run.Expired:
		r.Error = "nobody said what became of " + c.tool
	default:
		r.Error = p.state.Cancel
	}
	return r
}

// outlast reports whether the orphan is gone. It is stopped when that is asked
// for, or its time is up.
func (p *pass) outlast(n *run.Node, o orphan, stop bool) bool {
	if o.alive() {
		if stop || p.now.After(o.Deadline) {
			p.tx.Committed(func() { command.Stop(o.dir, o.Key, o.PID) })
		}
		// What is left a minute later has made itself a daemon, and is not the call.
		if p.now.Before(o.Deadline.Add(time.Minute)) {
			p.block(n.Path, n.Call.Tool+" is still running from before. Waiting for it to end.")
			p.wakeAt(p.now.Add(orphanPoll))
			return false
		}
	}
	p.block(n.Path, "")
	if o.here {
		p.tx.Committed(func() { command.Forget(o.dir, o.Key) })
	}
	return true
}

func (p *pass) outcomeWait(n *run.Node, o orphan, c call) run.Wait {
	w := run.Wait{Kind: run.Outcome, Agent: c.agent, Calls: []run.Call{*n.Call}, Detail: n.Result.Output, Text: n.Result.Error + "."}
	if n.Call.Policy != nil {
		w.Policy = *n.Call.Policy
	}
	w.Policy.Timeout = plan.Duration{Duration: max(patience, w.Policy.Timeout.Duration)}
	switch {
	case !o.here:
		w.Text += " It may still be running on " + o.Host + "."
	case o.alive():
		w.Text += " It is still running, and nothing will start beside it."
	}
	if o.here && w.Detail == "" {
		w.Detail = p.crew.Mask.Text(command.Remains(o.dir, o.Key))
	}
	w.Detail = clip.Middle(w.Detail, 1000)
	return w
}
