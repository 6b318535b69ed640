package shell

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// oldestLandlock is the first that stops the truncating of files.
const oldestLandlock = 3

func init() {
	if len(os.Args) == 3 && os.Args[0] == launcher {
		fmt.Fprintln(os.Stderr, "cannot enter the sandbox:", become(os.Args[1], os.Args[2]))
		os.Exit(126)
	}
}

func supported() error {
	version, err := ll.LandlockGetABIVersion()
	switch {
	case err != nil:
		return fmt.Errorf("the kernel has no Landlock, or it is switched off (%w)", err)
	case version < oldestLandlock:
		return fmt.Errorf("the kernel has Landlock %d, and %d (Linux 6.2) is needed", version, oldestLandlock)
	case architectures[runtime.GOARCH] == 0:
		return fmt.Errorf("there is no system call filter for %s", runtime.GOARCH)
	}
	return nil
}

// become turns this process into the shell, and returns only if it cannot.
func become(encoded, script string) error {
	var p policy
	if err := json.Unmarshal([]byte(encoded), &p); err != nil {
		return err
	}
	// Each restriction binds one thread, and exec keeps only that thread.
	runtime.LockOSThread()
	for _, step := range []func() error{supported, p.freezeMounts, dropPrivileges, p.restrictFiles, p.restrictCalls} {
		if err := step(); err != nil {
			return err
		}
	}
	// The call's lock file, and whatever the gateway itself inherited, lie outside.
	if err := unix.CloseRange(3, ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("closing files: %w", err)
	}
	program := "/bin/bash"
	if unix.Access(program, unix.X_OK) != nil {
		program = "/bin/sh"
	}
	// The outer shell turns a crash of the command into an exit status.
	err := syscall.Exec("/bin/sh", []string{"sh", "-c", `"$0" -c -- "$1"; exit $?`, program, script}, os.Environ())
	return fmt.Errorf("starting /bin/sh: %w", err)
}

// dropPrivileges leaves even root without capabilities, for good.
func dropPrivileges() error {
	var none [2]unix.CapUserData
	err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	if err == nil {
		err = unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
	}
	if err != nil {
		return fmt.Errorf("dropping privileges: %w", err)
	}
	return nil
}

func (p policy) restrictFiles() error {
	rules := []landlock.Rule{
		landlock.RWDirs(p.Write...).WithRefer(),
		landlock.RWFiles("/dev/null", "/dev/zero", "/dev/full").IgnoreIfMissing(),
	}
	for _, path := range p.Read {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			rules = append(rules, landlock.RODirs(path))
		} else if err == nil {
			rules = append(rules, landlock.ROFiles(path))
		}
	}
	// Sockets are left to the filter, which is the same on every kernel.
	config := landlock.Config{HandledAccessFS: landlock.V6.HandledAccessFS, Scoped: landlock.V6.Scoped}
	ruleset, flags, err := config.BestEffort().NewRulesetFD(rules...)
	if err == nil {
		err = ll.LandlockRestrictSelf(ruleset, flags)
	}
	if err != nil {
		return fmt.Errorf("applying Landlock: %w", err)
	}
	return nil
}
