package shell

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/internal/tool/tooltest"
)

type args = tooltest.Args

var must = tooltest.Must

// TestMain lets the tests use their own program in the sandbox, to dial, or to stand for a kernel without Landlock.
func TestMain(m *testing.M) {
	var err error
	switch os.Args[len(os.Args)-1] {
	case "dial":
		_, err = net.Dial(os.Args[1], os.Args[2])
	case "no-landlock":
		err = withoutLandlock()
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// gateway is a folder as a gateway would have it.
func gateway(t *testing.T) string {
	return tooltest.Write(t, t.TempDir(), map[string]string{
		"tutti.yaml": "secret", ".env": "secret", ".tutti/db": "secret", ".tutti/workspaces/other/notes": "secret", "docs/a": "shared\n", "repo/b": "code\n",
	})
}

func configured(home string, cfg Config) Config {
	cfg.StateDir = filepath.Join(home, ".tutti/commands")
	cfg.Hidden = []string{filepath.Join(home, "tutti.yaml"), filepath.Join(home, ".env"), filepath.Join(home, ".tutti")}
	return cfg
}

type sandbox struct{ tooltest.Kit }

func newSandbox(t *testing.T, home string, cfg Config) sandbox {
	t.Helper()
	if err := supported(); err != nil {
		t.Skip(err)
	}
	s, err := New(configured(home, cfg))
	must(t, err)
	return sandbox{tooltest.Kit{TB: t, Tools: []tool.Tool{s}, Workspace: filepath.Join(home, ".tutti/workspaces/mine")}}
}

func (s sandbox) prints(script, want string) {
	s.Helper()
	s.Gives("shell", args{"command": script}, want)
}

func (s sandbox) fails(script, why string) {
	s.Helper()
	result, err := s.Call("shell", args{"command": script})
	if err != nil || !result.Failed || !strings.Contains(result.Output, why) || strings.Contains(result.Output, "secret") {
		s.Errorf("%s: got %+v, %v; want %q", script, result, err, why)
	}
}

const denied = "ermission denied"

func TestEverydayWork(t *testing.T) {
	t.Setenv("GATEWAY_TOKEN", "secret")
	s := newSandbox(t, gateway(t), Config{Env: map[string]string{"OWN": "1"}})
	s.prints(`mkdir d; echo 'echo ran' > f; mv f d; chmod +x d/f; d/f; echo err > /dev/stderr; ls > /dev/null`, "ran\nerr\n")
	s.prints(`echo "$OWN|$GATEWAY_TOKEN|$TUTTI_IDEMPOTENCY_KEY"; echo kept > ~/cache; mv $(mktemp) d/temp`, "1||key1\n")
	s.prints(`cat ~/cache; ls d`, "kept\nf\ntemp\n")
	s.fails("echo no; exit 3", "no\n[exit status 3]")
	s.fails("kill -SEGV $$", "[exit status 139]")
	s.Refuses("shell", args{"command": "a\x00"}, "NUL")
}

func TestWithoutUserNamespaces(t *testing.T) {
	defer func(original func() (bool, error)) { probe = original }(probe)
	probe = func() (bool, error) { return false, nil }
	TestEverydayWork(t)
	TestTheGatewayIsOutOfSight(t)
}

func TestTheGatewayIsOutOfSight(t *testing.T) {
	home := gateway(t)
	s := newSandbox(t, home, Config{Read: []string{home}, Env: map[string]string{"G": home, "PID": fmt.Sprint(os.Getpid())}})
	s.prints("cat $G/docs/a", "shared\n")
	for _, script := range []string{
		"cat $G/tutti.yaml", "cat $G/.env", "cat $G/.tutti/db", "cat ../other/notes", "ls ..", "ls ~/..", "ln -s $G/.env link; cat link",
		"cat /proc/$PID/environ", "cat /proc/$PID/cmdline", "cat /proc/$PID/root/$G/.env",
	} {
		s.fails(script, denied)
	}
	writes, why := []string{"echo > $G/docs/a", "touch $G/new", "rm $G/docs/a", "truncate -s 0 $G/tutti.yaml", "rmdir $HOME"}, denied
	if frozen, _ := probe(); frozen {
		t.Log("user namespaces are allowed here")
		writes, why = append(writes, "chmod 0 $G/tutti.yaml", "touch -c $G/docs/a"), "Read-only file system"
	}
	for _, script := range writes {
		s.fails(script, why)
	}
	s.fails("mv $G/.env .", denied)
	s.fails("ln $G/.env hard", "ln:")
	s.fails("echo 1 >&3", "Bad file descriptor")
	if version, _ := ll.LandlockGetABIVersion(); version >= 6 {
		s.fails("kill -0 $PID", "not permitted")
	}
	if os.Getuid() == 0 {
		s.fails("touch f; chmod 0 f; cat f", denied)
	}
}

func TestANamedFolder(t *testing.T) {
	home := gateway(t)
	newSandbox(t, home, Config{}).prints("echo x > ~/.profile", "")
	s := newSandbox(t, home, Config{Dir: filepath.Join(home, "repo")})
	s.prints("echo more >> b; cat b; ls -A ~", "code\nmore\n")
	s.fails("cat ../docs/a", denied)

	must(t, os.Symlink(home, filepath.Join(home, "repo/alias")))
	for _, cfg := range []Config{{Dir: home}, {Dir: home + "/repo/alias"}, {Dir: home + "/.tutti/workspaces"}, {Read: []string{home + "/.tutti/db"}}} {
		if _, err := New(configured(home, cfg)); err == nil || !strings.Contains(err.Error(), home) {
			t.Errorf("%+v: got %v", cfg, err)
		}
	}
}

func TestNetwork(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	home := gateway(t)
	closed, open := newSandbox(t, home, Config{Read: []string{self}}), newSandbox(t, home, Config{Read: []string{self}, Network: true})
	dial := func(address net.Addr) string { return fmt.Sprint(self, " ", address.Network(), " ", address, " dial") }
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer udp.Close()
	for _, address := range []net.Addr{tcp.Addr(), udp.LocalAddr()} {
		closed.fails(dial(address), denied)
		open.prints(dial(address), "")
	}
	for _, name := range []string{filepath.Join(home, "socket"), "@" + home} {
		local, err := net.Listen("unix", name)
		must(t, err)
		closed.fails(dial(local.Addr()), denied)
		open.fails(dial(local.Addr()), denied)
		local.Close()
	}
}

func TestNothingOutlivesTheCall(t *testing.T) {
	home := gateway(t)
	s := newSandbox(t, home, Config{})
	pid := strings.TrimSpace(s.Output("shell", args{"command": "sleep 60 & echo $!"}))
	if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
		t.Errorf("it still runs: %s", stat)
	}
	newSandbox(t, home, Config{Timeout: time.Millisecond}).fails("sleep 60", "stopped after 1ms")
	s = newSandbox(t, home, Config{Timeout: time.Millisecond, Network: true})
	if _, err := s.Call("shell", args{"command": "sleep 60"}); !errors.Is(err, tool.ErrUnknownOutcome) {
		t.Errorf("with the network: %v", err)
	}
}

func TestUnusedTempFoldersGo(t *testing.T) {
	home := gateway(t)
	s := newSandbox(t, home, Config{})
	temp, then := s.Output("shell", args{"command": `mkdir ~/d; touch ~/d/f; chmod 500 ~/d; printf %s ~`}), time.Now().Add(-2*keepTemp)
	must(t, os.Chtimes(temp, then, then))
	s.Workspace += "2"
	s.prints("true", "")
	if _, err := os.Stat(temp); err == nil {
		t.Error("it is still there")
	}
}

func withoutLandlock() error {
	runtime.LockOSThread()
	steps := append(append(load(callNumber), when(unix.SYS_LANDLOCK_CREATE_RULESET, missing)...), allow...)
	if err := errors.Join(dropPrivileges(), install(steps)); err != nil {
		return err
	}
	s, err := New(Config{StateDir: "unused"})
	if err == nil {
		_, err = s.Prepare(args{"command": "true"})
	}
	return err
}

func TestRefusesWithoutLandlock(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	if err := supported(); err != nil {
		t.Skip(err)
	}
	if output, _ := exec.Command(self, "no-landlock").Output(); !strings.Contains(string(output), "so it does not run: the kernel has no Landlock") {
		t.Errorf("got %q", output)
	}
}

func TestPythonAndGit(t *testing.T) {
	s := newSandbox(t, gateway(t), Config{})
	if found, _ := s.Call("shell", args{"command": "command -v python3 && command -v git"}); found.Failed {
		t.Skip("needs python3 and git in the system's folders")
	}
	tooltest.Write(t, s.Workspace, map[string]string{"test_a.py": "import asyncio, unittest\nclass T(unittest.TestCase):\n def test(self): asyncio.run(asyncio.sleep(0))"})
	s.prints("python3 -m unittest 2>&1 | tail -1", "OK\n")
	s.prints("git init -qb main && git add test_a.py && git -c user.name=a -c user.email=a@b commit -qm first && git log --format=%s", "first\n")
}

func TestGoTest(t *testing.T) {
	if os.Getenv("TUTTI_TEST_GO") == "" {
		t.Skip("set TUTTI_TEST_GO=1: it compiles the standard library with an empty cache")
	}
	root, err := exec.Command("go", "env", "GOROOT").Output()
	must(t, err)
	s := newSandbox(t, gateway(t), Config{Read: []string{strings.TrimSpace(string(root))}})
	tooltest.Write(t, s.Workspace, map[string]string{"go.mod": "module m\ngo 1.21", "a_test.go": "package m\nimport \"testing\"\nfunc TestA(t *testing.T) { t.Fatal(\"wrong\") }"})
	s.fails("go test ./...", "--- FAIL: TestA")
	s.prints("sed -i s/Fatal/Log/ a_test.go; go test ./... | cut -c1-2", "ok\n")
}
