package store

import "time"

// Batch is a set of writes that succeed or fail together. Every expectation is
// checked against the store as it was before the batch; then the writes apply
// in order.
type Batch struct {
	Appends []Append
	Puts    []Put
	Adds    []Add
	Tasks   []*Task
	// Leases are Takes that succeeded earlier. The batch conflicts if one of those
	// leases has lapsed and passed on since, even if it has been taken again.
	Leases []*Task
	// DropStreams and DropCounters remove whole streams and counter groups.
	DropStreams, DropCounters []string
	// Sync makes the batch survive a power cut. Otherwise it survives kill -9.
	Sync bool
}

// Append adds entries to a stream whose length is At. With no entries it only
// checks the length.
type Append struct {
	Stream  string
	At      int
	Entries [][]byte
}

// Put writes a record whose version is Version; 0 expects no record. A nil
// Value deletes it.
type Put struct {
	Key     string
	Version int64
	Value   []byte
}

// Add changes a counter. Counters never conflict.
type Add struct {
	Group, Name string
	Delta       int64
}

// TaskOp is a change to a task.
type TaskOp int

const (
	// Wake makes the task due at At, or keeps its earlier time. It creates a
	// missing task and leaves a lease in place, so the holder hears of it.
	Wake TaskOp = iota
	// Take leases the task to this Store, creating it if need be, and sets Taken.
	// If another live Store holds it, Take is a Wake at once instead.
	Take
	// Release gives up this Store's lease. The task is due at At, or at the
	// time of a Wake that Claim has not yet returned, whichever is earlier; with
	// neither, it is removed. Releasing a task that this Store does not hold
	// is a Wake at At, or nothing if At is zero.
	Release
)

// Task is one change to a piece of work that some process must get to.
type Task struct {
	Op        TaskOp
	Queue, ID string
	At        time.Time
	// Taken is set by a successful Commit, for a Take. So is Lease, which tells one
	// lease from the next, in a store whose leases can lapse while their holder lives.
	Taken bool
	Lease string
}

// Set writes a record whatever its version.
func (b *Batch) Set(key string, value []byte) {
	b.Puts = append(b.Puts, Put{Key: key, Version: Any, Value: value})
}

// Delete removes a record whatever its version.
func (b *Batch) Delete(key string) { b.Set(key, nil) }

// Replace writes value over a record as it was read; nil deletes it.
func (b *Batch) Replace(old Record, value []byte) {
	b.Puts = append(b.Puts, Put{Key: old.Key, Version: old.Version, Value: value})
}

// Task adds a change to a task, and returns it so that Taken can be read later.
func (b *Batch) Task(op TaskOp, queue, id string, at time.Time) *Task {
	t := &Task{Op: op, Queue: queue, ID: id, At: at}
	b.Tasks = append(b.Tasks, t)
	return t
}
