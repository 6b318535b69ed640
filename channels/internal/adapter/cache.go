package adapter

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// How long a platform's word on a person is trusted. A group can grant the right
// to approve, so leaving one must count at once.
const (
	MemberTTL = 30 * time.Second
	GroupTTL  = 3 * time.Second
)

const cacheSize = 4096

// Cache remembers a bounded number of answers for a while, and never an error.
type Cache[V any] struct {
	entries *lru.Cache[string, cached[V]]
}

type cached[V any] struct {
	value V
	asked time.Time
}

// NewCache returns an empty cache.
func NewCache[V any]() Cache[V] {
	entries, _ := lru.New[string, cached[V]](cacheSize) // fails only for a size below 1
	return Cache[V]{entries}
}

// Get returns an answer that is younger than ttl.
func (c Cache[V]) Get(key string, ttl time.Duration) (value V, ok bool) {
	if entry, ok := c.entries.Get(key); ok && time.Since(entry.asked) < ttl {
		return entry.value, true
	}
	return value, false
}

// Put stores an answer.
func (c Cache[V]) Put(key string, value V) { c.entries.Add(key, cached[V]{value, time.Now()}) }

// Load is Get, and asks when that finds nothing.
func (c Cache[V]) Load(key string, ttl time.Duration, ask func() (V, error)) (V, error) {
	if value, ok := c.Get(key, ttl); ok {
		return value, nil
	}
	asked := time.Now()
	value, err := ask()
	if err != nil {
		var nothing V
		return nothing, err
	}
	c.entries.Add(key, cached[V]{value, asked})
	return value, nil
}
