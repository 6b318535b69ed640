package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tutti/tutti/internal/backup"
	"github.com/tutti/tutti/internal/secret"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/store/redis"
	"github.com/tutti/tutti/internal/store/sqlite"
	"github.com/tutti/tutti/internal/workspace"
	"github.com/tutti/tutti/scheduler"
	"github.com/tutti/tutti/team"
)

// isShared reports whether a store is one that several hosts can use.
func isShared(location string) bool { return strings.Contains(location, "://") }

// localDir holds what stays on this host.
func localDir(t *team.Team) string {
	if !isShared(t.Store) {
		return t.Store
	}
	dir := os.Getenv("TUTTI_STATE_DIR")
	if filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	return filepath.Join(t.Dir, cmp.Or(dir, ".tutti"))
}

// makeDir makes the folder for local state, which keeps itself out of Git.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
}

// openStore refuses a store that is only partly restored.
func openStore(ctx context.Context, t *team.Team) (db store.Store, err error) {
	if err := makeDir(localDir(t)); err != nil {
		return nil, err
	}
	if isShared(t.Store) {
		db, err = redis.Open(t.Store, redis.Options{Dir: localDir(t)})
	} else {
		db, err = sqlite.Open(t.Store, sqlite.Options{})
	}
	if err != nil {
		return nil, err
	}
	if err := backup.Whole(ctx, db); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot use the store: %w", err), db.Close())
	}
	return db, nil
}

// Carried says what a backup or a copy holds.
type Carried struct {
	Entries  int `json:"entries"`
	Records  int `json:"records"`
	Counters int `json:"counters"`
	Tasks    int `json:"tasks"`
	// LeftOut counts the files of workspaces that are over the limits or hold a secret.
	LeftOut int `json:"left_out,omitempty"`
}

func (c *Carried) count(from backup.Source) backup.Source {
	counts := map[store.Kind]*int{store.EntryPiece: &c.Entries, store.RecordPiece: &c.Records, store.CounterPiece: &c.Counters, store.TaskPiece: &c.Tasks}
	return func(take func(store.Piece) error) error {
		return from(func(p store.Piece) error {
			*counts[p.Kind]++
			return take(p)
		})
	}
}

// snapshot takes in the workspaces too, which only a shared store holds itself.
func (c *Carried) snapshot(ctx context.Context, t *team.Team, db store.Store) backup.Source {
	return func(take func(store.Piece) error) error {
		err := db.Snapshot(ctx, take)
		if err == nil && !isShared(t.Store) {
			c.LeftOut, err = workspace.Snapshot(scheduler.WorkspaceDir(t.Store), secret.New(t.Secrets()), take)
		}
		return err
	}
}

// Backup writes all of a team's store, as it is at one moment, to a new file. The
// store may be in use.
func Backup(ctx context.Context, t *team.Team, file string) (c Carried, err error) {
	db, err := openStore(ctx, t)
	if err != nil {
		return c, err
	}
	err = backup.Save(file, c.count(c.snapshot(ctx, t, db)))
	return c, errors.Join(err, db.Close())
}

// Restore fills a team's store, which must be empty and not in use, from a backup.
// It is then paused, and asks again before each side effect of an unfinished run.
func Restore(ctx context.Context, t *team.Team, file string) (c Carried, err error) {
	from, err := backup.Open(file)
	if err == nil {
		err = fill(ctx, t, c.count(from))
	}
	return c, err
}

// Copy is a Backup of a team's store, which must not be in use, and a Restore into
// another: a folder or a Redis URL.
func Copy(ctx context.Context, t *team.Team, to string) (c Carried, err error) {
	db, err := openStore(ctx, t)
	if err != nil {
		return c, err
	}
	if err = backup.Idle(ctx, db); err != nil {
		err = fmt.Errorf("cannot copy the team's store: %w", err)
	} else {
		target := *t
		target.Store = to
		err = fill(ctx, &target, c.count(c.snapshot(ctx, t, db)))
	}
	return c, errors.Join(err, db.Close())
}

func fill(ctx context.Context, t *team.Team, from backup.Source) error {
	db, err := openStore(ctx, t)
	if err != nil {
		return err
	}
	err = backup.Restore(ctx, db, from, func() error {
		if isShared(t.Store) {
			return nil
		}
		return workspace.Unload(ctx, db, scheduler.WorkspaceDir(t.Store))
	})
	if err != nil {
		err = fmt.Errorf("cannot fill the store: %w", err)
	}
	return errors.Join(err, db.Close())
}
