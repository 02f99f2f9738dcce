// Package hints keeps the listeners of a store, which all share one source.
package hints

import (
	"context"
	"sync"
)

// Board passes hints on to those who listen for them. The zero Board is ready.
type Board struct {
	mu        sync.Mutex // guards listeners and cancel
	listeners map[int64]map[*func()]bool
	cancel    context.CancelFunc
	done      sync.WaitGroup
}

// Listen has hint called for a namespace until stop is. The first call starts source, which runs until Close.
func (b *Board) Listen(namespace int64, hint func(), source func(context.Context)) (stop func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.listeners == nil {
		b.listeners = map[int64]map[*func()]bool{}
		var ctx context.Context
		ctx, b.cancel = context.WithCancel(context.Background())
		b.done.Go(func() { source(ctx) })
	}
	if b.listeners[namespace] == nil {
		b.listeners[namespace] = map[*func()]bool{}
	}
	b.listeners[namespace][&hint] = true
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if delete(b.listeners[namespace], &hint); len(b.listeners[namespace]) == 0 {
			delete(b.listeners, namespace)
		}
	}
}

// Hint calls the listeners of one namespace.
func (b *Board) Hint(namespace int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for hint := range b.listeners[namespace] {
		(*hint)()
	}
}

// HintAll calls every listener, for what was asked while nobody listened.
func (b *Board) HintAll() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, hints := range b.listeners {
		for hint := range hints {
			(*hint)()
		}
	}
}

// Close ends the source.
func (b *Board) Close() {
	b.mu.Lock()
	if b.cancel != nil {
		b.cancel()
	}
	b.mu.Unlock()
	b.done.Wait()
}
