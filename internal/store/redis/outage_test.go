package redis

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/store/redis/redistest"
)

// noBeats is a lease so long that a test decides when it ends.
var noBeats = Options{Lease: time.Hour}

func lapse(t *testing.T, holders ...*Store) {
	for _, s := range holders {
		must(t, s.client.ZAdd(t.Context(), prefix+"holders", goredis.Z{Score: 1, Member: s.holder}).Err())
	}
}

func TestHolderReturnsAfterItsLeaseLapsed(t *testing.T) {
	t.Parallel()
	url := redistest.Start(t).URL
	paused, other := open(t, url, noBeats), open(t, url, noBeats)
	change(t, paused, store.Take, "lost")
	change(t, paused, store.Take, "kept")
	lapse(t, paused)
	if !change(t, other, store.Take, "lost") {
		t.Fatal("a lapsed lease still holds")
	}
	must(t, paused.beat(t.Context()))
	change(t, paused, store.Release, "lost")
	claims(t, other)
	if change(t, paused, store.Take, "lost") || change(t, other, store.Take, "kept") {
		t.Error("a task has two holders")
	}
}

func TestALeaseThatHasPassedOnFencesOffItsBatches(t *testing.T) {
	t.Parallel()
	url := redistest.Start(t).URL
	paused, other := open(t, url, noBeats), open(t, url, noBeats)
	var b store.Batch
	lease := b.Task(store.Take, "q", "t", time.Time{})
	must(t, paused.Commit(t.Context(), &b))
	fenced := syncedEntry()
	fenced.Leases = []*store.Task{lease}
	lapse(t, paused)
	must(t, paused.Commit(t.Context(), fenced))
	change(t, other, store.Take, "t")
	change(t, other, store.Release, "t")
	change(t, paused, store.Take, "t")
	if err := paused.Commit(t.Context(), fenced); !errors.Is(err, store.ErrConflict) {
		t.Errorf("under the old lease: %v", err)
	}
	hasLength(t, other, 1)
}

func TestARestartFreesItsTasksAtOnce(t *testing.T) {
	t.Parallel()
	url, opts := redistest.Start(t).URL, Options{Lease: time.Hour, Dir: t.TempDir()}
	dead, living := open(t, url, opts), open(t, url, opts)
	change(t, dead, store.Take, "freed")
	change(t, living, store.Take, "kept")
	must(t, dead.alive.Unlock())
	claims(t, open(t, url, opts), "freed")
}

func TestATakeWhoseReplyIsLostComesDue(t *testing.T) {
	t.Parallel()
	var armed atomic.Bool
	s := open(t, lossyProxy(t, redistest.Start(t).Addr, "take", &armed, true), Options{Lease: 3 * time.Second})
	s.Due("q")
	var b store.Batch
	b.Task(store.Take, "q", "t", time.Time{})
	delayed := encode(&b, s.doubts.Load())
	armed.Store(true)
	if s.Commit(t.Context(), &b) == nil {
		t.Fatal("the reply was not lost")
	}
	eventually(t, func() error {
		if ids, err := s.Claim(t.Context(), "q", 0); len(ids) == 0 {
			return fmt.Errorf("nothing is due: %w", err)
		}
		return nil
	})
	if err := s.call(t.Context(), "commit", delayed...).Err(); !errors.Is(err, goredis.Nil) {
		t.Errorf("a Take that arrives after the review: %v", err)
	}
}

func TestAnOutageOfRedisCostsNobodyTheirLeases(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	a, b := open(t, server.URL, noBeats), open(t, server.URL, noBeats)
	changed, stop := b.Watch("s")
	defer stop()
	change(t, a, store.Take, "t")
	lapse(t, a, b)
	server.Kill()
	if a.Commit(t.Context(), syncedEntry()) == nil {
		t.Fatal("a commit was acknowledged while Redis was away")
	}
	server.Restart()
	eventually(t, func() error { return a.Commit(t.Context(), syncedEntry()) })
	<-changed
	hasLength(t, b, 1)
	claims(t, b)
}

// lossyProxy forwards to addr. While armed, it lets one request that contains
// marker through, and then hangs up or falls silent in place of the reply.
func lossyProxy(t *testing.T, addr, marker string, armed *atomic.Bool, hangUp bool) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(from net.Conn, to io.WriteCloser, pass func([]byte) bool) {
		defer to.Close()
		for buf := make([]byte, 64<<10); ; {
			n, err := from.Read(buf)
			if err == nil && pass(buf[:n]) {
				_, _ = to.Write(buf[:n])
			} else if err != nil || hangUp {
				return
			}
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", addr)
			if err != nil {
				return
			}
			var doomed atomic.Bool
			go relay(server, client, func([]byte) bool { return !doomed.Load() })
			go relay(client, server, func(request []byte) bool {
				doomed.CompareAndSwap(false, bytes.Contains(request, []byte(marker)) && armed.Swap(false))
				return true
			})
		}
	}()
	return "redis://" + listener.Addr().String() + "?max_retries=3"
}

func TestNewsComesAgainAfterItsConnectionFallsSilent(t *testing.T) {
	t.Parallel()
	var armed atomic.Bool
	s := open(t, lossyProxy(t, redistest.Start(t).Addr, "ping", &armed, false), Options{Lease: 3 * time.Second})
	changed, stop := s.Watch("s")
	defer stop()
	armed.Store(true)
	eventually(t, func() error { return unless(!armed.Load(), "no ping yet") })
	must(t, s.Commit(t.Context(), syncedEntry()))
	eventually(t, func() error { return unless(len(changed) > 0, "no news yet") })
}

func unless(holds bool, fault string) error {
	if holds {
		return nil
	}
	return errors.New(fault)
}

func TestLostReplies(t *testing.T) {
	t.Parallel()
	var armed atomic.Bool
	s := open(t, lossyProxy(t, redistest.Start(t).Addr, "evalsha", &armed, true), noBeats)
	for i, sync := range []bool{false, true} {
		b := syncedEntry()
		b.Sync = sync
		armed.Store(true)
		if err := s.Commit(t.Context(), b); err == nil || errors.Is(err, store.ErrConflict) {
			t.Fatalf("Commit: %v", err)
		}
		hasLength(t, s, i+1)
	}
	change(t, s, store.Wake, "t")
	armed.Store(true)
	if _, err := s.Claim(t.Context(), "q", 9); err == nil {
		t.Fatal("the reply was not lost")
	}
	claims(t, s, "t")
	claims(t, s)
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	redistest.StartReplica(t, master)
	direct := open(t, master.URL, Options{})
	must(t, direct.client.Wait(t.Context(), 1, 20*time.Second).Err())
	must(t, direct.Close())

	sentinel := redistest.StartSentinel(t, master)
	admin := goredis.NewSentinelClient(&goredis.Options{Addr: sentinel.Addr})
	defer admin.Close()
	eventually(t, func() error {
		if replicas := admin.Replicas(t.Context(), "tutti").Val(); len(replicas) == 0 || replicas[0]["master-link-status"] != "ok" {
			return errors.New("the Sentinel has not found the replica")
		}
		return nil
	})

	s := open(t, sentinel.URL, Options{})
	change(t, s, store.Wake, "t")
	must(t, s.Commit(t.Context(), syncedEntry()))
	master.Kill()
	eventually(t, func() error { return s.Commit(t.Context(), &store.Batch{Adds: []store.Add{{Group: "g", Name: "n"}}}) })
	hasLength(t, s, 1)
	claims(t, s, "t")
	if err := s.Commit(t.Context(), syncedEntry()); !errors.Is(err, errUnreplicated) {
		t.Errorf("a Sync batch with no replica left: %v", err)
	}
	hasLength(t, s, 1)
	if s.reachedAll(t.Context(), 0, 1) == nil {
		t.Error("a Sync batch that was sent before the last replica went was acknowledged")
	}
}
