package mcp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/internal/tool/command"
)

// grace is how long a server has to end once its input is closed, and again after a signal.
const grace = time.Second

// process is a server that speaks on its standard input and output.
type process struct {
	stdin     io.WriteCloser
	stdout    io.ReadCloser
	end       context.CancelFunc
	ended     chan struct{}
	lastWords string // set before ended is closed
}

// impatient gives up on a server that has stopped reading, which no context would.
type impatient struct {
	*os.File
	limit time.Duration
}

func (w impatient) Write(data []byte) (int, error) {
	_ = w.SetWriteDeadline(time.Now().Add(w.limit))
	return w.File.Write(data)
}

// start runs the server until ctx ends or stop is called.
func start(ctx context.Context, cfg Config) (*process, error) {
	cmd, err := command.Program(cfg.Run, cfg.Dir, command.Environ(cfg.Env))
	if err != nil {
		return nil, err
	}
	// Wait would close a StdoutPipe, and lose an answer that came just before the end.
	stdout, output, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	input, stdin, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	defer input.Close()
	stderr, complaints := io.Pipe()
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = input, output, complaints, grace
	command.Detach(cmd)
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	ctx, end := context.WithCancel(ctx)
	p := &process{stdin: impatient{stdin, cmp.Or(cfg.Timeout, defaultTimeout)}, stdout: stdout, end: end, ended: make(chan struct{})}
	exited, lastWords := make(chan struct{}), make(chan string, 1)
	go func() { lastWords <- logLines(stderr, cfg.Log) }()
	go func() {
		_ = cmd.Wait()
		complaints.Close()
		close(exited)
		end()
	}()
	context.AfterFunc(ctx, func() {
		stdin.Close()
		select {
		case <-exited:
		case <-time.After(grace):
		}
		// A launcher such as npx leaves the server itself behind.
		command.EndGroup(cmd.Process.Pid, grace)
		p.lastWords = <-lastWords
		close(p.ended)
	})
	return p, nil
}

// stop ends the process, if there is one, and returns its last words for the end of an error.
func (p *process) stop() string {
	if p == nil {
		return ""
	}
	p.end()
	<-p.ended
	p.stdout.Close()
	if p.lastWords == "" {
		return ""
	}
	return "; it said: " + p.lastWords
}

// logLines returns the last few.
func logLines(stderr io.Reader, log zerolog.Logger) string {
	const kept = 20
	var last []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		log.Debug().Str("stderr", lines.Text()).Msg("MCP server wrote")
		last = append(last[max(0, len(last)-kept+1):], tool.Shorten(lines.Text(), 300))
	}
	// After a line too long to scan, the server must still not block.
	_, _ = io.Copy(io.Discard, stderr)
	return strings.TrimSpace(strings.Join(last, "\n"))
}
