package shell

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// system is what programs need in order to run. Most of /etc and /proc is left
// out: the one holds keys, the other shows the gateway.
const system = `/usr /bin /sbin /lib /lib32 /lib64 /nix/store
	/etc/ld.so.* /etc/ld-musl* /etc/alternatives /etc/passwd /etc/group /etc/nsswitch.conf /etc/os-release
	/etc/localtime /etc/timezone /etc/locale.alias /etc/terminfo /etc/fonts /etc/mime.types /etc/magic
	/etc/hosts /etc/host.conf /etc/resolv.conf /etc/gai.conf /etc/services /etc/protocols
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
	/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf
	/etc/gitconfig /etc/python* /etc/perl /etc/java* /etc/maven/m2.conf /etc/maven/logging
	/proc/cpuinfo /proc/meminfo /proc/stat /sys/devices/system/cpu /dev/random /dev/urandom`

func systemPaths() (paths []string) {
	for pattern := range strings.FieldsSeq(system) {
		matches, _ := filepath.Glob(pattern)
		for _, match := range matches {
			paths = append(paths, realPath(match))
		}
	}
	return paths
}

// realPath makes a path absolute and resolves its links, as far as it exists.
func realPath(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}

func within(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// holder returns the one of dirs that is path or holds it, or "".
func holder(dirs []string, path string) string {
	if i := slices.IndexFunc(dirs, func(dir string) bool { return within(path, dir) }); i >= 0 {
		return dirs[i]
	}
	return ""
}

// resolve pins the paths of cfg, and refuses those that the sandbox could not keep apart.
func resolve(cfg Config) (shell, error) {
	s := shell{cfg}
	if cfg.StateDir == "" {
		return s, errors.New("it has no folder for its output")
	}
	s.StateDir, s.Read = realPath(cfg.StateDir), nil
	s.Hidden = append(slices.Clone(cfg.Hidden), s.StateDir)
	hidden := s.hidden()
	for _, path := range cfg.Read {
		path = realPath(path)
		if h := holder(hidden, path); h != "" {
			return s, fmt.Errorf("it must not read %s, which belongs to the gateway", h)
		}
		if within(path, "/proc") {
			return s, errors.New("it must not read /proc, which shows the gateway")
		}
		s.Read = append(s.Read, path)
	}
	if cfg.Dir == "" {
		return s, nil
	}
	s.Dir = realPath(cfg.Dir)
	for _, h := range hidden {
		// Landlock grants a folder with all that is in it.
		if within(h, s.Dir) || within(s.Dir, h) {
			return s, fmt.Errorf("the sandbox cannot keep %s out of reach in the workspace %s; name a folder apart from it", h, s.Dir)
		}
	}
	return s, nil
}

// hidden has each hidden name, and what it now leads to if it is a link.
func (s shell) hidden() (paths []string) {
	for _, path := range s.Hidden {
		paths = append(paths, filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path)), realPath(path))
	}
	return paths
}

func (s shell) readable() (paths []string) {
	hidden := s.hidden()
	for _, path := range systemPaths() {
		paths = append(paths, without(path, hidden)...)
	}
	for _, path := range s.Read {
		if realPath(path) == path {
			paths = append(paths, without(path, append(hidden, "/proc", "/dev"))...)
		}
	}
	return paths
}

// without returns path, or if it holds something hidden, its other parts.
func without(path string, hidden []string) (parts []string) {
	if slices.Contains(hidden, path) {
		return nil
	}
	if !slices.ContainsFunc(hidden, func(h string) bool { return within(h, path) }) {
		return []string{path}
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		// A rule for a link would grant its target.
		if entry.Type()&fs.ModeSymlink == 0 {
			parts = append(parts, without(filepath.Join(path, entry.Name()), hidden)...)
		}
	}
	return parts
}
