package session

import (
	"context"
	"sync"
)

// keyedLock queues one process's writers of each namespace, who would otherwise
// only undo each other's work.
type keyedLock struct {
	mu     sync.Mutex // guards queues
	queues map[string]*queue
}

type queue struct {
	turn    chan struct{}
	members int
}

func (l *keyedLock) lock(ctx context.Context, key string) (unlock func(), err error) {
	l.mu.Lock()
	q := l.queues[key]
	if q == nil {
		if l.queues == nil {
			l.queues = map[string]*queue{}
		}
		q = &queue{turn: make(chan struct{}, 1)}
		l.queues[key] = q
	}
	q.members++
	l.mu.Unlock()

	leave := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if q.members--; q.members == 0 {
			delete(l.queues, key)
		}
	}
	select {
	case q.turn <- struct{}{}:
		return func() { <-q.turn; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}
