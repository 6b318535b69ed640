package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tutti/tutti/internal/secret"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/tool"
)

const (
	// patience is how long a call waits for a store that is away.
	patience, retryEvery = 30 * time.Second, 500 * time.Millisecond
	maxNamed             = 5
)

// Tool brings a call's workspace up to date before the call, and stores what has
// changed before its result is known.
type Tool struct {
	tool.Tool
	Store    store.Store
	Mask     func() *secret.Masker
	ReadOnly bool
}

// Run implements [tool.Tool].
func (t Tool) Run(ctx context.Context, call tool.Call) (tool.Result, error) {
	w := workingCopy{t.Store, call.Workspace}
	if err := w.locked(ctx, w.pull); err != nil {
		return tool.Result{}, fmt.Errorf("cannot fetch the workspace: %w", err)
	}
	result, err := t.Tool.Run(ctx, call)
	if t.ReadOnly {
		return result, err
	}
	var left []string
	// A command that has timed out may still have written something.
	failure := w.locked(context.WithoutCancel(ctx), func(ctx context.Context) (err error) {
		left, err = w.push(ctx, t.Mask())
		return err
	})
	if failure != nil {
		result.Output += fmt.Sprintf("\n[The changes could not be saved, so later calls may not see them: %s]", failure)
	} else if len(left) > 0 {
		result.Output += fmt.Sprintf("\n[Later calls may not see %d of the files, such as %s: a workspace keeps %d files and %d MB, and none that holds a secret.]",
			len(left), strings.Join(left[max(0, len(left)-maxNamed):], ", "), maxFiles, maxBytes>>20)
	}
	return result, err
}

// locked tries a step until it works, apart from other calls and processes on this host.
func (w workingCopy) locked(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := os.MkdirAll(filepath.Dir(w.dir), 0o700); err != nil {
		return err
	}
	lock := flock.New(w.dir + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	for {
		err := step(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(retryEvery):
		case <-ctx.Done():
			return err
		}
	}
}
