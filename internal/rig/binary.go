// Package rig runs the built tutti binary between fake chat platforms and a fake
// model, for end-to-end tests and benchmarks.
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

var (
	buildDir string
	built    = sync.OnceValues(build)
)

// Main runs a package's tests, and then removes the binary that they built.
func Main(m *testing.M) {
	code := m.Run()
	if buildDir != "" {
		_ = os.RemoveAll(buildDir) // It is in the system's temporary folder.
	}
	os.Exit(code)
}

// Binary returns the program under test: TUTTI_TEST_BINARY, or else a fresh build.
func Binary(t testing.TB) string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("these tests need signals and a POSIX shell")
	}
	path, err := built()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func build() (path string, err error) {
	if path = os.Getenv("TUTTI_TEST_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	if buildDir, err = os.MkdirTemp("", "tutti-test-"); err != nil {
		return "", err
	}
	path = filepath.Join(buildDir, "tutti")
	if output, err := exec.Command("go", "build", "-o", path, "github.com/tutti/tutti/cmd/tutti").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
}
