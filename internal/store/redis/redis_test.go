package redis

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/store/redis/redistest"
	"github.com/tutti/tutti/internal/store/storetest"
)

func backend(config ...string) storetest.Backend {
	return storetest.Backend{
		New:  func(t testing.TB) string { return redistest.Start(t, config...).URL },
		Open: func(url string) (store.Store, error) { return Open(url, Options{Lease: 3 * time.Second}) },
	}
}

func TestContract(t *testing.T)     { t.Parallel(); storetest.Run(t, backend()) }
func BenchmarkMessage(b *testing.B) { storetest.Benchmark(b, backend()) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, url string, opts Options) *Store {
	t.Helper()
	s, err := Open(url, opts)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// eventually retries what depends on another process's timing.
func eventually(t *testing.T, try func() error) {
	t.Helper()
	ticker, deadline := time.NewTicker(10*time.Millisecond), time.Now().Add(30*time.Second)
	defer ticker.Stop()
	for err := try(); err != nil; err = try() {
		if (<-ticker.C).After(deadline) {
			t.Fatal(err)
		}
	}
}

func change(t *testing.T, s *Store, op store.TaskOp, id string) (taken bool) {
	t.Helper()
	var b store.Batch
	task := b.Task(op, "q", id, time.Time{})
	must(t, s.Commit(t.Context(), &b))
	return task.Taken
}

func claims(t *testing.T, s *Store, want ...string) {
	t.Helper()
	if got, err := s.Claim(t.Context(), "q", 9); err != nil || !slices.Equal(got, want) {
		t.Fatalf("claimed %q, %v; want %q", got, err, want)
	}
}

func syncedEntry() *store.Batch {
	return &store.Batch{Sync: true, Appends: []store.Append{{Stream: "s", At: store.Any, Entries: [][]byte{{1}}}}}
}

func hasLength(t *testing.T, s *Store, want int) {
	t.Helper()
	if _, got, err := s.Read(t.Context(), "s", 0, 1); err != nil || got != want {
		t.Fatalf("the stream has %d entries, %v; want %d", got, err, want)
	}
}

func TestRefusesAnUnsafeServer(t *testing.T) {
	t.Parallel()
	_, err := Open(redistest.Start(t, "appendonly no", "appendfsync no", "maxmemory-policy allkeys-lru").URL, Options{})
	for _, setting := range []string{"appendonly yes", "appendfsync always", "maxmemory-policy noeviction"} {
		if err == nil || !strings.Contains(err.Error(), setting) {
			t.Errorf("%v does not name %s", err, setting)
		}
	}
	server := redistest.Start(t)
	must(t, open(t, server.URL, Options{}).client.Incr(t.Context(), prefix+"format").Err())
	if _, err := Open(server.URL, Options{}); err == nil || !strings.Contains(err.Error(), "upgrade Tutti") {
		t.Errorf("opening a newer format: %v", err)
	}
}

func TestAServerThatIsLoadingIsNotCalledUnsafe(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "enable-debug-command yes", "key-load-delay 10000", "loading-process-events-interval-bytes 1024")
	s := open(t, server.URL, noBeats)
	must(t, s.client.Do(t.Context(), "DEBUG", "POPULATE", 10000).Err())
	go s.client.Do(t.Context(), "DEBUG", "RELOAD")
	eventually(t, func() error {
		other, err := Open(server.URL, Options{})
		if err == nil {
			other.Close()
		}
		return unless(err != nil && strings.Contains(err.Error(), "still loading"), fmt.Sprint("Open: ", err))
	})
}

func TestRefusesWorkOnceTheServerTurnsUnsafe(t *testing.T) {
	t.Parallel()
	s := open(t, redistest.Start(t).URL, noBeats)
	must(t, s.client.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())
	must(t, s.beat(t.Context()))
	if err := s.Room(t.Context()); err == nil || !strings.Contains(err.Error(), "maxmemory-policy noeviction") {
		t.Errorf("Room: %v", err)
	}
}

func TestSyncWaitsForAServerThatSyncsEverySecond(t *testing.T) {
	t.Parallel()
	s, err := Open(redistest.Start(t, "appendfsync everysec").URL, Options{})
	if err != nil && strings.Contains(err.Error(), "appendfsync always") {
		t.Skip("this needs Redis 7.2 or later; an older one is rightly refused")
	}
	must(t, err)
	defer s.Close()
	must(t, s.Commit(t.Context(), syncedEntry()))
	must(t, s.client.ConfigSet(t.Context(), "appendonly", "no").Err())
	if err := s.Commit(t.Context(), syncedEntry()); err == nil {
		t.Error("a batch that cannot reach the disk was acknowledged")
	}
}

func TestPasswordAndTLS(t *testing.T) {
	t.Parallel()
	server, _ := redistest.StartTLS(t, "requirepass hunter/2")
	must(t, open(t, "rediss://:hunter%2F2@"+server.Addr+"/3?skip_verify=true", Options{}).Commit(t.Context(), syncedEntry()))
	for _, url := range []string{"rediss://:hunter%%2F2@%s", "rediss://:hunter3@%s?skip_verify=true", "rediss://:hunter/2@%s", "rediss://:1/hunter@%s", "rediss://:1#hunter@%s"} {
		if _, err := Open(fmt.Sprintf(url, server.Addr), Options{}); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestNearlyFull(t *testing.T) {
	t.Parallel()
	s := open(t, redistest.Start(t).URL, Options{})
	must(t, s.Commit(t.Context(), syncedEntry()))
	must(t, s.client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	must(t, s.beat(t.Context()))
	if room, commit := s.Room(t.Context()), s.Commit(t.Context(), syncedEntry()); !errors.Is(room, store.ErrFull) || !errors.Is(commit, store.ErrFull) {
		t.Errorf("Room says %v and Commit says %v", room, commit)
	}
	hasLength(t, s, 1)
	must(t, s.Commit(t.Context(), &store.Batch{DropStreams: []string{"s"}}))
}

func TestFinishedWorkLeavesNothing(t *testing.T) {
	t.Parallel()
	url := redistest.Start(t).URL
	a, b := open(t, url, Options{}), open(t, url, Options{})
	change(t, a, store.Wake, "t")
	claims(t, a, "t")
	change(t, a, store.Wake, "t")
	must(t, a.Close())
	claims(t, b, "t")
	change(t, b, store.Release, "t")
	ctx, work := t.Context(), prefix+"work:q"
	keys := slices.Sorted(slices.Values(b.client.Keys(ctx, "*").Val()))
	if want := []string{prefix + "claims:" + b.holder, prefix + "format", prefix + "holders", work}; !slices.Equal(keys, want) {
		t.Errorf("keys %q, want %q", keys, want)
	}
	group := b.client.XInfoGroups(ctx, work).Val()[0]
	if entries := b.client.XLen(ctx, work).Val(); entries != 0 || group.Pending != 0 || group.Consumers != 1 {
		t.Errorf("%d entries, and the group is %+v", entries, group)
	}
}

func TestASyncBatchWaitsForEveryReplicaThatCouldTakeOver(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	redistest.StartReplica(t, master)
	laggard := redistest.StartReplica(t, master)
	s := open(t, redistest.StartSentinel(t, master).URL, Options{})
	must(t, s.client.Wait(t.Context(), 2, 5*time.Second).Err())
	eventually(t, func() error { return s.Commit(t.Context(), syncedEntry()) })

	admin := goredis.NewClient(&goredis.Options{Addr: laggard.Addr})
	defer admin.Close()
	must(t, admin.ClientPause(t.Context(), time.Minute).Err())
	if err := s.Commit(t.Context(), syncedEntry()); err == nil {
		t.Error("a Sync batch was acknowledged that one replica lacks")
	}
	laggard.Kill()
	must(t, s.Commit(t.Context(), syncedEntry()))
}

func TestASyncBatchIsNotSentWithNoReplicaOnline(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t, "repl-diskless-sync-delay 600")
	redistest.StartReplica(t, master)
	s := open(t, redistest.StartSentinel(t, master).URL, Options{})
	eventually(t, func() error {
		return unless(strings.Contains(s.client.Info(t.Context(), "replication").Val(), "state=wait_bgsave"), "no replica waits for its first copy")
	})
	if err := s.Commit(t.Context(), syncedEntry()); !errors.Is(err, errUnreplicated) {
		t.Errorf("Commit: %v", err)
	}
	hasLength(t, s, 0)
}
