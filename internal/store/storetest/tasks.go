package storetest

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tutti/tutti/internal/store"
)

const (
	queue          = "q"
	victimVariable = "TUTTI_STORETEST_VICTIM"
)

var (
	past   = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	future = time.Date(2300, 1, 1, 0, 0, 0, 0, time.UTC)
	noTime time.Time
)

// task commits one change and returns its Taken.
func (w *world) task(s store.Store, op store.TaskOp, id string, at time.Time) bool {
	w.Helper()
	var b store.Batch
	task := b.Task(op, queue, id, at)
	w.commit(s, b)
	return task.Taken
}

func (w *world) claims(s store.Store, limit int, want string) {
	w.Helper()
	ids, err := s.Claim(w.Context(), queue, limit)
	w.must(err)
	w.equal("Claim", strings.Join(ids, " "), want)
}

// claimsWhenDue claims only when Due says to, until it has what it wants.
func (w *world) claimsWhenDue(s store.Store, limit int, want ...string) {
	w.Helper()
	var got []string
	for len(got) < len(want) {
		w.receive("Due", s.Due(queue))
		ids, err := s.Claim(w.Context(), queue, limit)
		w.must(err)
		got = append(got, ids...)
	}
	slices.Sort(got)
	w.equal("Claim", got, want)
}

func wake(w *world) {
	w.task(w.a, store.Wake, "t", future)
	w.claims(w.a, 9, "")
	w.task(w.a, store.Wake, "t", past)
	w.task(w.a, store.Wake, "t", future)
	other, err := w.b.Claim(w.Context(), "other", 9)
	w.must(err)
	w.equal("another queue's tasks", len(other), 0)
	w.claims(w.b, 9, "t")
	w.claims(w.b, 9, "")

	w.task(w.a, store.Wake, "t", noTime)
	w.claims(w.a, 9, "")
	w.claims(w.b, 0, "t")
	w.claims(w.b, 0, "")
}

func claimOrderAndLimit(w *world) {
	for _, id := range []string{"h1", "h2"} {
		w.task(w.a, store.Take, id, noTime)
		w.task(w.b, store.Wake, id, past)
	}
	for i, id := range []string{"c", "b", "d", "a"} {
		w.task(w.a, store.Wake, id, past.Add(time.Duration(i+1)*time.Second))
	}
	w.claims(w.a, 1, "h1 h2 c")
	w.claims(w.a, 0, "")
	w.task(w.a, store.Wake, "late", noTime)
	w.claims(w.b, 2, "b d")
	w.claims(w.a, 9, "a late")
}

func take(w *world) {
	w.equal("Take of a missing task", w.task(w.a, store.Take, "t", noTime), true)
	w.equal("Take by its holder", w.task(w.a, store.Take, "t", noTime), true)
	w.claims(w.a, 9, "")
	w.equal("Take by another", w.task(w.b, store.Take, "t", future), false)
	w.claims(w.b, 9, "")
	w.claims(w.a, 0, "t")

	w.task(w.a, store.Wake, "waiting", past)
	w.claims(w.a, 0, "")
	w.equal("Take of a due task", w.task(w.b, store.Take, "waiting", noTime), true)
	w.claims(w.a, 9, "")
	w.claims(w.b, 0, "waiting")
}

func release(w *world) {
	w.task(w.a, store.Take, "t", noTime)
	w.task(w.a, store.Release, "t", past)
	w.claims(w.b, 9, "t")
	w.task(w.b, store.Release, "t", future)
	w.claims(w.a, 9, "")

	// A Wake that Claim has not returned outlasts the lease.
	for _, at := range []time.Time{noTime, future} {
		w.equal("Take after Release", w.task(w.a, store.Take, "t", noTime), true)
		w.task(w.b, store.Wake, "t", past)
		w.task(w.a, store.Release, "t", at)
		w.claims(w.b, 9, "t")
		w.task(w.b, store.Release, "t", noTime)
		w.claims(w.b, 9, "")
	}

	// The time of an earlier Release does not.
	w.task(w.a, store.Take, "t", noTime)
	w.task(w.a, store.Release, "t", past)
	w.task(w.a, store.Take, "t", noTime)
	w.task(w.a, store.Release, "t", noTime)
	w.claims(w.b, 9, "")

	// Without the lease, Release is at most a Wake.
	w.task(w.a, store.Take, "t", noTime)
	w.task(w.b, store.Release, "t", noTime)
	w.task(w.b, store.Release, "missing", noTime)
	w.claims(w.a, 9, "")
	w.task(w.b, store.Release, "t", past)
	w.task(w.b, store.Release, "missing", past)
	w.claims(w.b, 9, "missing")
	w.claims(w.a, 0, "t")
}

func due(w *world) {
	w.task(w.a, store.Wake, "before", past)
	w.claimsWhenDue(w.a, 9, "before")
	for _, writer := range []store.Store{w.a, w.b} {
		w.task(writer, store.Wake, "before", past)
		w.claimsWhenDue(w.a, 0, "before")

		soon := time.Now().Add(30 * time.Millisecond)
		w.task(writer, store.Wake, "far", future)
		w.task(writer, store.Wake, "t1", soon)
		w.task(writer, store.Wake, "t2", soon.Add(30*time.Millisecond))
		w.claimsWhenDue(w.a, 9, "t1", "t2")
		w.equal("claimed early", time.Since(soon) < 29*time.Millisecond, false)
		w.task(w.a, store.Release, "t1", past)
		w.task(w.a, store.Release, "t2", past)
		w.claimsWhenDue(w.a, 1, "t1", "t2")
		w.task(w.a, store.Release, "t1", noTime)
		w.task(w.a, store.Release, "t2", noTime)
	}
}

func racingClaims(w *world) {
	var b store.Batch
	var want []string
	for i := range 200 {
		want = append(want, strconv.Itoa(1000+i))
		b.Task(store.Wake, queue, want[i], past)
	}
	w.commit(w.a, b)
	got := make([][]string, 4)
	var wg sync.WaitGroup
	for i := range got {
		wg.Go(func() {
			for {
				ids, err := []store.Store{w.a, w.b}[i%2].Claim(w.Context(), queue, 7)
				if err != nil {
					w.Error(err)
				}
				if len(ids) == 0 {
					return
				}
				got[i] = append(got[i], ids...)
			}
		})
	}
	wg.Wait()
	w.equal("claimed", slices.Sorted(slices.Values(slices.Concat(got...))), want)
}

func closeGivesUpLeases(w *world) {
	for _, id := range []string{"done", "held", "timed"} {
		w.task(w.a, store.Take, id, noTime)
	}
	w.task(w.a, store.Release, "done", noTime)
	w.task(w.a, store.Wake, "timed", future)
	w.receive("Due", w.b.Due(queue))
	w.claims(w.b, 9, "")
	w.must(w.a.Close())
	w.claimsWhenDue(w.b, 9, "held", "timed")

	c := w.open()
	w.must(w.b.Close())
	w.equal("Take after Close", w.task(c, store.Take, "held", noTime), true)
	ids, err := c.Claim(w.Context(), queue, 9)
	w.must(err)
	w.equal("due at once after Close", slices.Contains(ids, "timed"), true)
}

func killedHolderLosesItsLeases(w *world) {
	victim := exec.CommandContext(w.Context(), os.Args[0], "-test.run=^"+w.parent+"$")
	victim.Env = append(os.Environ(), victimVariable+"="+w.address)
	stdin, err := victim.StdinPipe()
	w.must(err)
	defer stdin.Close()
	stdout, err := victim.StdoutPipe()
	w.must(err)
	w.must(victim.Start())
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	w.equal("the child process", line, "holding\n")

	w.receive("Due", w.a.Due(queue))
	w.equal("Take from a live process", w.task(w.a, store.Take, "t1", noTime), false)
	w.claims(w.a, 9, "")
	w.must(victim.Process.Kill())
	_ = victim.Wait()
	w.claimsWhenDue(w.a, 9, "t1", "t2")
	w.equal("its last commit", w.read("s", 0, 0), "kept/1")
}

// beVictim holds two tasks until it is killed.
func beVictim(t *testing.T, backend Backend, address string) {
	w := &world{T: t, backend: backend, address: address}
	b := appendTo("s", 0, "kept")
	b.Task(store.Take, queue, "t1", noTime)
	b.Task(store.Take, queue, "t2", noTime)
	w.commit(w.open(), b)
	fmt.Println("holding")
	_, _ = io.Copy(io.Discard, os.Stdin)
}
