// Command release builds the archives of a release in dist/. Run it from the
// repository's root, with the names of targets to build only those.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var targets = []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64", "windows_amd64"}

func main() {
	if len(os.Args) > 1 {
		targets = os.Args[1:]
	}
	if err := release("dist"); err != nil {
		log.Fatal(err)
	}
}

func release(dist string) error {
	if err := os.MkdirAll(dist, 0o755); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, target := range targets {
		name, archive, err := build(target)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		if err := os.WriteFile(filepath.Join(dist, name), archive, 0o644); err != nil {
			return err
		}
		fmt.Fprintf(io.MultiWriter(&sums, os.Stdout), "%x  %s\n", sha256.Sum256(archive), name)
	}
	return os.WriteFile(filepath.Join(dist, "SHA256SUMS"), sums.Bytes(), 0o644)
}

// build returns one target's archive, whose files are in a folder of its name.
func build(target string) (name string, _ []byte, err error) {
	root, err := os.MkdirTemp("", "tutti-release-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(root)
	name = "tutti_" + target
	dir := filepath.Join(root, name)
	if err := copyManual(dir); err != nil {
		return "", nil, err
	}
	system, arch, _ := strings.Cut(target, "_")
	compile := exec.Command("go", "build", "-trimpath", "-buildvcs=auto", "-ldflags=-s -w", "-o", dir, "./cmd/tutti")
	compile.Env, compile.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	if err := compile.Run(); err != nil {
		return "", nil, err
	}
	var archive bytes.Buffer
	if system == "windows" {
		w := zip.NewWriter(&archive)
		err = errors.Join(w.AddFS(os.DirFS(root)), w.Close())
		return name + ".zip", archive.Bytes(), err
	}
	zipped := gzip.NewWriter(&archive)
	w := tar.NewWriter(zipped)
	err = errors.Join(w.AddFS(os.DirFS(root)), w.Close(), zipped.Close())
	return name + ".tar.gz", archive.Bytes(), err
}

func copyManual(dir string) error {
	err := os.CopyFS(filepath.Join(dir, "docs"), os.DirFS("docs"))
	for _, file := range []string{"README.md", "CHANGELOG.md", "LICENSE"} {
		data, failure := os.ReadFile(file)
		err = errors.Join(err, failure, os.WriteFile(filepath.Join(dir, file), data, 0o644))
	}
	return err
}
