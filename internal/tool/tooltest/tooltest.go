// Package tooltest calls tools in tests as the gate would.
package tooltest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tutti/tutti/internal/tool"
)

// Key is the idempotency key of every call.
const Key = "key1"

// Args are a call's arguments.
type Args = map[string]any

// Kit is some tools, and the workspace that they are called with.
type Kit struct {
	testing.TB
	Tools     []tool.Tool
	Workspace string
}

// Tool returns the one of that name.
func (k Kit) Tool(name string) tool.Tool {
	k.Helper()
	for _, t := range k.Tools {
		if t.Spec().Name == name {
			return t
		}
	}
	k.Fatalf("there is no tool %s", name)
	return nil
}

// Call prepares a call and runs it.
func (k Kit) Call(name string, args Args) (tool.Result, error) {
	k.Helper()
	args, err := k.Tool(name).Prepare(args)
	if err != nil {
		return tool.Result{}, err
	}
	return k.Tool(name).Run(k.Context(), tool.Call{Key: Key, Args: args, Workspace: k.Workspace})
}

// Output returns what a call that must succeed gave back.
func (k Kit) Output(name string, args Args) string {
	k.Helper()
	result, err := k.Call(name, args)
	if err != nil || result.Failed {
		k.Errorf("%s %.200v: got %.2000s, %v", name, args, result.Output, err)
	}
	return result.Output
}

// Gives checks a call's whole output.
func (k Kit) Gives(name string, args Args, want string) {
	k.Helper()
	if got := k.Output(name, args); got != want {
		k.Errorf("%s %.200v:\n got %.2000q\nwant %.2000q", name, args, got, want)
	}
}

// Refuses checks that a call does nothing, and says why.
func (k Kit) Refuses(name string, args Args, why string) {
	k.Helper()
	result, err := k.Call(name, args)
	if err == nil || errors.Is(err, tool.ErrUnknownOutcome) || !strings.Contains(err.Error(), why) {
		k.Errorf("%s %.200v: got %.200q, %v; want a refusal with %q", name, args, result.Output, err, why)
	}
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Write puts files in dir, and returns dir.
func Write(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}
