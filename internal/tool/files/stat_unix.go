//go:build unix

package files

import (
	"io/fs"
	"os"
	"syscall"
)

// linkKey returns a number that all names of a file share, and whether it may have several.
func linkKey(info fs.FileInfo) (key uint64, linked bool) {
	stat := info.Sys().(*syscall.Stat_t)
	return stat.Ino, stat.Nlink > 1
}

// keepOwner gives file the owner of the one that it replaces, as far as the system allows.
func keepOwner(file *os.File, old fs.FileInfo) {
	stat := old.Sys().(*syscall.Stat_t)
	_ = file.Chown(int(stat.Uid), int(stat.Gid))
}
