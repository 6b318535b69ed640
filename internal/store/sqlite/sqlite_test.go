package sqlite

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/store/storetest"
)

var backend = storetest.Backend{
	New:  func(t testing.TB) string { return filepath.Join(t.TempDir(), "a #1 100% store") },
	Open: func(dir string) (store.Store, error) { return Open(dir, Options{MinFree: 1}) },
}

func TestMain(m *testing.M)         { goleak.VerifyTestMain(m) }
func TestContract(t *testing.T)     { storetest.Run(t, backend) }
func BenchmarkMessage(b *testing.B) { storetest.Benchmark(b, backend) }

func open(t testing.TB, dir string, opts Options) *Store {
	t.Helper()
	opts.Poll = time.Hour // These tests use the writer without its lock.
	s, err := Open(dir, opts)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pragma(t *testing.T, c *conn, name string) int64 {
	t.Helper()
	n, err := c.number("PRAGMA " + name)
	must(t, err)
	return n
}

func set(key string, size int) *store.Batch {
	var b store.Batch
	b.Set(key, make([]byte, size))
	return &b
}

func TestFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no mode bits")
	}
	dir := filepath.Join(t.TempDir(), "what?")
	open(t, dir, Options{})
	for name, want := range map[string]os.FileMode{".": 0o700, fileName: 0o600, fileName + "-wal": 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestManyCreateOneStore(t *testing.T) {
	dir := t.TempDir()
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			s, err := Open(dir, Options{})
			if err == nil {
				err = errors.Join(s.Commit(t.Context(), set("k", 1)), s.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if left, _ := os.ReadDir(filepath.Join(dir, holdersDir)); len(left) > 0 {
		t.Errorf("lock files were left: %v", left)
	}
}

func TestFormats(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	next := append(slices.Clone(migrations), "CREATE TABLE added (x)")
	if migrate(s.writer, append(slices.Clone(next), "nonsense")) == nil {
		t.Fatal("a broken migration passed")
	}
	if format := pragma(t, s.writer, "user_version"); int(format) != len(migrations) {
		t.Fatalf("a failed upgrade left format %d", format)
	}
	must(t, migrate(s.writer, next))
	must(t, migrate(s.writer, next))
	if _, err := Open(dir, Options{}); err == nil || !strings.Contains(err.Error(), "upgrade Tutti") {
		t.Fatalf("opening a newer format: %v", err)
	}
}

func TestOnlySyncBatchesWaitForTheDisk(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	const normal, full = 1, 2
	for _, want := range []int64{normal, full, normal} {
		must(t, s.write(want == full, func(tx *tx) error {
			if got := pragma(t, tx.conn, "synchronous"); got != want {
				t.Errorf("synchronous is %d, want %d", got, want)
			}
			return nil
		}))
	}
}

func TestFullDiskFailsOnlyWhatDoesNotFit(t *testing.T) {
	s := open(t, t.TempDir(), Options{MinFree: math.MaxUint64})
	if err := s.Room(t.Context()); !errors.Is(err, store.ErrFull) {
		t.Errorf("Room: %v", err)
	}
	must(t, s.writer.script("PRAGMA max_page_count = 100"))
	var group []*write
	for _, b := range []*store.Batch{set("a", 1), set("large", 1<<20), set("b", 1)} {
		group = append(group, &write{apply: func(tx *tx) error { return tx.apply(b) }})
	}
	s.writing.Lock()
	s.commitGroup(group)
	s.writing.Unlock()
	records, err := s.Range(t.Context(), store.Range{})
	must(t, errors.Join(err, group[0].err, group[2].err))
	if !errors.Is(group[1].err, store.ErrFull) || len(records) != 2 {
		t.Errorf("the large batch got %v, and %d records were kept", group[1].err, len(records))
	}
}

func TestFileLevelsOff(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	var pages []int64
	for i := range 30 {
		b := set(strconv.Itoa(i), 100_000)
		b.Delete(strconv.Itoa(i - 3))
		must(t, s.Commit(t.Context(), b))
		pages = append(pages, pragma(t, s.writer, "page_count"))
	}
	if pages[29] > pages[9]+2 {
		t.Errorf("the file kept growing: %v", pages)
	}
}

func TestALongLogStartsOverWithNoCommitWaitingForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir(), Options{})
		logged := func() (pages int64) {
			must(t, s.write(false, func(tx *tx) error { return tx.apply(set("small", 1)) }))
			must(t, s.read(t.Context(), false, func(c *conn) error {
				return c.query("PRAGMA wal_checkpoint(NOOP)", func(r row) { pages = r.int(1) })
			}))
			return pages
		}
		must(t, s.Commit(t.Context(), set("large", longLog*4096)))
		before := logged()
		synctest.Sleep(2 * lookAfter)
		if after := logged(); before < longLog || after > 10 {
			t.Errorf("the log went from %d pages to %d", before, after)
		}
	})
}

func BenchmarkStartWith100kTasks(b *testing.B) {
	dir := b.TempDir()
	s := open(b, dir, Options{})
	var batch store.Batch
	for i := range 100_000 {
		batch.Task(store.Wake, "q", strconv.Itoa(i), time.Now().Add(time.Hour))
	}
	must(b, errors.Join(s.Commit(b.Context(), &batch), s.Close()))
	b.ReportAllocs()
	for b.Loop() {
		s, err := Open(dir, Options{})
		must(b, err)
		_, err = s.Claim(b.Context(), "q", 10)
		b.StopTimer()
		must(b, errors.Join(err, s.Close()))
		b.StartTimer()
	}
}
