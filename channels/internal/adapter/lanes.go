package adapter

import "sync"

const maxQueued = 4096

// lanes runs jobs in order within a lane, and lanes side by side. An idle lane
// holds no goroutine.
type lanes struct {
	room chan struct{}

	mu     sync.Mutex
	idle   sync.Cond
	queues map[string][]func()
}

func newLanes() *lanes {
	l := &lanes{room: make(chan struct{}, maxQueued), queues: map[string][]func(){}}
	l.idle.L = &l.mu
	return l
}

// add queues a job. It blocks while too many are waiting.
func (l *lanes) add(lane string, job func()) {
	l.room <- struct{}{}
	l.mu.Lock()
	defer l.mu.Unlock()
	queue, busy := l.queues[lane]
	l.queues[lane] = append(queue, job)
	if !busy {
		go func() {
			for job := l.next(lane); job != nil; job = l.next(lane) {
				job()
				<-l.room
			}
		}()
	}
}

func (l *lanes) next(lane string) func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	queue := l.queues[lane]
	if len(queue) == 0 {
		delete(l.queues, lane)
		l.idle.Broadcast()
		return nil
	}
	l.queues[lane] = queue[1:]
	return queue[0]
}

// wait returns when every queued job has run.
func (l *lanes) wait() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.queues) > 0 {
		l.idle.Wait()
	}
}
