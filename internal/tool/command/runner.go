package command

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/tool"
)

const (
	defaultTimeout = 30 * time.Minute
	// defaultGrace is how long a command has between being asked to end and being killed.
	defaultGrace = 5 * time.Second
	// defaultFlood is the size of output at which a command is stopped.
	defaultFlood = 1 << 30
)

// Runner runs the process of a call so that [Alive], [Remains] and [Stop] find it after a crash.
type Runner struct {
	StateDir string
	Timeout  time.Duration // 0 means 30 minutes
	// Tidy ends what the process left running in the background.
	Tidy bool

	grace time.Duration
	flood int64
}

// Run starts cmd and waits for it. With an unknown outcome, the Result still holds what it printed.
func (r Runner) Run(ctx context.Context, cmd *exec.Cmd, call tool.Call) (tool.Result, error) {
	if err := ctx.Err(); err != nil {
		return tool.Result{}, err
	}
	files := filesOf(r.StateDir, call.Key)
	if files.alive(0) {
		return tool.Result{}, fmt.Errorf("an earlier start of this call is still running, so %w", tool.ErrUnknownOutcome)
	}
	name := cmd.Args[0]
	flush, err := files.start(cmd)
	if err != nil {
		files.remove()
		return tool.Result{}, fmt.Errorf("cannot start %s: %w", name, err)
	}
	if call.Spawned != nil {
		call.Spawned(cmd.Process.Pid)
	}
	err = r.wait(ctx, cmd, files)
	flush()
	result := tool.Result{Output: files.read()}
	if err != nil {
		// A process that left the group may live on, and Alive must still find it.
		if eventually(100*time.Millisecond, func() bool { return !files.alive(0) }) {
			files.remove()
		}
		return result, fmt.Errorf("the command %w, so %w", err, tool.ErrUnknownOutcome)
	}
	files.remove()
	if status := cmd.ProcessState.ExitCode(); status != 0 {
		result.Failed = true
		result.Output = strings.TrimLeft(fmt.Sprintf("%s\n[exit status %d]", strings.TrimRight(result.Output, "\n"), status), "\n")
	}
	return result, nil
}

// wait returns nil if the command exited by itself, and otherwise what befell it.
func (r Runner) wait(ctx context.Context, cmd *exec.Cmd, files callFiles) (reason error) {
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	limit, grace, flood := cmp.Or(r.Timeout, defaultTimeout), cmp.Or(r.grace, defaultGrace), cmp.Or(r.flood, defaultFlood)
	timeout, check := time.NewTimer(limit), time.NewTicker(100*time.Millisecond)
	defer timeout.Stop()
	defer check.Stop()
	for reason == nil {
		select {
		case err := <-exited:
			if cmd.ProcessState != nil && cmd.ProcessState.Exited() {
				if r.Tidy {
					EndGroup(cmd.Process.Pid, 0)
				}
				return nil
			}
			reason = fmt.Errorf("was killed (%w)", err)
		case <-ctx.Done():
			reason = fmt.Errorf("was stopped (%w)", ctx.Err())
		case <-timeout.C:
			reason = fmt.Errorf("was stopped after %s", limit)
		case <-check.C:
			if info, err := os.Stat(files.output); err == nil && info.Size() > flood {
				reason, grace = fmt.Errorf("was stopped for printing more than %d MB", flood>>20), 0
			}
		}
	}
	EndGroup(cmd.Process.Pid, grace)
	return reason
}
