//go:build unix

package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tutti/tutti/internal/tool"
)

const key = "key1"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shell(t *testing.T, dir, script string) *Command {
	t.Helper()
	c, err := New(Config{Spec: spec, Run: []string{"sh", "-c", script}, Dir: dir, StateDir: filepath.Join(dir, "state")})
	must(t, err)
	return c
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	if !eventually(20*time.Second, done) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func awaitOutput(t *testing.T, state, want string) {
	t.Helper()
	await(t, want, func() bool { return strings.Contains(Remains(state, key), want) })
}

func noFilesLeft(t *testing.T, state string) {
	t.Helper()
	if left, _ := os.ReadDir(state); len(left) > 0 {
		t.Errorf("files were left: %v", left)
	}
}

func TestRunsInItsFolderWithACleanEnvironment(t *testing.T) {
	t.Setenv("GATEWAY_SECRET", "x")
	t.Setenv("HOME", "/home/of/test")
	dir := t.TempDir()
	script := "#!/bin/sh\nls\necho \"$1|$HOME|$OWN|$TUTTI_IDEMPOTENCY_KEY|$GATEWAY_SECRET\" >&2\nls -l state/*.out | cut -c1-10"
	must(t, os.WriteFile(filepath.Join(dir, "go.sh"), []byte(script), 0o700))
	for program, env := range map[string]string{"./go.sh": "UNUSED=", "go.sh": "PATH=" + dir + ":" + os.Getenv("PATH")} {
		c, err := New(Config{Spec: spec, Run: []string{program, "{a}"}, Dir: dir, Env: []string{"OWN=1", env}, StateDir: filepath.Join(dir, "state")})
		must(t, err)
		result, err := c.Run(t.Context(), tool.Call{Key: key, Args: args{"a": "a b"}})
		must(t, err)
		if want := "go.sh\nstate\na b|/home/of/test|1|key1|\n-rw-------\n"; result.Output != want || result.Failed {
			t.Errorf("got %+v, want %q", result, want)
		}
		noFilesLeft(t, c.cfg.StateDir)
	}
}

func TestExitStatus(t *testing.T) {
	result, err := shell(t, t.TempDir(), `printf 'no\377\n'; exit 3`).Run(t.Context(), tool.Call{Key: key})
	if err != nil || !result.Failed || result.Output != "no?\n[exit status 3]" {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestFailingToStartHasAKnownOutcome(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "text"), []byte("no program"), 0o700))
	for _, program := range []string{"./missing", "text", "./text"} {
		c, _ := New(Config{Run: []string{program}, Dir: dir, StateDir: filepath.Join(dir, "state")})
		if _, err := c.Run(t.Context(), tool.Call{Key: key}); err == nil || errors.Is(err, tool.ErrUnknownOutcome) {
			t.Errorf("%s: got %v", program, err)
		}
		noFilesLeft(t, c.cfg.StateDir)
	}
}

func TestUnknownOutcomesEndTheWholeGroup(t *testing.T) {
	for want, c := range map[string]struct {
		script  string
		timeout time.Duration
	}{
		"stopped after 20ms": {"sleep 60 & wait", 20 * time.Millisecond},
		"signal: killed":     {"sleep 60 & kill -9 $$", time.Minute},
		"more than 1 MB":     {"head -c 2000000 /dev/zero; sleep 60", time.Minute},
	} {
		cmd, pid := shell(t, t.TempDir(), c.script), 0
		cmd.runner.Timeout, cmd.runner.flood = c.timeout, 1<<20
		_, err := cmd.Run(t.Context(), tool.Call{Key: key, Spawned: func(p int) { pid = p }})
		if !errors.Is(err, tool.ErrUnknownOutcome) || !strings.Contains(err.Error(), want) || groupRuns(pid) {
			t.Errorf("got %v, want %q; the group runs: %v", err, want, groupRuns(pid))
		}
		noFilesLeft(t, cmd.cfg.StateDir)
	}
}

func TestCancelAsksAndThenKills(t *testing.T) {
	c := shell(t, t.TempDir(), `trap 'echo asked; exit' TERM; (trap '' TERM; echo ready; sleep 60) & wait`)
	c.runner.grace = 300 * time.Millisecond
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var pid int
	result, err := c.Run(ctx, tool.Call{Key: key, Spawned: func(p int) {
		pid = p
		awaitOutput(t, c.cfg.StateDir, "ready")
		cancel()
	}})
	if !errors.Is(err, tool.ErrUnknownOutcome) || result.Output != "ready\nasked\n" || groupRuns(pid) {
		t.Errorf("got %+v, %v; the group runs: %v", result, err, groupRuns(pid))
	}
}

func TestBackgroundProcessIsNeitherAwaitedNorKilled(t *testing.T) {
	var pid int
	_, err := shell(t, t.TempDir(), "sleep 60 &").Run(t.Context(), tool.Call{Key: key, Spawned: func(p int) { pid = p }})
	must(t, err)
	if !groupRuns(pid) {
		t.Fatal("the service that the command started has gone")
	}
	kill(pid)
}

func TestLongOutputKeepsHeadAndTail(t *testing.T) {
	result, err := shell(t, t.TempDir(), "echo first; yes 0123456789 | head -n 1200000; echo last").Run(t.Context(), tool.Call{Key: key})
	must(t, err)
	out := result.Output
	if len(out) > maxOutput || len(out) < maxOutput-200 || !strings.HasPrefix(out, "first\n") || !strings.HasSuffix(out, "last\n") ||
		!strings.Contains(out, "\n0123456789\n[… ") || !strings.Contains(out, " bytes left out …]\n0123456789\n") {
		t.Errorf("got %d bytes", len(out))
	}
}

// TestGateway is the process that orphan starts, and that dies mid-call.
func TestGateway(t *testing.T) {
	script := os.Getenv("ORPHAN_SCRIPT")
	if script == "" {
		t.Skip("only runs as a child process")
	}
	_, err := shell(t, ".", script).Run(t.Context(), tool.Call{Key: key, Spawned: func(int) { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) }})
	t.Fatal(err)
}

func orphan(t *testing.T, script string) (dir, state string, pid int) {
	t.Helper()
	dir = t.TempDir()
	self, err := os.Executable()
	must(t, err)
	gateway := exec.Command(self, "-test.run=^TestGateway$")
	gateway.Dir, gateway.Env = dir, append(os.Environ(), "ORPHAN_SCRIPT="+script)
	if out, err := gateway.CombinedOutput(); err == nil || len(out) > 0 {
		t.Fatalf("the gateway did not crash: %s", out)
	}
	state = filepath.Join(dir, "state")
	pid, _ = filesOf(state, key).leader()
	t.Cleanup(func() { Stop(state, key, pid) })
	return dir, state, pid
}

func TestOrphanFinishesItsWork(t *testing.T) {
	dir, state, pid := orphan(t, "mkfifo go; echo before; read x < go; echo after")
	awaitOutput(t, state, "before")
	// As if the crash had come before the pid was written anywhere.
	must(t, os.Truncate(filesOf(state, key).lock, 0))
	if !Alive(state, key, 0) || Alive(state, "another", 0) {
		t.Error("Alive is wrong")
	}
	if _, err := shell(t, dir, "echo twice").Run(t.Context(), tool.Call{Key: key}); !errors.Is(err, tool.ErrUnknownOutcome) {
		t.Errorf("starting beside the orphan: %v", err)
	}
	must(t, os.WriteFile(filepath.Join(dir, "go"), []byte("\n"), 0))
	await(t, "its end", func() bool { return !Alive(state, key, pid) })
	if got := Remains(state, key); got != "before\nafter\n" {
		t.Errorf("it printed %q", got)
	}
	Forget(state, key)
	noFilesLeft(t, state)
}

func TestStopEndsAnOrphan(t *testing.T) {
	for script, ready := range map[string]func(f callFiles) bool{
		"exec sleep 60 >/dev/null 2>&1 3>&-": func(f callFiles) bool { return !f.held() },
		"sleep 60 & echo gone":               func(f callFiles) bool { return f.read() != "" },
	} {
		_, state, pid := orphan(t, script)
		await(t, script, func() bool { return ready(filesOf(state, key)) })
		if !Alive(state, key, pid) {
			t.Errorf("%s: not seen as alive", script)
		}
		if Stop(state, key, 0); Alive(state, key, pid) {
			t.Errorf("%s: still alive", script)
		}
	}
}

func TestReusedPidIsLeftAlone(t *testing.T) {
	stranger := exec.Command("sleep", "60")
	stranger.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	must(t, stranger.Start())
	state, pid := t.TempDir(), stranger.Process.Pid
	Stop(state, key, pid)
	must(t, os.WriteFile(filesOf(state, key).lock, fmt.Appendln(nil, pid, "long-ago"), 0o600))
	Stop(state, key, pid)
	if Alive(state, key, pid) || !groupRuns(pid) {
		t.Error("the stranger was taken for the command")
	}
	must(t, stranger.Process.Kill())
	await(t, "a zombie to count as ended", func() bool { return !groupRuns(pid) })
	_ = stranger.Wait()
}

func TestWritingToDevStderrKeepsEarlierOutput(t *testing.T) {
	script := "echo one; echo two > /dev/stderr; echo three > /dev/stdout; echo four | tee /dev/stderr"
	result, err := shell(t, t.TempDir(), script).Run(t.Context(), tool.Call{Key: key})
	if err != nil || result.Output != "one\ntwo\nthree\nfour\nfour\n" {
		t.Errorf("got %+v, %v", result, err)
	}
}
