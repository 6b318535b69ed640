package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// hidden knows the gateway's own files by identity, so no other name for one gets past it.
type hidden struct {
	entries []hiddenEntry
	// linked are the files in hidden folders that have more than one name. It is nil until needed.
	linked map[uint64][]fs.FileInfo
}

type hiddenEntry struct {
	path         string
	parent, info fs.FileInfo // nil if missing
}

func newHidden(paths []string) *hidden {
	h := &hidden{}
	for _, path := range paths {
		parent, _ := os.Stat(filepath.Dir(path))
		info, _ := os.Stat(path)
		h.entries = append(h.entries, hiddenEntry{path, parent, info})
	}
	return h
}

func (h *hidden) is(info fs.FileInfo) bool {
	return slices.ContainsFunc(h.entries, func(e hiddenEntry) bool { return os.SameFile(e.info, info) })
}

// holds reports whether dir is a hidden folder or lies in one.
func (h *hidden) holds(dir string) bool {
	dir, _ = filepath.Abs(dir)
	dir, _ = filepath.EvalSymlinks(dir)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, _ := os.Stat(dir); h.is(info) {
			return true
		}
	}
	return false
}

// covers reports whether an entry of parent, somewhere under top, is hidden. One
// that does not exist yet is known by its name, as the least exact file system reads it.
func (h *hidden) covers(top, parent fs.FileInfo, name string, info fs.FileInfo) bool {
	named := func(e hiddenEntry) bool {
		return os.SameFile(e.parent, parent) && strings.EqualFold(filepath.Base(e.path), strings.TrimRight(name, ". "))
	}
	if h.is(info) || slices.ContainsFunc(h.entries, named) {
		return true
	}
	if info == nil || !info.Mode().IsRegular() {
		return false
	}
	key, linked := linkKey(info)
	if linked && h.linked == nil {
		h.findLinked(top)
	}
	return slices.ContainsFunc(h.linked[key], func(other fs.FileInfo) bool { return os.SameFile(other, info) })
}

func (h *hidden) findLinked(except fs.FileInfo) {
	h.linked = map[uint64][]fs.FileInfo{}
	visit := func(_ string, entry fs.DirEntry, _ error) error {
		if entry == nil {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			if os.SameFile(info, except) {
				return fs.SkipDir
			}
			if key, linked := linkKey(info); linked {
				h.linked[key] = append(h.linked[key], info)
			}
		}
		return nil
	}
	for _, e := range h.entries {
		_ = fs.WalkDir(os.DirFS(e.path), ".", visit)
	}
}
