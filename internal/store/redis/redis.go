// Package redis is the store for several replicas, on Redis 7 or later or on
// Valkey. store.lua describes its keys.
package redis

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	goredis "github.com/redis/go-redis/v9"

	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/store/notify"
)

// prefix starts every key. store.lua has it too.
const prefix = "tutti:"

//go:embed store.lua
var source string

// Options may be left zero.
type Options struct {
	// Lease is how long a silent holder keeps its tasks. The default is 6 s, with
	// which they have moved on within about 7 s.
	Lease time.Duration
	// Dir, if set, is a folder on this host. Whoever opens the store with it next
	// frees at once the tasks of a process that has died there.
	Dir string
}

// Store implements [store.Store].
//
// A holder that was paused or cut off for longer than its lease carries on when
// it returns. It keeps the tasks that nobody has reclaimed, and no longer holds
// the others; the expectations in its batches fence off its stale writes.
type Store struct {
	client     *goredis.Client
	script     *goredis.Script
	holder     string
	lease      time.Duration
	channel    string
	durability durability
	hub        notify.Hub
	topics     topics
	full       atomic.Pointer[error]
	claims     sync.Map // queue name to *claimCount
	// doubts counts the times that this Store has lost track of what it holds.
	doubts atomic.Int64
	alive  *flock.Flock // nil without Options.Dir

	closed     atomic.Bool
	stop       context.CancelFunc
	news       *goredis.PubSub
	background sync.WaitGroup
}

var _ store.Store = (*Store)(nil)

// Open connects to redis://[user:password@]host:port/db, or rediss:// for TLS.
// With ?master_name=NAME the address is a Sentinel's; &addr= adds more of them,
// and &password= is then the password of Redis itself.
func Open(url string, opts Options) (*Store, error) {
	client, sentinel, err := connect(url)
	if err != nil {
		return nil, err
	}
	s := &Store{
		client: client,
		script: goredis.NewScript(source),
		holder: rand.Text()[:16],
		lease:  cmp.Or(opts.Lease, 6*time.Second),
		// Channels, unlike keys, are shared by all of a server's databases.
		channel: fmt.Sprintf("%snews:%d", prefix, client.Options().DB),
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	if err := s.open(ctx, sentinel, opts.Dir); err != nil {
		s.disconnect()
		return nil, fmt.Errorf("open the Redis store: %w", err)
	}
	s.topics.connection = client.Subscribe(ctx)
	s.background.Go(func() { s.listen(ctx) })
	s.background.Go(s.relay)
	s.background.Go(func() { s.keepAlive(ctx) })
	return s, nil
}

func (s *Store) open(ctx context.Context, sentinel bool, dir string) (err error) {
	if s.durability, err = inspect(ctx, s.client, sentinel); err != nil {
		return err
	}
	if err := checkFormat(ctx, s.client); err != nil {
		return err
	}
	s.news = s.client.Subscribe(ctx, s.channel)
	if _, err := s.news.ReceiveTimeout(ctx, ioTimeout); err != nil {
		return err
	}
	if err := s.beat(ctx); err != nil || dir == "" {
		return err
	}
	return s.succeed(ctx, dir)
}

// args returns the arguments that every call of the script starts with.
func (s *Store) args(function string, more ...any) []any {
	return append([]any{function, s.holder, s.lease.Milliseconds(), s.channel, time.Now().UnixMicro()}, more...)
}

func (s *Store) call(ctx context.Context, function string, args ...any) *goredis.Cmd {
	return s.script.Run(ctx, s.client, nil, s.args(function, args...)...)
}

// Due implements [store.Store].
func (s *Store) Due(queue string) <-chan struct{} { return s.hub.Due(queue) }

// Watch implements [store.Store].
func (s *Store) Watch(stream string) (<-chan struct{}, func()) { return s.hub.Watch(stream) }

// Room implements [store.Store], from the last heartbeat's look at Redis.
func (s *Store) Room(context.Context) error { return *s.full.Load() }

// Close implements [store.Store]. It is safe to repeat. If Redis is away, the
// leases are left to lapse.
func (s *Store) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	s.stop()
	s.news.Close()
	s.topics.connection.Close()
	s.background.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	err := s.call(ctx, "dismiss", s.holder).Err()
	s.disconnect()
	return explain(err)
}

func (s *Store) disconnect() {
	s.stop()
	s.hub.Stop()
	s.client.Close()
	if s.alive != nil {
		discard(s.alive)
	}
}

func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, goredis.ErrClosed):
		return store.ErrClosed
	case goredis.HasErrorPrefix(err, "OOM"):
		return fmt.Errorf("%w: Redis has reached its maxmemory", store.ErrFull)
	}
	return fmt.Errorf("store: Redis: %w", err)
}
