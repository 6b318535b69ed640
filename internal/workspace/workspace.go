// Package workspace keeps conversations' folders in a store, so that they follow
// a run to another replica. The folder on each host is then a working copy.
package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/secret"
	"github.com/tutti/tutti/internal/store"
)

const indexPrefix = "workspace/index/"

// index is the stored form of a workspace, without its files' data.
type index struct {
	At      time.Time `json:"at"`
	Entries listing   `json:"entries"`
}

func dataKey(id, path string) string { return "workspace/data/" + id + "/" + path }

// workingCopy is a workspace on this host. Only what has changed since it was last
// in step moves either way, so replicas that change different files lose nothing.
type workingCopy struct {
	db  store.Store
	dir string
}

func (w workingCopy) id() string       { return filepath.Base(w.dir) }
func (w workingCopy) basePath() string { return w.dir + ".base" }

// base is what the folder and the store last had in common.
func (w workingCopy) base() listing {
	base := listing{}
	if _, err := os.Stat(w.dir); err == nil {
		data, _ := os.ReadFile(w.basePath()) // Without it, everything counts as changed.
		_ = json.Unmarshal(data, &base)
	}
	return base
}

func (w workingCopy) setBase(base listing) error {
	data, err := json.Marshal(base)
	now := time.Now()
	// Retention goes by the folder's time, and must not remove it alone.
	return errors.Join(err, os.WriteFile(w.basePath(), data, 0o600), os.Chtimes(w.dir, now, now))
}

// pull brings in what other replicas have changed.
func (w workingCopy) pull(ctx context.Context) error {
	var stored index
	base := w.base()
	if _, err := store.Load(ctx, w.db, indexPrefix+w.id(), &stored); err != nil || maps.Equal(base, stored.Entries) {
		return err
	}
	if err := os.MkdirAll(w.dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(w.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(base))) {
		if _, kept := stored.Entries[path]; !kept {
			_ = root.Remove(path) // A folder stays if it holds something new.
		}
	}
	for _, path := range slices.Sorted(maps.Keys(stored.Entries)) {
		if e := stored.Entries[path]; e != base[path] {
			record, err := w.db.Get(ctx, dataKey(w.id(), path))
			if err != nil {
				return err
			}
			// What cannot be written here must not block the rest, nor count as deleted.
			if record.Version == 0 || e.write(root, path, record.Value) != nil {
				delete(stored.Entries, path)
			}
		}
	}
	return w.setBase(stored.Entries)
}

// push stores what has changed here, and returns the files that it leaves out.
func (w workingCopy) push(ctx context.Context, mask *secret.Masker) (left []string, err error) {
	base := w.base()
	now, err := read(w.dir, mask)
	if err != nil || maps.Equal(base, now.listing) {
		return now.left, err
	}
	err = store.Update(ctx, w.db, func(tx *store.Tx) error {
		var stored index
		record := tx.Load(indexPrefix+w.id(), &stored)
		entries := listing{}
		maps.Copy(entries, stored.Entries)
		for path := range base {
			if _, kept := now.listing[path]; !kept {
				delete(entries, path)
				tx.Delete(dataKey(w.id(), path))
			}
		}
		for path, e := range now.listing {
			if e != base[path] {
				entries[path] = e
				tx.Set(dataKey(w.id(), path), now.data[path])
			}
		}
		tx.Replace(record, tx.Encode(index{At: time.Now(), Entries: entries}))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return now.left, w.setBase(now.listing)
}

// Sweep removes from the store the workspaces that were last changed before cutoff.
func Sweep(ctx context.Context, db store.Store, cutoff time.Time) error {
	return each(ctx, db, func(id string, item store.Item[index]) error {
		if item.Value.At.Before(cutoff) {
			return remove(ctx, db, id, item)
		}
		return nil
	})
}

// Unload moves every workspace out of the store and into a folder under dir.
func Unload(ctx context.Context, db store.Store, dir string) error {
	return each(ctx, db, func(id string, item store.Item[index]) error {
		if !filepath.IsLocal(id) {
			return fmt.Errorf("%q is not the name of a workspace", id)
		}
		w := workingCopy{db, filepath.Join(dir, id)}
		if err := w.pull(ctx); err != nil {
			return err
		}
		_ = os.Remove(w.basePath()) // An empty workspace has none.
		return remove(ctx, db, id, item)
	})
}

// Snapshot passes on the folders under dir as the records that would hold them. It
// returns how many files it has left out.
func Snapshot(dir string, mask *secret.Masker, take func(store.Piece) error) (left int, err error) {
	folders, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	for _, folder := range slices.DeleteFunc(folders, func(d fs.DirEntry) bool { return !d.IsDir() }) {
		c, err := read(filepath.Join(dir, folder.Name()), mask)
		if err != nil {
			return left, err
		}
		left += len(c.left)
		records := map[string][]byte{}
		if records[indexPrefix+folder.Name()], err = json.Marshal(index{At: time.Now(), Entries: c.listing}); err != nil {
			return left, err
		}
		for path, data := range c.data {
			records[dataKey(folder.Name(), path)] = data
		}
		for key, value := range records {
			if err := take(store.Piece{Kind: store.RecordPiece, Name: key, Value: value}); err != nil {
				return left, err
			}
		}
	}
	return left, nil
}

func each(ctx context.Context, db store.Store, do func(id string, item store.Item[index]) error) error {
	for item, err := range store.Scan[index](ctx, db, store.Range{Prefix: indexPrefix, Limit: 16}) {
		if err == nil {
			err = do(strings.TrimPrefix(item.Key, indexPrefix), item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// remove leaves alone a workspace that has changed since it was read.
func remove(ctx context.Context, db store.Store, id string, item store.Item[index]) error {
	var b store.Batch
	b.Replace(item.Record, nil)
	for path := range item.Value.Entries {
		b.Delete(dataKey(id, path))
	}
	if err := db.Commit(ctx, &b); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}
