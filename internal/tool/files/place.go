package files

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/tutti/tutti/internal/clip"
)

const (
	maxPath  = 1024
	maxLinks = 16
)

var (
	errOutside = errors.New("it leads outside the workspace")
	errHidden  = errors.New("it belongs to the gateway and is out of reach")
	errChanged = errors.New("it changed while it was being opened")
)

func tooLarge(limit int64) error { return fmt.Errorf("it is over the limit of %d MB", limit>>20) }

func checkPath(name string) error {
	switch {
	case len(name) > maxPath:
		return fmt.Errorf("path is longer than %d bytes", maxPath)
	case name != "" && !filepath.IsLocal(name):
		return fmt.Errorf("%s is outside the workspace; give a relative path inside it", clip.Line(name, 200))
	}
	return nil
}

// folder is an open folder.
type folder struct {
	*os.Root
	info fs.FileInfo
}

// place is an entry of an open folder. It is reached one name at a time, so no
// link can be slipped in between checking a name and using it.
type place struct {
	hidden  *hidden
	folders []folder // from the top to the one that has the entry
	name    string
	info    fs.FileInfo // nil if there is no such entry
}

func (cfg Config) enter(workspace string) (*place, error) {
	if cfg.Dir == "" {
		if err := os.MkdirAll(workspace, 0o700); err != nil {
			return nil, fmt.Errorf("cannot make the workspace: %w", plain(err))
		}
	}
	hidden := newHidden(cfg.Hidden)
	// A workspace is the one part of the store that is in reach.
	if cfg.Dir != "" && hidden.holds(cfg.Dir) {
		return nil, fmt.Errorf("the folder: %w", errHidden)
	}
	root, err := os.OpenRoot(cmp.Or(cfg.Dir, workspace))
	if err != nil {
		return nil, fmt.Errorf("cannot open the folder: %w", plain(err))
	}
	info, err := root.Stat(".")
	if err != nil {
		return nil, errors.Join(plain(err), root.Close())
	}
	return &place{hidden: hidden, folders: []folder{{root, info}}, name: ".", info: info}, nil
}

func (p *place) here() folder { return p.folders[len(p.folders)-1] }

func (p *place) leave() {
	p.here().Close()
	p.folders = p.folders[:len(p.folders)-1]
}

func (p *place) close() {
	for len(p.folders) > 0 {
		p.leave()
	}
}

// follow moves along a path and its links. With create, it makes missing folders on the way.
func (p *place) follow(path string, create bool) error {
	split := func(path string) []string { return strings.Split(filepath.ToSlash(filepath.Clean(path)), "/") }
	for names, links := split(path), 0; len(names) > 0; {
		name := names[0]
		if names = names[1:]; name == ".." {
			if len(p.folders) == 1 {
				return errOutside
			}
			p.leave()
			name = "."
		}
		if err := p.look(name); err != nil {
			return err
		}
		switch {
		case p.info != nil && p.info.Mode()&fs.ModeSymlink != 0:
			target, err := p.here().Readlink(name)
			if err != nil {
				return err
			}
			if filepath.IsAbs(target) || os.IsPathSeparator(target[0]) {
				return errOutside
			}
			if links++; links > maxLinks {
				return syscall.ELOOP
			}
			names = append(split(target), names...)
		case len(names) > 0 && name != ".":
			if p.info == nil && create {
				if err := cmp.Or(p.here().Mkdir(name, 0o755), p.look(name)); err != nil {
					return err
				}
			}
			if err := p.descend(); err != nil {
				return err
			}
		}
	}
	return nil
}

// look moves to an entry of the current folder.
func (p *place) look(name string) error {
	info, err := p.here().Lstat(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if p.name, p.info = name, info; name != "." && p.hidden.covers(p.folders[0].info, p.here().info, name, info) {
		return errHidden
	}
	return nil
}

// descend opens the entry as the current folder.
func (p *place) descend() error {
	switch {
	case p.info == nil:
		return fs.ErrNotExist
	case !p.info.IsDir():
		return fmt.Errorf("%s is not a folder", p.name)
	}
	// The last dot keeps a pipe that has just taken the folder's name from being opened, which would block.
	root, err := p.here().OpenRoot(p.name + "/.")
	if err != nil {
		return err
	}
	if info, err := root.Stat("."); err != nil || !os.SameFile(info, p.info) {
		return errors.Join(errChanged, root.Close())
	}
	p.folders = append(p.folders, folder{root, p.info})
	return nil
}

func (p *place) regular() error {
	switch {
	case p.info == nil:
		return fs.ErrNotExist
	case p.info.IsDir():
		return errors.New("it is a folder")
	case !p.info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	}
	return nil
}

func (p *place) open(limit int64) (*os.File, error) {
	if err := p.regular(); err != nil {
		return nil, err
	}
	if p.info.Size() > limit {
		return nil, tooLarge(limit)
	}
	file, err := p.here().OpenFile(p.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !os.SameFile(info, p.info) {
		return nil, errors.Join(errChanged, file.Close())
	}
	return file, nil
}

func (p *place) readAll(limit int64) ([]byte, error) {
	file, err := p.open(limit)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// replace swaps in a whole new file, so a crash leaves no half and nothing is written through a hard link.
func (p *place) replace(content string) error {
	if len(content) > maxText {
		return tooLarge(maxText)
	}
	if err := p.regular(); err != nil && p.info != nil {
		return err
	}
	dir, draft := p.here(), ".tutti-"+rand.Text()
	file, err := dir.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	if p.info != nil {
		keepOwner(file, p.info)
		err = file.Chmod(p.info.Mode().Perm())
	}
	if err == nil {
		_, err = file.WriteString(content)
	}
	if err = cmp.Or(err, file.Close()); err == nil {
		err = dir.Rename(draft, p.name)
	}
	if err != nil {
		_ = dir.Remove(draft)
	}
	return err
}
