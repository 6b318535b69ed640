package files

import (
	"io/fs"
	"os"
)

// linkKey returns a number that all names of a file share, and whether it may have several.
func linkKey(info fs.FileInfo) (key uint64, linked bool) { return uint64(info.Size()), true }

// keepOwner has nothing to do: a new file takes its rights from its folder.
func keepOwner(*os.File, fs.FileInfo) {}
