package command

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// maxOutput bounds Result.Output.
const maxOutput = 10_000_000

// callFiles are the two files of one call. The command or its relay holds both,
// locked, so they tell whether it lives even if its pid was never written down.
type callFiles struct {
	lock   string // also holds the pid and its start time
	output string // a pipe to the gateway would break when that dies
}

func filesOf(stateDir, key string) callFiles {
	base := filepath.Join(stateDir, url.QueryEscape(key))
	return callFiles{lock: base + ".lock", output: base + ".out"}
}

// start returns a function that waits until what an ended command printed is in the file.
func (f callFiles) start(cmd *exec.Cmd) (flush func(), err error) {
	if err := os.MkdirAll(filepath.Dir(f.lock), 0o700); err != nil {
		return nil, err
	}
	f.remove()
	lock, err := createHeld(f.lock)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	output, err := createHeld(f.output)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	sink, flush, err := relay(output)
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = sink, sink
	err = spawn(cmd, lock)
	sink.Close()
	if err != nil {
		flush()
		return nil, err
	}
	// The command is running now. Without this note it still counts as alive, but Stop leaves it be.
	_, _ = fmt.Fprintln(lock, cmd.Process.Pid, startTime(cmd.Process.Pid))
	return flush, nil
}

func createHeld(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	if err := hold(file); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// leader returns what start wrote down, or zeros.
func (f callFiles) leader() (pid int, started string) {
	if file, err := os.Open(f.lock); err == nil {
		defer file.Close()
		_, _ = fmt.Fscan(file, &pid, &started)
	}
	return pid, started
}

func (f callFiles) remove() {
	os.Remove(f.output)
	os.Remove(f.lock)
}

// read returns the output, or its head and tail if it is too long.
func (f callFiles) read() string {
	file, err := os.Open(f.output)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	section := func(offset, size int64) []byte {
		data := make([]byte, size)
		n, _ := file.ReadAt(data, offset)
		return data[:n]
	}
	const room = maxOutput - 100 // for the marker and the exit status
	if info.Size() <= room {
		return strings.ToValidUTF8(string(section(0, info.Size())), "?")
	}
	head, tail := section(0, room/2), section(info.Size()-room/2, room/2)
	// Cut between lines where there are any: half of a secret would escape masking.
	const longestLine = 64 << 10
	if i := bytes.LastIndexByte(head, '\n'); i >= 0 && i > len(head)-longestLine {
		head = head[:i]
	}
	if i := bytes.IndexByte(tail, '\n'); i < longestLine {
		tail = tail[i+1:]
	}
	omitted := info.Size() - int64(len(head)+len(tail))
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", head, omitted, tail), "?")
}
