package shell

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// keepTemp is how long a temp folder outlasts its last use, so that build caches stay warm.
const keepTemp = 24 * time.Hour

// tempFolder returns a conversation's HOME and TMPDIR. Sandboxes with different
// rights share none, or the weaker could leave the stronger a profile to run.
func (s shell) tempFolder(workspace string) (string, error) {
	all := filepath.Join(s.StateDir, "temp")
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %t", workspace, s.Dir, s.Read, s.Env, s.Network))
	dir, now := filepath.Join(all, fmt.Sprintf("%x", id[:12])), time.Now()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if err := os.Chtimes(dir, now, now); err != nil {
		return "", err
	}
	removeUnused(all, now.Add(-keepTemp-s.Timeout))
	return dir, nil
}

func removeUnused(all string, since time.Time) {
	root, err := os.OpenRoot(all)
	if err != nil {
		return
	}
	defer root.Close()
	entries, _ := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || info.ModTime().After(since) {
			continue
		}
		// Go's module cache, for one, is read-only.
		_ = fs.WalkDir(root.FS(), entry.Name(), func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.IsDir() {
				_ = root.Chmod(path, 0o700)
			}
			return nil
		})
		_ = root.RemoveAll(entry.Name())
	}
}
