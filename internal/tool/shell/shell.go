// Package shell runs an agent's shell commands in a sandbox.
//
// A process cannot confine its child between fork and exec in Go, so the
// program starts itself again under another name. This package's init sees the
// name, enters the sandbox and becomes the shell.
package shell

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/internal/tool/command"
	"github.com/tutti/tutti/team/plan"
)

const (
	// launcher is the name under which the program becomes a sandbox.
	launcher   = "tutti-sandbox"
	maxCommand = 120 << 10
)

// DefaultTimeout is how long a command may take, unless its Config says otherwise.
const DefaultTimeout = 10 * time.Minute

// Config describes one agent's sandbox.
type Config struct {
	// Dir is where commands start and may write. If empty, it is each call's workspace.
	Dir string
	// Hidden paths stay out of sight. Dir must not hold one.
	Hidden []string
	// Read paths can be read and run, beside the system's own.
	Read    []string
	Network bool
	Env     map[string]string
	Timeout time.Duration // 0 means DefaultTimeout
	// StateDir is that of the command tools. It also holds the private temp folders.
	StateDir string
}

// policy is all that a sandbox allows.
type policy struct {
	Read, Write []string
	Network     bool
	// Freeze adds read-only mounts, which need a user namespace.
	Freeze bool
}

// command prepares a process that enters the sandbox and runs script.
func (p policy) command(script string) *exec.Cmd {
	encoded, _ := json.Marshal(p)
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{launcher, string(encoded), script}, Dir: "/", Env: []string{}}
	if p.Freeze {
		cmd.SysProcAttr = ownMounts()
	}
	return cmd
}

func (p policy) try() error {
	if output, err := p.command("true").CombinedOutput(); err != nil {
		return errors.New(cmp.Or(strings.TrimSpace(string(output)), err.Error()))
	}
	return nil
}

// probe tries the sandbox, as nothing else shows whether a container's own filter is in the way.
var probe = sync.OnceValues(func() (canFreeze bool, err error) {
	if err := supported(); err != nil {
		return false, err
	}
	read := systemPaths()
	if (policy{Read: read, Write: []string{os.TempDir()}, Freeze: true}).try() == nil {
		return true, nil
	}
	return false, policy{Read: read}.try()
})

// Available says why this system cannot enforce the sandbox, or returns nil.
func Available() error {
	if _, err := probe(); err != nil {
		return fmt.Errorf("the shell cannot be sandboxed here, so it does not run: %w", err)
	}
	return nil
}

type shell struct{ Config }

// New checks cfg. On a system that is not [Available], the tool refuses every call.
func New(cfg Config) (tool.Tool, error) {
	s, err := resolve(cfg)
	if err != nil {
		return nil, fmt.Errorf("shell: %w", err)
	}
	description := "Run a shell command in the workspace."
	if !cfg.Network {
		description += " No network."
	}
	return tool.Typed{Name: "shell", Description: description, Params: plan.Params{"command": {}}, Check: check, Do: s.run}, nil
}

func check(args map[string]any) error {
	switch script := args["command"].(string); {
	case len(script) > maxCommand:
		return fmt.Errorf("command is longer than %d KB; write it to a file", maxCommand>>10)
	case strings.ContainsRune(script, 0):
		return errors.New("command must not contain a NUL character")
	}
	return Available()
}

func (s shell) run(ctx context.Context, call tool.Call) (tool.Result, error) {
	dir := cmp.Or(s.Dir, call.Workspace)
	if s.Dir == "" {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return tool.Result{}, fmt.Errorf("cannot make the workspace: %w", err)
		}
	}
	if dir = realPath(dir); s.Dir != "" && dir != s.Dir {
		return tool.Result{}, fmt.Errorf("%s has been replaced by a link", s.Dir)
	}
	temp, err := s.tempFolder(call.Workspace)
	if err != nil {
		return tool.Result{}, fmt.Errorf("cannot make a temp folder: %w", err)
	}
	p := policy{Read: s.readable(), Write: []string{dir, temp}, Network: s.Network}
	p.Freeze, _ = probe()
	cmd := p.command(call.Text("command"))
	cmd.Dir = dir
	cmd.Env = append([]string{"PATH=" + p.path(), "HOME=" + temp, "TMPDIR=" + temp, "LANG=C.UTF-8", "TUTTI_IDEMPOTENCY_KEY=" + call.Key}, command.Environ(s.Env)...)
	runner := command.Runner{StateDir: s.StateDir, Timeout: cmp.Or(s.Timeout, DefaultTimeout), Tidy: true}
	result, err := runner.Run(ctx, cmd, call)
	// What could touch only the workspace leaves nothing for a person to settle: the agent can look.
	if s.Dir == "" && !s.Network && errors.Is(err, tool.ErrUnknownOutcome) && !errors.Is(ctx.Err(), context.Canceled) {
		return tool.Result{Output: fmt.Sprintf("%s\n[%s]", result.Output, err), Failed: true}, nil
	}
	return result, err
}

// path is the gateway's PATH without the folders that the sandbox could not run from.
func (p policy) path() string {
	var dirs []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) && holder(p.Read, realPath(dir)) != "" {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(append(dirs, "/usr/local/bin", "/usr/bin", "/bin"), ":")
}
