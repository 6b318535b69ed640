package scheduler

import (
	"slices"
	"time"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
)

// LockPrefix starts the key of every lock, whose value is a list of Places.
const LockPrefix = "lock/"

// Place is a place in a lock's queue. The first one holds the lock.
type Place struct {
	Run   string    `json:"run"`
	Path  string    `json:"path"`
	Queue string    `json:"queue"`
	Who   string    `json:"who"`
	Since time.Time `json:"since"`
	// Pipeline is set if a newer run of it may take this place, and Newer once one has come.
	Pipeline string `json:"pipeline,omitempty"`
	Newer    string `json:"newer,omitempty"`
}

// lock is a stored, first-come lock as one pass sees it.
type lock struct {
	record  store.Record
	queue   []Place
	changed bool
}

func (p *pass) lock(name string) *lock {
	l := p.locks[name]
	if l == nil {
		l = &lock{record: store.Record{Key: LockPrefix + name}}
		if !p.hopeful {
			l.record = p.tx.Load(l.record.Key, &l.queue)
		}
		if p.locks == nil {
			p.locks = map[string]*lock{}
		}
		p.locks[name] = l
	}
	return l
}

func (p *pass) saveLocks() {
	for _, l := range p.locks {
		switch {
		case l.changed && len(l.queue) == 0:
			p.tx.Replace(l.record, nil)
		case l.changed:
			p.tx.Replace(l.record, p.tx.Encode(l.queue))
		}
	}
}

// acquire queues the node at path for a lock, and reports whether it holds it.
// The run is woken when its turn comes.
func (p *pass) acquire(path, name string) bool {
	n := p.state.Node(path)
	if n.Holds {
		return true
	}
	l := p.lock(name)
	if p.place(l, path) < 0 {
		l.queue = append(l.queue, Place{Run: p.d.id, Path: path, Queue: p.d.queue.String(), Who: p.state.Request.By.String(), Since: p.now})
		l.changed = true
	}
	if p.place(l, path) == 0 {
		p.emit(run.Event{Type: run.Locked, Path: path, Text: name})
	} else if n.Lock == "" {
		p.emit(run.Event{Type: run.Queued, Path: path, Text: name})
	}
	return n.Holds
}

// release gives up the lock, or the place in its queue, of the node at path.
func (p *pass) release(path string) {
	name := p.state.Node(path).Lock
	if name == "" {
		return
	}
	l := p.lock(name)
	if i := p.place(l, path); i >= 0 {
		l.queue, l.changed = slices.Delete(l.queue, i, i+1), true
		if i == 0 && len(l.queue) > 0 {
			p.tx.Task(store.Wake, l.queue[0].Queue, l.queue[0].Run, p.now)
		}
	}
	p.emit(run.Event{Type: run.Unlocked, Path: path, Text: name})
}

func (p *pass) place(l *lock, path string) int {
	return slices.IndexFunc(l.queue, func(q Place) bool { return q.Run == p.d.id && q.Path == path })
}
