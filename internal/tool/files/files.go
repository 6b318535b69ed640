// Package files has the tools that read and change the files of one folder.
package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/team/plan"
)

const (
	maxText   = 10 << 20 // to write, edit or search
	maxAttach = 20 << 20
	maxRead   = 1 << 30
)

// Config says where the tools work.
type Config struct {
	// Prefix, if set, names the tools PREFIX_read and so on.
	Prefix string
	// Dir is their folder. If empty, it is each call's workspace.
	Dir string
	// Hidden are absolute paths that stay out of reach, even inside Dir.
	Hidden []string
}

// changing keeps calls that run side by side from undoing each other's edits.
var changing sync.Mutex

// ReadOnly reports whether the tool of that name, with or without a prefix, changes no file.
func ReadOnly(name string) bool {
	return slices.Contains([]string{"read", "list", "search", "attach"}, name[strings.LastIndexByte(name, '_')+1:])
}

// Tools returns read, write, edit, list, search and attach.
func Tools(cfg Config) []tool.Tool {
	folder := plan.Param{Default: "."}
	flag := plan.Param{Type: "boolean", Optional: true}
	return []tool.Tool{
		cfg.tool("read", "Read a text file.", plan.Params{"path": {}, "line": tool.FromLine}, read),
		cfg.tool("write", "Create or replace a file.", plan.Params{"path": {}, "content": {}}, write),
		cfg.tool("edit", "Replace exact text that occurs once in a file, or all of it.", plan.Params{"path": {}, "old": {}, "new": {}, "all": flag}, edit),
		cfg.tool("list", "List a folder.", plan.Params{"path": folder, "recursive": flag}, list),
		cfg.tool("search", "Find lines in files by regular expression.", plan.Params{"pattern": {}, "path": folder}, search),
		cfg.tool("attach", "Attach a file to your reply.", plan.Params{"path": {}}, attach),
	}
}

func (cfg Config) tool(name, description string, params plan.Params, do func(context.Context, *place, tool.Call) (tool.Result, error)) tool.Tool {
	creates := name == "write"
	changes := !ReadOnly(name)
	if cfg.Prefix != "" {
		name = cfg.Prefix + "_" + name
	}
	return tool.Typed{
		Name: name, Description: description, Params: params,
		Check: func(args map[string]any) error { return checkPath(args["path"].(string)) },
		Do: func(ctx context.Context, call tool.Call) (result tool.Result, err error) {
			if changes {
				changing.Lock()
				defer changing.Unlock()
			}
			at, err := cfg.enter(call.Workspace)
			if err != nil {
				return result, err
			}
			defer at.close()
			if err = at.follow(call.Text("path"), creates); err == nil {
				result, err = do(ctx, at, call)
			}
			if err != nil {
				return result, fmt.Errorf("%s: %w", call.Text("path"), plain(err))
			}
			return result, nil
		},
	}
}

// plain drops the system call and the host's path from an error.
func plain(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		return inner.Err
	}
	return err
}

var errBinary = errors.New("it is not a text file")

func isBinary(data []byte) bool { return bytes.IndexByte(data[:min(len(data), 4096)], 0) >= 0 }

func read(_ context.Context, at *place, call tool.Call) (tool.Result, error) {
	file, err := at.open(maxRead)
	if err != nil {
		return tool.Result{}, err
	}
	defer file.Close()
	reader := bufio.NewReader(io.LimitReader(file, maxRead))
	if head, _ := reader.Peek(reader.Size()); isBinary(head) {
		return tool.Result{}, errBinary
	}
	return tool.Lines(reader, call)
}

func write(_ context.Context, at *place, call tool.Call) (tool.Result, error) {
	content := call.Text("content")
	if err := at.replace(content); err != nil {
		return tool.Result{}, err
	}
	return tool.Result{Output: fmt.Sprintf("Wrote %d bytes.", len(content))}, nil
}

func edit(_ context.Context, at *place, call tool.Call) (tool.Result, error) {
	data, err := at.readAll(maxText)
	if err != nil {
		return tool.Result{}, err
	}
	text, old, replacement := string(data), call.Text("old"), call.Text("new")
	// Models write \n, whatever the file has.
	if crlf := strings.Count(text, "\r\n"); crlf > 0 && crlf == strings.Count(text, "\n") {
		toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		old, replacement = toCRLF.Replace(old), toCRLF.Replace(replacement)
	}
	count := strings.Count(text, old)
	switch {
	case isBinary(data):
		err = errBinary
	case old == "":
		err = errors.New("old must not be empty")
	case count == 0:
		err = errors.New("old does not occur in it")
	case count > 1 && call.Args["all"] != true:
		err = fmt.Errorf("old occurs %d times; give more of the text around it, or set all", count)
	case len(text)+count*(len(replacement)-len(old)) > maxText:
		err = tooLarge(maxText)
	default:
		err = at.replace(strings.ReplaceAll(text, old, replacement))
	}
	if err != nil {
		return tool.Result{}, err
	}
	return tool.Result{Output: fmt.Sprintf("Replaced %d.", count)}, nil
}

func attach(_ context.Context, at *place, call tool.Call) (tool.Result, error) {
	data, err := at.readAll(maxAttach)
	if err != nil {
		return tool.Result{}, err
	}
	name := path.Base(call.Text("path"))
	return tool.Result{Output: "Attached " + name + ".", Files: []tool.File{{Name: name, Data: data}}}, nil
}
