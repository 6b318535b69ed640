// Package knowledge lets agents search and cite folders of runbooks.
package knowledge

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxPages = 100_000
	// quickScan is how many pages can be checked for edits in a few milliseconds.
	quickScan = 1000
	// rescanAfter is how old the index may be before a call looks for edits.
	rescanAfter = 2 * time.Second
)

var extensions = []string{".md", ".markdown", ".mdx", ".txt", ".rst"}

// Base is an index of pages. It is safe for concurrent use.
type Base struct {
	folders []folder

	mu       sync.Mutex
	index    *index
	scanning chan struct{} // closed when the scan under way ends, or nil
}

type folder struct {
	dir   string
	label string // what its pages' paths start with
}

// index is the pages at one time. It never changes.
type index struct {
	pages  []*page
	byPath map[string]*page
	words  int
	faults []error
	made   time.Time
}

// New reads nothing yet.
func New(folders []string) *Base {
	b := &Base{}
	for _, dir := range folders {
		dir, _ = filepath.Abs(dir)
		if slices.ContainsFunc(b.folders, func(f folder) bool { return f.dir == dir }) {
			continue
		}
		label := filepath.Base(dir)
		for n := 2; slices.ContainsFunc(b.folders, func(f folder) bool { return f.label == label }); n++ {
			label = fmt.Sprintf("%s-%d", filepath.Base(dir), n)
		}
		b.folders = append(b.folders, folder{dir, label})
	}
	return b
}

// Check reads every page and reports each fault on a line, as file:line: cause.
// The text of a page with faulty front matter is searched all the same.
func (b *Base) Check() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.index = b.scan(b.index)
	return errors.Join(b.index.faults...)
}

// current returns the index. If it is old, a scan for edits begins, and is
// waited for unless the caller is in a hurry and the base is large.
func (b *Base) current(ctx context.Context, hurry bool) (*index, error) {
	b.mu.Lock()
	last := b.index
	if b.scanning == nil && (last == nil || time.Since(last.made) >= rescanAfter) {
		b.scanning = make(chan struct{})
		go func() {
			next := b.scan(last)
			b.mu.Lock()
			defer b.mu.Unlock()
			close(b.scanning)
			b.index, b.scanning = next, nil
		}()
	}
	scanning := b.scanning
	b.mu.Unlock()
	if scanning == nil || hurry && last != nil && len(last.pages) > quickScan {
		return last, nil
	}
	select {
	case <-scanning:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.index, nil
}

// scan reads the pages that are new or have changed since last.
func (b *Base) scan(last *index) *index {
	if last == nil {
		last = &index{}
	}
	next := &index{byPath: make(map[string]*page, len(last.pages))}
	for _, f := range b.folders {
		if err := next.addFolder(f, last); err != nil {
			next.faults = append(next.faults, fmt.Errorf("knowledge folder %s: %w", f.dir, err))
		}
	}
	next.made = time.Now()
	return next
}

func (x *index) addFolder(f folder, last *index) error {
	return fs.WalkDir(os.DirFS(f.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && name == ".":
			return errors.Unwrap(err)
		case err != nil:
			x.faults = append(x.faults, fmt.Errorf("knowledge folder %s: %w", f.dir, err))
		case name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case len(x.pages) == maxPages:
			return fmt.Errorf("there are more than %d pages", maxPages)
		case entry.Type().IsRegular() && slices.Contains(extensions, strings.ToLower(path.Ext(name))):
			if info, err := entry.Info(); err == nil {
				x.addPage(f, name, info, last)
			}
		}
		return nil
	})
}

func (x *index) addPage(f folder, name string, info fs.FileInfo, last *index) {
	cited := f.label + "/" + name
	p := last.byPath[cited]
	if p == nil || p.size != info.Size() || !p.modified.Equal(info.ModTime()) {
		p = &page{dir: f.dir, name: name, path: cited, size: info.Size(), modified: info.ModTime()}
		p.load()
	}
	x.pages, x.byPath[cited] = append(x.pages, p), p
	x.words += p.words
	x.faults = append(x.faults, p.faults...)
}
