// Package storetest is the contract that every [store.Store] must pass.
package storetest

import (
	"errors"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/tutti/tutti/internal/store"
)

// patience bounds a wait that only a broken store would reach.
const patience = 20 * time.Second

// Backend is a kind of store.
type Backend struct {
	// New returns the address of an empty store.
	New func(testing.TB) string
	// Open returns one more holder of the store at that address.
	Open func(address string) (store.Store, error)
}

// Run checks the contract. Call it first thing in a top-level test, which it
// runs again in a child process in order to kill a holder.
func Run(t *testing.T, backend Backend) {
	if address := os.Getenv(victimVariable); address != "" {
		beVictim(t, backend, address)
		return
	}
	parent := t.Name()
	for name, test := range map[string]func(*world){
		"Streams":                    streams,
		"Records":                    records,
		"VersionsAreNeverReused":     versionsAreNeverReused,
		"ValuesOfEverySize":          valuesOfEverySize,
		"Ranges":                     ranges,
		"Counters":                   counters,
		"ConflictWritesNothing":      conflictWritesNothing,
		"ChecksComeBeforeWrites":     checksComeBeforeWrites,
		"LargeBatch":                 largeBatch,
		"RacingWriters":              racingWriters,
		"Watch":                      watch,
		"SnapshotIsOfOneMoment":      snapshotIsOfOneMoment,
		"Alone":                      alone,
		"Lifecycle":                  lifecycle,
		"Wake":                       wake,
		"ClaimOrderAndLimit":         claimOrderAndLimit,
		"Take":                       take,
		"Release":                    release,
		"Due":                        due,
		"RacingClaims":               racingClaims,
		"CloseGivesUpLeases":         closeGivesUpLeases,
		"KilledHolderLosesItsLeases": killedHolderLosesItsLeases,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := &world{T: t, backend: backend, parent: parent, address: backend.New(t)}
			w.a, w.b = w.open(), w.open()
			test(w)
		})
	}
}

// world is one store with two holders.
type world struct {
	*testing.T
	backend Backend
	parent  string
	address string
	a, b    store.Store
}

func (w *world) open() store.Store {
	w.Helper()
	s, err := w.backend.Open(w.address)
	w.must(err)
	w.Cleanup(func() { s.Close() })
	return s
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func (w *world) commit(s store.Store, b store.Batch) {
	w.Helper()
	w.must(s.Commit(w.Context(), &b))
}

func (w *world) conflicts(s store.Store, b store.Batch) {
	w.Helper()
	if err := s.Commit(w.Context(), &b); !errors.Is(err, store.ErrConflict) {
		w.Fatalf("got %v, want a conflict", err)
	}
}

func (w *world) receive(what string, c <-chan struct{}) {
	w.Helper()
	select {
	case <-c:
	case <-time.After(patience):
		w.Fatalf("%s never fired", what)
	}
}
