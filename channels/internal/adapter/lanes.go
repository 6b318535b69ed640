package adapter

import "sync"

const maxQueued = 4096

// Lanes runs jobs in order within a lane, and lanes side by side.
type Lanes struct {
	room    chan struct{}
	running sync.WaitGroup

	mu     sync.Mutex
	queues map[string][]func()
}

// NewLanes returns idle lanes, which hold no goroutine.
func NewLanes() *Lanes {
	return &Lanes{room: make(chan struct{}, maxQueued), queues: map[string][]func(){}}
}

// Go queues a job. It blocks while too many are waiting.
func (l *Lanes) Go(lane string, job func()) {
	l.room <- struct{}{}
	l.mu.Lock()
	defer l.mu.Unlock()
	queue, busy := l.queues[lane]
	l.queues[lane] = append(queue, job)
	if !busy {
		l.running.Go(func() {
			for job := l.next(lane); job != nil; job = l.next(lane) {
				job()
				<-l.room
			}
		})
	}
}

func (l *Lanes) next(lane string) func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	queue := l.queues[lane]
	if len(queue) == 0 {
		delete(l.queues, lane)
		return nil
	}
	l.queues[lane] = queue[1:]
	return queue[0]
}

// Wait returns when every queued job has run.
func (l *Lanes) Wait() { l.running.Wait() }
