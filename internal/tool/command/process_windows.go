package command

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/windows"
)

// Windows has no process groups to signal, so there the group is the tree under
// its leader, and ends without warning.

// inherited adds what Windows programs need in order to start and find their home.
var inherited = []string{"PATH", "HOME", "USERPROFILE", "SYSTEMROOT", "PATHEXT", "TEMP"}

func spawn(cmd *exec.Cmd, _ *os.File) error {
	ext := strings.ToLower(filepath.Ext(cmd.Path))
	special := func(arg string) bool { return strings.ContainsAny(arg, "\"%!^&|<>()\r\n") }
	if (ext == ".bat" || ext == ".cmd") && slices.ContainsFunc(cmd.Args[1:], special) {
		return errors.New(`a batch file would run an argument with any of "%!^&|<>() or a line break as a command`)
	}
	Detach(cmd)
	return cmd.Start()
}

// Detach keeps Ctrl-C from the command, and gives it no window.
func Detach(cmd *exec.Cmd) {
	cmd.Args[0] = cmd.Path
	cmd.SysProcAttr = &windows.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

// hold has nothing to do: a file is held while any process has it open, as the
// command has its output.
func hold(*os.File) error { return nil }

// isHeld is true when in doubt.
func isHeld(path string) bool {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return false
	}
	// Refusing to share with writers fails if there is one.
	file, err := windows.CreateFile(name, windows.GENERIC_READ, windows.FILE_SHARE_READ, nil, windows.OPEN_EXISTING, 0, 0)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	_ = windows.CloseHandle(file)
	return false
}

// startTime tells apart the processes that have had one pid. It is "" if none runs with it now.
func startTime(pid int) string {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return ""
	}
	defer func() { _ = windows.CloseHandle(process) }()
	var created, unused windows.Filetime
	state, _ := windows.WaitForSingleObject(process, 0)
	if state == windows.WAIT_OBJECT_0 || windows.GetProcessTimes(process, &created, &unused, &unused, &unused) != nil {
		return ""
	}
	return strconv.FormatInt(created.Nanoseconds(), 10)
}

func groupRuns(pid int) bool { return startTime(pid) != "" }
func askToEnd(pid int)       { kill(pid) }

func kill(pid int) {
	if system, err := windows.GetSystemDirectory(); err == nil && groupRuns(pid) {
		_ = exec.Command(filepath.Join(system, "taskkill.exe"), "/T", "/F", "/PID", strconv.Itoa(pid)).Run()
	}
}
