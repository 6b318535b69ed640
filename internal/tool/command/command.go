// Package command runs a program as a tool. The program gets an argument list,
// never a shell line, and is built to outlive a crash of the gateway.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/tool"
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
	cfg    Config
	args   template
	runner Runner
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
	return &Command{cfg: cfg, args: args, runner: Runner{StateDir: cfg.StateDir, Timeout: cfg.Timeout}}, nil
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

// Run implements [tool.Tool].
func (c *Command) Run(ctx context.Context, call tool.Call) (tool.Result, error) {
	args, err := c.args.expand(call.Args)
	if err != nil {
		return tool.Result{}, err
	}
	cmd, err := Program(args, c.cfg.Dir, append(slices.Clip(c.cfg.Env), "TUTTI_IDEMPOTENCY_KEY="+call.Key))
	if err != nil {
		return tool.Result{}, err
	}
	return c.runner.Run(ctx, cmd, call)
}

// Program prepares a process that has extra as its environment, and of the gateway's only PATH and HOME.
func Program(args []string, dir string, extra []string) (*exec.Cmd, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	var env []string
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	env = append(env, extra...)
	program, err := find(args[0], dir, env)
	if err != nil {
		return nil, err
	}
	return &exec.Cmd{Path: program, Args: slices.Clone(args), Dir: dir, Env: env}, nil
}

// Environ turns variables into NAME=value, in order.
func Environ(variables map[string]string) (env []string) {
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return env
}

// find looks for the program as the command itself would: from its own folder,
// or on its own PATH.
func find(name, dir string, env []string) (string, error) {
	if filepath.Base(name) != name {
		if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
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
