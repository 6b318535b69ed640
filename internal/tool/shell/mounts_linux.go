package shell

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// ownMounts starts a process as the same user, but with mounts of its own that it may change.
func ownMounts() *syscall.SysProcAttr {
	same := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	return &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: same(os.Geteuid()), GidMappings: same(os.Getegid()),
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
	}
}

// freezeMounts makes all but the writable folders read-only. Landlock alone lets
// the owner of a file change its mode, times and attributes.
func (p policy) freezeMounts() (err error) {
	if !p.Freeze {
		return nil
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("making the mounts read-only: %w", err)
		}
	}()
	dir, err := unix.Getwd()
	if err != nil {
		return err
	}
	copies := make([]int, len(p.Write))
	for i, path := range p.Write {
		if copies[i], err = unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.AT_RECURSIVE); err != nil {
			return err
		}
	}
	frozen := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY, Propagation: unix.MS_PRIVATE}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &frozen); err != nil {
		return err
	}
	for i, path := range p.Write {
		if err := unix.MoveMount(copies[i], "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
			return err
		}
	}
	// The standard input and the current folder still lead to the mounts as they were.
	null, err := unix.Open(os.DevNull, unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	if err := unix.Dup3(null, 0, 0); err != nil {
		return err
	}
	return unix.Chdir(dir)
}
