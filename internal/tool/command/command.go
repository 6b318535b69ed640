// Package command runs a program as a tool. The program gets an argument list,
// never a shell line, and is built to outlive a crash of the gateway.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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

// Config describes one command tool.
type Config struct {
	Spec tool.Spec
	// Run is the program and its arguments, in which {name} stands for a property
	// of Spec.Schema.
	Run     []string
	Dir     string
	Env     []string      // NAME=value
	Timeout time.Duration // 0 means 30 minutes
	// Validate checks types and fills in defaults. It may be nil.
	Validate func(map[string]any) (map[string]any, error)
	// StateDir holds the lock and the unmasked output of each running call.
	StateDir string
}

// Command implements [tool.Tool].
type Command struct {
	cfg   Config
	args  template
	grace time.Duration
	flood int64
}

var _ tool.Tool = (*Command)(nil)

// New checks cfg. The program need not exist until it is run.
func New(cfg Config) (*Command, error) {
	args, err := parseTemplate(cfg.Run, cfg.Spec.Schema)
	if err == nil && cfg.StateDir == "" {
		err = errors.New("it has no folder for its output")
	}
	if err == nil {
		cfg.Dir, err = filepath.Abs(cfg.Dir)
	}
	if err != nil {
		return nil, fmt.Errorf("tool %s: %w", cfg.Spec.Name, err)
	}
	cfg.Timeout = cmp.Or(cfg.Timeout, defaultTimeout)
	return &Command{cfg: cfg, args: args, grace: defaultGrace, flood: defaultFlood}, nil
}

// Spec implements [tool.Tool].
func (c *Command) Spec() tool.Spec { return c.cfg.Spec }

// Prepare implements [tool.Tool].
func (c *Command) Prepare(args map[string]any) (_ map[string]any, err error) {
	if c.cfg.Validate != nil {
		if args, err = c.cfg.Validate(args); err != nil {
			return nil, err
		}
	}
	if _, err := c.args.expand(args); err != nil {
		return nil, err
	}
	return args, nil
}

// Run implements [tool.Tool]. With an unknown outcome, the Result still holds
// what the command printed.
func (c *Command) Run(ctx context.Context, call tool.Call) (tool.Result, error) {
	cmd, err := c.command(call)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return tool.Result{}, err
	}
	files := filesOf(c.cfg.StateDir, call.Key)
	if files.alive(0) {
		return tool.Result{}, fmt.Errorf("an earlier start of this call is still running, so %w", tool.ErrUnknownOutcome)
	}
	if err := files.start(cmd); err != nil {
		files.remove()
		return tool.Result{}, fmt.Errorf("cannot start %s: %w", c.cfg.Run[0], err)
	}
	if call.Spawned != nil {
		call.Spawned(cmd.Process.Pid)
	}
	err = c.wait(ctx, cmd, files)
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

func (c *Command) command(call tool.Call) (*exec.Cmd, error) {
	args, err := c.args.expand(call.Args)
	if err != nil {
		return nil, err
	}
	var env []string
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	env = append(append(env, c.cfg.Env...), "TUTTI_IDEMPOTENCY_KEY="+call.Key)
	program, err := c.find(args[0], env)
	if err != nil {
		return nil, err
	}
	return &exec.Cmd{Path: program, Args: args, Dir: c.cfg.Dir, Env: env}, nil
}

// find looks for the program as the command itself would: from its own folder,
// or on its own PATH.
func (c *Command) find(name string, env []string) (string, error) {
	if filepath.Base(name) != name {
		if !filepath.IsAbs(name) {
			name = filepath.Join(c.cfg.Dir, name)
		}
		return exec.LookPath(name)
	}
	var path string
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			path = value
		}
	}
	for _, dir := range filepath.SplitList(path) {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return found, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH; write ./%[1]s for a program in the tool's folder", name)
}

// wait returns nil if the command exited by itself, and otherwise what befell it.
func (c *Command) wait(ctx context.Context, cmd *exec.Cmd, files callFiles) (reason error) {
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	timeout, check := time.NewTimer(c.cfg.Timeout), time.NewTicker(100*time.Millisecond)
	defer timeout.Stop()
	defer check.Stop()
	grace := c.grace
	for reason == nil {
		select {
		case err := <-exited:
			if cmd.ProcessState != nil && cmd.ProcessState.Exited() {
				return nil
			}
			reason = fmt.Errorf("was killed (%w)", err)
		case <-ctx.Done():
			reason = fmt.Errorf("was stopped (%w)", ctx.Err())
		case <-timeout.C:
			reason = fmt.Errorf("was stopped after %s", c.cfg.Timeout)
		case <-check.C:
			if info, err := os.Stat(files.output); err == nil && info.Size() > c.flood {
				reason, grace = fmt.Errorf("was stopped for printing more than %d MB", c.flood>>20), 0
			}
		}
	}
	endGroup(cmd.Process.Pid, grace)
	return reason
}
