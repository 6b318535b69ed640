package fakechat

import (
	"context"
	"sync"
)

// Monitor is a mutex whose holders can wait for each other's changes.
type Monitor struct {
	sync.Mutex
	changed chan struct{}
}

// Notify wakes those who wait. The caller holds the lock.
func (m *Monitor) Notify() {
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

// Change runs f under the lock, and wakes those who wait.
func (m *Monitor) Change(f func()) {
	m.Lock()
	defer m.Unlock()
	f()
	m.Notify()
}

// Until returns once done, which runs under the lock, is true. The caller does
// not hold the lock.
func (m *Monitor) Until(ctx context.Context, done func() bool) error {
	for {
		m.Lock()
		if done() {
			m.Unlock()
			return nil
		}
		if m.changed == nil {
			m.changed = make(chan struct{})
		}
		changed := m.changed
		m.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
