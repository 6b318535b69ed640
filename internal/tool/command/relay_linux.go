package command

import (
	"errors"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

// relay puts a pipe between the command and its output file. Linux opens the
// file afresh for "> /dev/stderr", which would erase what it holds. The pipe is
// emptied by cat, which outlives the gateway as the command does.
func relay(output *os.File) (sink *os.File, flush func(), err error) {
	const program = "/bin/cat"
	if present := unix.Access(program, unix.X_OK) == nil; !present {
		return output, func() {}, nil
	}
	source, sink, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	cat := &exec.Cmd{Path: program, Args: []string{"cat"}, Dir: "/", Env: []string{}, Stdin: source, Stdout: output}
	Detach(cat)
	if err := cat.Start(); err != nil {
		return nil, nil, errors.Join(err, source.Close(), sink.Close())
	}
	ended := make(chan struct{})
	go func() {
		_ = cat.Wait() // What it has written is all that matters.
		close(ended)
	}()
	return sink, func() {
		defer source.Close()
		// Cat does not end while something in the background keeps the pipe open.
		patience, pipe := 200*time.Millisecond, []unix.PollFd{{Fd: int32(source.Fd())}}
		if _, _ = unix.Poll(pipe, 0); pipe[0].Revents&unix.POLLHUP != 0 {
			patience = time.Minute
		}
		select {
		case <-ended:
		case <-time.After(patience):
		}
	}, nil
}
