package rig

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/tutti/tutti/internal/fake/fakechat"
)

// Server is a running tutti serve.
type Server struct {
	// URL is where it listens.
	URL     string
	Process *os.Process

	rig   *Rig
	state fakechat.Monitor
	log   bytes.Buffer
	ended chan struct{}
}

func (r *Rig) command(args ...string) *exec.Cmd {
	cmd := exec.Command(Binary(r.T), args...)
	// Nothing else is passed on, so that no test can find a real API key.
	// On Redis each command has a state folder of its own, as on another host.
	cmd.Dir, cmd.Env = r.Dir, append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.Dir, "TUTTI_STATE_DIR=.tutti/" + args[0]}, r.Env...)
	return cmd
}

var listening = regexp.MustCompile(`"listen":"([^"]+)"`)

// Serve starts the gateway, which is killed when the test ends.
func (r *Rig) Serve(args ...string) *Server {
	r.T.Helper()
	s := &Server{rig: r, ended: make(chan struct{})}
	cmd := r.command(append([]string{"serve"}, args...)...)
	cmd.Stderr = s
	r.Must(cmd.Start())
	s.Process = cmd.Process
	go func() {
		_ = cmd.Wait() // The exit code says how it ended.
		s.state.Change(func() { s.log.WriteString("\nexited: " + cmd.ProcessState.String() + "\n") })
		close(s.ended)
	}()
	r.T.Cleanup(func() {
		s.Kill()
		if log := s.Log(); r.T.Failed() || strings.Contains(log, "panic") || strings.Contains(log, "DATA RACE") {
			r.T.Errorf("the gateway's log:\n%s", log[max(0, len(log)-6000):])
		}
	})
	r.Must(s.state.Until(r.Ctx, func() bool {
		return listening.Match(s.log.Bytes()) || bytes.Contains(s.log.Bytes(), []byte("\nexited: "))
	}))
	address := listening.FindStringSubmatch(s.Log())
	if address == nil {
		r.T.Fatal("the gateway did not start")
	}
	s.URL = "http://" + address[1]
	return s
}

// Write takes the gateway's log.
func (s *Server) Write(p []byte) (int, error) {
	s.state.Change(func() { s.log.Write(p) })
	return len(p), nil
}

// Log returns all that the gateway has logged.
func (s *Server) Log() string {
	s.state.Lock()
	defer s.state.Unlock()
	return s.log.String()
}

// WaitLog returns once a text has been logged so many times.
func (s *Server) WaitLog(text string, times int) {
	s.rig.T.Helper()
	if err := s.state.Until(s.rig.Ctx, func() bool { return bytes.Count(s.log.Bytes(), []byte(text)) >= times }); err != nil {
		s.rig.T.Fatalf("waiting for %q in the log: %v", text, err)
	}
}

// Signal sends a signal, unless the gateway has ended.
func (s *Server) Signal(sig os.Signal) { _ = s.Process.Signal(sig) }

// Kill is kill -9.
func (s *Server) Kill() {
	s.Signal(os.Kill)
	<-s.ended
}

// Stop sends SIGTERM and waits for a clean end.
func (s *Server) Stop() {
	s.rig.T.Helper()
	s.Signal(syscall.SIGTERM)
	s.WaitLog("exited: exit status 0", 1)
}

// Reload has the gateway read its file again, and waits for that.
func (s *Server) Reload() {
	s.rig.T.Helper()
	before := strings.Count(s.Log(), "reloaded")
	s.Signal(syscall.SIGHUP)
	s.WaitLog("reloaded", before+1)
}

// Outcome is how a command ended.
type Outcome struct {
	Stdout, Stderr string
	Code           int
}

// Pipe runs a command with some input.
func (r *Rig) Pipe(stdin string, args ...string) Outcome {
	r.T.Helper()
	var stdout, stderr strings.Builder
	cmd := r.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	r.Must(cmd.Start())
	defer time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		r.T.Fatal(err)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Exec runs a command that must exit with a code, and returns all that it printed.
func (r *Rig) Exec(code int, args ...string) string {
	r.T.Helper()
	o := r.Pipe("", args...)
	if o.Code != code {
		r.T.Fatalf("tutti %q exited %d, not %d:\n%s%s", args, o.Code, code, o.Stdout, o.Stderr)
	}
	return o.Stdout + o.Stderr
}

// JSON runs a command with --json, whatever it exits with, and decodes what it prints.
func JSON[T any](r *Rig, args ...string) (v T) {
	r.T.Helper()
	o := r.Pipe("", append(args, "--json")...)
	if err := json.Unmarshal([]byte(o.Stdout), &v); err != nil {
		r.T.Fatalf("tutti %q: %v\n%s%s", args, err, o.Stdout, o.Stderr)
	}
	return v
}
