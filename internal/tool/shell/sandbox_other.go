//go:build !linux

package shell

import (
	"fmt"
	"runtime"
	"syscall"
)

func ownMounts() *syscall.SysProcAttr { return nil }

func supported() error {
	return fmt.Errorf("it needs Linux's Landlock, and this is %s", runtime.GOOS)
}
