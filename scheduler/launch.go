package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/scheduler/gate"
)

const (
	// stepShare is as much of a tool's output as later steps can read.
	stepShare = 256 << 10
	// A process that has lived for pidAfter is worth a write to the journal.
	pidAfter = 20 * time.Millisecond
)

// WorkspaceDir is where, under Options.Dir, each conversation has its folder.
func WorkspaceDir(dir string) string { return filepath.Join(dir, "workspaces") }

// returned is how a tool's Run ended.
type returned struct {
	tool.Result
	err error
}

// launch journals the start of a call. Only the process whose commit of that
// event succeeds goes on to run it, so a start happens at most once.
func (p *pass) launch(f frame, n *run.Node, t gate.Tool, grant string) {
	d := p.d
	stepEnd, _ := f.deadline()
	launch := run.Launch{
		Key:  d.id + "-" + run.Hash(n.Path[:strings.LastIndexByte(n.Path, '/')])[:12],
		Host: d.host, Grant: grant, Deadline: earliest(p.now.Add(t.Timeout), stepEnd),
	}
	p.emit(run.Event{Type: run.Launched, Path: n.Path, Launch: &launch})
	p.tx.Sync = p.tx.Sync || !n.Call.Harmless
	path := n.Path
	j := &job{effect: true, late: func(p *pass, value any) { p.record(p.state.Node(path), value) }}
	c := tool.Call{
		Key: launch.Key, Args: n.Call.Args, Run: d.id,
		Workspace: filepath.Join(WorkspaceDir(d.Dir), run.Hash(cmp.Or(p.state.Request.Conversation, d.id))),
		Spawned: func(pid int) {
			time.AfterFunc(pidAfter, func() {
				if j.pid.Store(int64(pid)); !j.done.Load() {
					d.wake()
				}
			})
		},
	}
	j.work = func(ctx context.Context) any {
		ctx, cancel := context.WithDeadlineCause(ctx, launch.Deadline, errors.New("it timed out"))
		defer cancel()
		var r returned
		r.Result, r.err = t.Run(ctx, c)
		return r
	}
	p.start(n.Path, j)
}

// collect reports whether a launched call has ended, as far as anyone here knows.
func (p *pass) collect(n *run.Node) bool {
	j := p.d.jobs[n.Path]
	switch {
	case j == nil && n.Result == nil && !p.running(n.Path):
		p.emit(run.Event{Type: run.Returned, Path: n.Path, Result: &run.Result{Status: run.Unknown, Error: "Tutti stopped while it was running"}})
	case j == nil:
	case j.ready:
		p.record(n, j.value)
	case p.state.Cancel != "":
		j.cancel()
	case n.Launch.PID == 0 && j.pid.Load() != 0:
		launch := *n.Launch
		launch.PID = int(j.pid.Load())
		p.emit(run.Event{Type: run.Spawned, Path: n.Path, Launch: &launch})
	}
	return n.Result != nil
}

// record journals a call's end. It may replace an unknown outcome, which another
// process has written down and nobody has acted on yet.
func (p *pass) record(n *run.Node, value any) {
	if n.Result != nil && (n.Result.Status != run.Unknown || n.Void != "" || p.state.Node(n.Path+"/"+outcomeNode).Decision != nil) {
		return
	}
	got, ok := value.(returned)
	if !ok {
		got.err = fmt.Errorf("%w: %w", value.(error), tool.ErrUnknownOutcome)
	}
	// Masking comes before cutting, which could leave half of a secret.
	output := strings.TrimRight(p.crew.Mask.Text(strings.ToValidUTF8(got.Output, "\uFFFD")), "\r\n")
	e := run.Event{Type: run.Returned, Path: n.Path, Result: completed(clip.Middle(output, stepShare))}
	switch {
	case errors.Is(got.err, tool.ErrUnknownOutcome):
		e.Result.Status, e.Result.Error = run.Unknown, got.err.Error()
	case got.err != nil:
		e.Result = failed("%s: %s", n.Call.Tool, got.err)
	case got.Failed:
		e.Result.Status, e.Result.Error = run.Failed, n.Call.Tool+" failed: "+clip.Middle(output, 1000)
	}
	if len(output) > modelShare && !n.Call.Harmless {
		got.Files = append(got.Files, tool.File{Name: n.Call.Tool + "-output.txt", Data: []byte(output)})
	}
	for _, file := range got.Files {
		e.Files = append(e.Files, run.PutFile(&p.tx.Batch, p.d.id, file.Name, "", p.crew.Mask.Bytes(file.Data)))
	}
	p.emit(e)
}
