package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tutti/tutti/internal/tool"
)

const (
	maxEntries = 100_000
	maxDepth   = 64
	maxPattern = 1000
)

var (
	errEnough = errors.New("there is more; narrow it down")
	// bulky folders are entered only when they are asked for by name.
	bulky = []string{".git", "node_modules"}
)

// report gathers a page of lines about the entries under a place.
type report struct {
	lines   strings.Builder
	entries int
	deep    bool
	visit   func(name string) error
}

func (r *report) add(format string, args ...any) error {
	if r.lines.Len() > tool.Page {
		return errEnough
	}
	fmt.Fprintf(&r.lines, format+"\n", args...)
	return nil
}

func (r *report) make(ctx context.Context, at *place, name, ifEmpty string) (tool.Result, error) {
	var err error
	if name = path.Clean(name); at.regular() == nil {
		err = r.visit(name)
	} else if err = at.descend(); err == nil {
		err = r.walk(ctx, at, name)
	}
	if errors.Is(err, errEnough) {
		return tool.Result{Output: fmt.Sprintf("%s[%s]", r.lines.String(), err)}, nil
	}
	return tool.Result{Output: cmp.Or(r.lines.String(), ifEmpty)}, err
}

// walk visits the entries of the current folder. It follows no link, and passes over what it may not see.
func (r *report) walk(ctx context.Context, at *place, dir string) error {
	entries, _ := fs.ReadDir(at.here().FS(), ".")
	for _, entry := range entries {
		if r.entries++; r.entries > maxEntries {
			return errEnough
		}
		if at.look(entry.Name()) != nil || at.info == nil {
			continue
		}
		name := path.Join(dir, entry.Name())
		err := cmp.Or(ctx.Err(), r.visit(name))
		if err == nil && r.deep && entry.IsDir() && !slices.Contains(bulky, entry.Name()) && len(at.folders) < maxDepth && at.descend() == nil {
			err = r.walk(ctx, at, name)
			at.leave()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func list(ctx context.Context, at *place, call tool.Call) (tool.Result, error) {
	r := &report{deep: call.Args["recursive"] == true}
	r.visit = func(name string) error {
		switch mode := at.info.Mode(); {
		case mode.IsDir():
			return r.add("%s/", name)
		case mode.IsRegular():
			return r.add("%s (%d bytes)", name, at.info.Size())
		case mode&fs.ModeSymlink != 0:
			return r.add("%s (link)", name)
		}
		return r.add("%s (special)", name)
	}
	return r.make(ctx, at, call.Text("path"), "The folder is empty.")
}

func search(ctx context.Context, at *place, call tool.Call) (tool.Result, error) {
	if len(call.Text("pattern")) > maxPattern {
		return tool.Result{}, fmt.Errorf("pattern is longer than %d bytes", maxPattern)
	}
	pattern, err := regexp.Compile(call.Text("pattern"))
	if err != nil {
		return tool.Result{}, err
	}
	r := &report{deep: true}
	r.visit = func(name string) error {
		if at.regular() == nil && at.info.Size() > maxText {
			return r.add("%s: not searched, as %s", name, tooLarge(maxText))
		}
		data, _ := at.readAll(maxText)
		if isBinary(data) {
			return nil
		}
		number := 0
		for line := range bytes.Lines(data) {
			if number++; pattern.Match(bytes.TrimRight(line, "\r\n")) {
				if err := r.add("%s:%d: %s", name, number, tool.Shorten(string(bytes.TrimSpace(line)), 300)); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return r.make(ctx, at, call.Text("path"), "No line matches.")
}
