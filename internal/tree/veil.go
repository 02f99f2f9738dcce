package tree

import (
	"context"

	"github.com/fsmount/fsmount/store"
)

// Growth is the size to which another writer has extended a file.
type Growth struct {
	Ino  store.Ino
	Size int64
}

// look is run for an operation that tells sizes. The kernel pads a file's last page with
// zeros, which would be read as content if it learnt of growth before that page was dropped.
func (t *Tree) look(ctx context.Context, op func() error) error {
	return t.run(ctx, func() error {
		if t.gate.veil != nil {
			return t.gate.veil
		}
		return op()
	})
}

func (g *gate) drawVeil() {
	if g.veils++; g.veil == nil {
		g.veil = &wait{done: make(chan struct{})}
	}
}

func (g *gate) liftVeil() {
	if g.veils--; g.veils == 0 {
		close(g.veil.done)
		g.veil = nil
	}
}

// Unveil says that the kernel has dropped the content of the files that CatchUp reported as grown.
func (t *Tree) Unveil() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.gate.grown {
		t.gate.grown = false
		t.gate.liftVeil()
	}
}

// IsHoldingUp reports whether any change is waiting to be let in.
func (t *Tree) IsHoldingUp() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.gate.opened != nil
}
