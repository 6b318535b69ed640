package workspace

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
	"unicode/utf8"

	"github.com/tutti/tutti/internal/secret"
)

// What is kept of one workspace. The smallest files come first.
const (
	maxBytes = 32 << 20
	maxFiles = 2000
)

// entry is a file, a folder or a symbolic link, whose data is its target.
type entry struct {
	Mode fs.FileMode `json:"mode"`
	Hash string      `json:"hash"`
}

// listing is a workspace's entries by their paths, with slashes.
type listing map[string]entry

// contents is a folder as it was read.
type contents struct {
	listing listing
	data    map[string][]byte
	// left are the files that are over the limits, or hold a secret.
	left []string
}

// read follows no link out of the folder, which an agent's commands can shape at will.
func read(dir string, mask *secret.Masker) (contents, error) {
	c := contents{listing: listing{}, data: map[string][]byte{}}
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return c, err
	}
	defer root.Close()
	room := int64(maxBytes)
	for _, f := range find(root) {
		if len(c.listing) == maxFiles || f.size > room || !utf8.ValidString(f.path) {
			if !f.mode.IsDir() { // A folder still follows the files in it.
				c.left = append(c.left, f.path)
			}
			continue
		}
		data, err := f.read(root)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil || !slices.Equal(mask.Bytes(data), data) || mask.Text(f.path) != f.path {
			c.left = append(c.left, f.path)
			continue
		}
		room -= f.size
		c.listing[f.path], c.data[f.path] = entry{Mode: f.mode, Hash: fmt.Sprintf("%x", sha256.Sum256(data))}, data
	}
	return c, nil
}

type found struct {
	path string
	mode fs.FileMode
	size int64
}

// find lists what can be kept: the files, smallest first, and then the folders.
func find(root *os.Root) []found {
	var files, folders []found
	_ = fs.WalkDir(root.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || name == "." || d.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return nil //nolint:nilerr // what cannot be read is skipped
		}
		if d.IsDir() {
			folders = append(folders, found{path: name, mode: fs.ModeDir})
		} else if info, err := root.Lstat(name); err == nil {
			files = append(files, found{name, info.Mode() & (fs.ModeSymlink | fs.ModePerm), info.Size()})
		}
		return nil
	})
	slices.SortStableFunc(files, func(a, b found) int { return cmp.Compare(a.size, b.size) })
	return append(files, folders...)
}

func (f found) read(root *os.Root) ([]byte, error) {
	switch f.mode.Type() {
	case fs.ModeDir:
		return []byte{}, nil
	case fs.ModeSymlink:
		target, err := root.Readlink(f.path)
		return []byte(target), err
	}
	file, err := root.OpenFile(f.path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // It may be a pipe by now.
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, f.size))
}

// write puts an entry in the place of whatever has its name.
func (e entry) write(root *os.Root, name string, data []byte) error {
	if info, err := root.Lstat(name); err == nil && info.IsDir() && e.Mode.IsDir() {
		return nil
	}
	if err := errors.Join(root.MkdirAll(path.Dir(name), 0o700), root.RemoveAll(name)); err != nil {
		return err
	}
	switch e.Mode.Type() {
	case fs.ModeDir:
		return root.Mkdir(name, 0o700)
	case fs.ModeSymlink:
		return root.Symlink(string(data), name)
	}
	return errors.Join(root.WriteFile(name, data, 0o600), root.Chmod(name, e.Mode.Perm()))
}
