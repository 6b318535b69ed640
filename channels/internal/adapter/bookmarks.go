package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/tutti/tutti/channels"
)

// maxBookmarks counts chats and threads apart, so that threads push no chat out.
const maxBookmarks = 200

// bookmarks record how far each place has been read. One that lags only causes
// repeats, so they are saved lazily, except when a place is new.
type bookmarks struct {
	sink   channels.Sink
	key    string
	saving sync.Mutex

	mu     sync.Mutex
	read   map[channels.Address]uint64
	behind map[channels.Address]bool // messages may have been missed there
	dirty  bool
}

func (b *bookmarks) load(ctx context.Context) error {
	text, err := b.sink.Recall(ctx, b.key)
	if err != nil || text == "" {
		return err
	}
	var saved map[string]uint64
	_ = json.Unmarshal([]byte(text), &saved) // unreadable bookmarks must not keep the bot from starting
	b.mu.Lock()
	defer b.mu.Unlock()
	for place, position := range saved {
		b.read[channels.ParseAddress(place)] = position
	}
	return nil
}

func (b *bookmarks) save(ctx context.Context) error {
	b.saving.Lock()
	defer b.saving.Unlock()
	b.mu.Lock()
	if !b.dirty {
		b.mu.Unlock()
		return nil
	}
	saved := make(map[string]uint64, len(b.read))
	for place, position := range b.read {
		saved[place.String()] = position
	}
	b.dirty = false
	b.mu.Unlock()

	text, err := json.Marshal(saved)
	if err == nil {
		err = b.sink.Remember(ctx, b.key, string(text))
	}
	if err != nil {
		b.mu.Lock()
		b.dirty = true
		b.mu.Unlock()
	}
	return err
}

// add starts a bookmark, and reports whether the place is new.
func (b *bookmarks) add(place channels.Address, position uint64, behind bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known := b.read[place]; known {
		return false
	}
	alike := slices.DeleteFunc(b.newestFirst(), func(p channels.Address) bool { return (p.Thread == "") != (place.Thread == "") })
	for _, oldest := range alike[min(len(alike), maxBookmarks-1):] {
		delete(b.read, oldest)
		delete(b.behind, oldest)
	}
	b.read[place], b.behind[place], b.dirty = position, behind, true
	return true
}

func (b *bookmarks) newestFirst() []channels.Address {
	return slices.SortedFunc(maps.Keys(b.read), func(x, y channels.Address) int { return cmp.Compare(b.read[y], b.read[x]) })
}

// advance moves a bookmark, but never across a gap.
func (b *bookmarks) advance(place channels.Address, position uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if old, known := b.read[place]; known && !b.behind[place] && position > old {
		b.read[place], b.dirty = position, true
	}
}

func (b *bookmarks) forget(place channels.Address) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.read, place)
	delete(b.behind, place)
	b.dirty = true
}

func (b *bookmarks) allBehind() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for place := range b.read {
		b.behind[place] = true
	}
}

// setBehind returns the place's bookmark, and whether it was behind.
func (b *bookmarks) setBehind(place channels.Address, behind bool) (position uint64, was bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	position, known := b.read[place]
	if was = b.behind[place]; known {
		b.behind[place] = behind
	}
	return position, was
}

// gaps lists the places that are behind, the liveliest first.
func (b *bookmarks) gaps() []channels.Address {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(b.newestFirst(), func(p channels.Address) bool { return !b.behind[p] })
}
