//go:build unix

package command

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

var inherited = []string{"PATH", "HOME"}

// Detach gives the command a session of its own, so that it leads a process
// group and neither Ctrl-C nor a closing terminal reaches it.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setsid = true
}

func spawn(cmd *exec.Cmd, lock *os.File) error {
	Detach(cmd)
	cmd.ExtraFiles = []*os.File{lock}
	return cmd.Start()
}

// hold locks a file until every process that inherits it has closed it.
func hold(file *os.File) error { return syscall.Flock(int(file.Fd()), syscall.LOCK_EX) }

// isHeld is true when in doubt.
func isHeld(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
	}
	defer file.Close()
	return syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil
}

func askToEnd(group int) { _ = syscall.Kill(-group, syscall.SIGTERM) }
func kill(group int)     { _ = syscall.Kill(-group, syscall.SIGKILL) }

// groupRuns ignores zombies, which linger in a container that has no init.
func groupRuns(group int) bool {
	return !errors.Is(syscall.Kill(-group, 0), syscall.ESRCH) && !onlyZombies(group)
}
