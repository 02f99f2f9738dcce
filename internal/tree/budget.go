package tree

import (
	"sync/atomic"

	"github.com/fsmount/fsmount/store"
)

const (
	// sharedWeight is the unsaved weight of all trees at which their writers wait.
	sharedWeight = 2 * fullWeight
	// ownWeight is what each tree may have unsaved regardless, so that a busy one does not hold up the rest.
	ownWeight = 64 << 10
)

// Budget is the memory that many trees share.
type Budget struct {
	unsaved atomic.Int64
	// Crowded stops directories being loaded ahead of need.
	Crowded atomic.Bool
}

// charge brings the budget up to date with this tree.
func (t *Tree) charge() {
	if t.opts.Budget == nil {
		return
	}
	weight := t.unsavedWeight()
	if t.gate.failure != nil {
		weight = 0
	}
	t.opts.Budget.unsaved.Add(weight - t.charged)
	t.charged = weight
}

// hasRoom reports whether more may be left unsaved. If not, the tree's own next commit makes room.
func (t *Tree) hasRoom() bool {
	return t.open.weight < fullWeight && (t.charged < ownWeight || t.opts.Budget.unsaved.Load() < sharedWeight)
}

func (t *Tree) isCrowded() bool { return t.opts.Budget != nil && t.opts.Budget.Crowded.Load() }

// Shrink unloads the directories that the kernel does not have, unless the tree
// is in the middle of loading or saving. It reports whether the kernel has any inode.
func (t *Tree) Shrink() (held bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	needed := map[*node]bool{t.nodes[store.Root]: true}
	for _, n := range t.nodes {
		if held = held || n.refs > 0; n.refs > 0 || n.Nlink == 0 {
			for ; n != nil && !needed[n]; n = t.nodes[n.parent] {
				needed[n] = true
			}
		}
	}
	if t.gate.failure == nil && (t.loading > 0 || t.unsavedWeight() > 0) {
		return held
	}
	t.nodes, t.ahead = make(map[store.Ino]*node, len(needed)), readAhead{}
	for n := range needed {
		t.nodes[n.Ino] = n
		if n.dir == nil {
			continue
		}
		for _, e := range n.dir.order {
			if child := e.node; child != nil && !needed[child] {
				t.nodes[child.Ino] = child
				if child.dir != nil {
					child.dir = newDirectory()
				}
			}
		}
	}
	return held
}
