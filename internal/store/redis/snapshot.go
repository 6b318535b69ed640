package redis

import (
	"context"
	"errors"
	"slices"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/tutti/tutti/internal/store"
)

const (
	snapshotKey = prefix + "snapshot"
	// snapshotPage is PAGE in store.lua.
	snapshotPage = 256
	// keysAtOnce is small, since a record may be megabytes.
	keysAtOnce = 32
)

var pieceKinds = map[string]store.Kind{
	"stream": store.EntryPiece, "record": store.RecordPiece, "counters": store.CounterPiece, "tasks": store.TaskPiece,
}

func parseKey(key string) (store.Kind, string) {
	kind, name, _ := strings.Cut(strings.TrimPrefix(key, prefix), ":")
	return pieceKinds[kind], name
}

// Snapshot implements [store.Store]. It reads a little at a time, while writers
// save for it whatever they change.
func (s *Store) Snapshot(ctx context.Context, take func(store.Piece) error) error {
	if began, err := s.call(ctx, "beginSnapshot").Bool(); err != nil {
		return explain(err)
	} else if !began {
		return errors.New("another backup of this store is being made")
	}
	defer s.call(context.WithoutCancel(ctx), "endSnapshot") // If this fails, it expires.

	seen := map[string]bool{}
	walk := func(stride int, scan func(cursor uint64) *goredis.ScanCmd) error {
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			found, next, err := scan(cursor).Result()
			if err != nil {
				return explain(err)
			}
			var keys []string
			for i := 0; i < len(found); i += stride {
				if kind, _ := parseKey(found[i]); kind != "" && !seen[found[i]] {
					keys, seen[found[i]] = append(keys, found[i]), true
				}
			}
			for some := range slices.Chunk(keys, keysAtOnce) {
				if err := s.readKeys(ctx, some, take); err != nil {
					return err
				}
			}
			cursor = next
		}
		return nil
	}
	if err := walk(1, func(at uint64) *goredis.ScanCmd { return s.client.Scan(ctx, at, prefix+"*", 1024) }); err != nil {
		return err
	}
	// A key that was deleted before the scan reached it has been saved.
	if err := walk(2, func(at uint64) *goredis.ScanCmd { return s.client.HScan(ctx, snapshotKey, at, prefix+"*", keysAtOnce) }); err != nil {
		return err
	}
	return explain(s.call(ctx, "readSnapshot", prefix, 0).Err()) // It must have lasted to the end.
}

func (s *Store) readKeys(ctx context.Context, keys []string, take func(store.Piece) error) error {
	pipe, replies := s.client.Pipeline(), make([]*goredis.Cmd, len(keys))
	for i, key := range keys {
		replies[i] = s.script.EvalSha(ctx, pipe, nil, s.args("readSnapshot", key, 0)...)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return explain(err)
	}
	for i, key := range keys {
		kind, name := parseKey(key)
		for reply, from := replies[i], 0; ; reply = s.call(ctx, "readSnapshot", key, from) {
			page, err := reply.StringSlice()
			if err != nil {
				return explain(err)
			}
			for _, p := range pieces(kind, name, page) {
				if err := take(p); err != nil {
					return err
				}
			}
			if from += len(page); kind != store.EntryPiece || len(page) < snapshotPage {
				break
			}
		}
	}
	return nil
}

// pieces takes a stream's entries, or a hash's fields and values in turn.
func pieces(kind store.Kind, name string, page []string) (all []store.Piece) {
	for i, item := range page {
		switch {
		case kind == store.EntryPiece, kind == store.RecordPiece && i%2 == 1 && page[i-1] == "value":
			all = append(all, store.Piece{Kind: kind, Name: name, Value: []byte(item)})
		case kind == store.CounterPiece && i%2 == 1:
			all = append(all, store.Piece{Kind: kind, Name: name, Member: page[i-1], Value: []byte(item)})
		case kind == store.TaskPiece && i%2 == 0:
			all = append(all, store.Piece{Kind: kind, Name: name, Member: item})
		}
	}
	return all
}

// Alone implements [store.Store].
func (s *Store) Alone(ctx context.Context) (bool, error) {
	alone, err := s.call(ctx, "alone").Bool()
	return alone, explain(err)
}
