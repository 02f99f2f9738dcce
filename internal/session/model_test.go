package session_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/fsmount/fsmount/internal/session"
	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/store"
)

// object is the model of a file or, if it has children, a directory.
type object struct {
	data     []byte
	children map[string]*object
}

func (o *object) contains(other *object) bool {
	return o == other || slices.ContainsFunc(slices.Collect(maps.Values(o.children)), func(c *object) bool { return c.contains(other) })
}

func (o *object) write(off int, data []byte) {
	o.data = append(o.data, make([]byte, max(0, off+len(data)-len(o.data)))...)
	copy(o.data[off:], data)
}

// place is a name, used or not, in a directory of the model.
type place struct {
	dir  *object
	path []string
	name string
}

func (p place) object() *object { return p.dir.children[p.name] }

// operation is what to do to a tree, and to the model. One that must be refused has no apply.
type operation struct {
	do    func(*tree.Tree) error
	apply func()
}

type model struct {
	*rig
	rand *rand.Rand
	root *object
}

func (m *model) place() place {
	p := place{dir: m.root}
	for {
		p.name = string(rune('a' + m.rand.IntN(4)))
		if o := p.object(); o == nil || o.children == nil || m.rand.IntN(4) == 0 {
			return p
		}
		p.dir, p.path = p.object(), append(p.path, p.name)
	}
}

// at calls use with the directory of p and what its name stands for, looked up and forgotten as by a kernel.
func (m *model) at(t *tree.Tree, p place, use func(dir, ino store.Ino) error) error {
	dir, _, err := t.Follow(m.ctx, p.path)
	if err != nil {
		return err
	}
	inode, err := t.Lookup(m.ctx, dir.Ino, p.name)
	if err != nil && !errors.Is(err, syscall.ENOENT) {
		return err
	}
	defer t.Forget(inode.Ino, 1)
	return use(dir.Ino, inode.Ino)
}

func (m *model) next() operation {
	p := m.place()
	o := p.object()
	on := func(allowed bool, apply func(), do func(t *tree.Tree, dir, ino store.Ino) error) operation {
		if !allowed {
			apply = nil
		}
		return operation{func(t *tree.Tree) error { return m.at(t, p, func(dir, ino store.Ino) error { return do(t, dir, ino) }) }, apply}
	}
	switch choice := m.rand.IntN(10); {
	case o == nil:
		spec, made := plainFile, &object{}
		if choice < 3 {
			spec.Mode, made.children = store.TypeDir|0o755, map[string]*object{}
		}
		return on(true, func() { p.dir.children[p.name] = made }, func(t *tree.Tree, dir, _ store.Ino) error {
			inode, err := t.Make(m.ctx, dir, p.name, spec)
			t.Forget(inode.Ino, 1)
			return err
		})
	case choice == 0:
		return on(len(o.children) == 0, func() { delete(p.dir.children, p.name) }, func(t *tree.Tree, dir, _ store.Ino) error {
			return t.Remove(m.ctx, dir, p.name, o.children != nil)
		})
	case choice == 1:
		to := m.place()
		return on(o.children == nil && to.object() == nil, func() { to.dir.children[to.name] = o }, func(t *tree.Tree, _, ino store.Ino) error {
			return m.at(t, to, func(dir, _ store.Ino) error {
				linked, err := t.Link(m.ctx, ino, dir, to.name)
				t.Forget(linked.Ino, 1)
				return err
			})
		})
	case choice <= 3 || o.children != nil:
		to, mode := m.place(), tree.Overwrite
		target := to.object()
		fits := target == nil || (target.children == nil) == (o.children == nil) && len(target.children) == 0
		if target != nil && choice%2 == 0 {
			mode, fits = tree.Exchange, !target.contains(p.dir)
		}
		return on(target == o || fits && !o.contains(to.dir), func() {
			to.dir.children[to.name], p.dir.children[p.name] = o, target
			if mode == tree.Overwrite && target != o {
				delete(p.dir.children, p.name)
			}
		}, func(t *tree.Tree, from, _ store.Ino) error {
			return m.at(t, to, func(dir, _ store.Ino) error { return t.Rename(m.ctx, from, p.name, dir, to.name, mode) })
		})
	case choice == 4:
		size := int64(m.rand.IntN(2*len(o.data)+1) % (2 * store.SmallFile))
		return on(true, func() { o.write(int(size), nil); o.data = o.data[:size] }, func(t *tree.Tree, _, ino store.Ino) error {
			_, err := t.SetAttrs(m.ctx, ino, tree.Attrs{Size: &size})
			return err
		})
	case choice == 5:
		off := m.rand.IntN(len(o.data) + 1)
		length := m.rand.IntN(len(o.data) - off + 1)
		return on(true, func() { clear(o.data[off : off+length]) }, func(t *tree.Tree, _, ino store.Ino) error {
			return t.Allocate(m.ctx, ino, int64(off), int64(length), tree.Allocation{Zero: true})
		})
	default:
		off := []int{len(o.data), m.rand.IntN(len(o.data) + 1), m.rand.IntN(len(o.data) + 1), m.rand.IntN(2 * store.SmallFile)}[choice-6]
		data := m.bytes(1 + m.rand.IntN(1<<m.rand.IntN(20)))
		return on(true, func() { o.write(off, data) }, func(t *tree.Tree, _, ino store.Ino) error {
			_, err := t.Write(m.ctx, ino, int64(off), data, 0)
			return err
		})
	}
}

func (m *model) bytes(size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(1 + m.rand.IntN(255))
	}
	return data
}

// step does one operation, through run.
func (m *model) step(run func(func(*tree.Tree) error) error) {
	m.Helper()
	op := m.next()
	var errno syscall.Errno
	if err := run(op.do); op.apply != nil {
		m.must(err)
		op.apply()
	} else if !errors.As(err, &errno) || errno == syscall.ESTALE {
		m.Fatalf("an operation that breaks a rule returned %v", err)
	}
}

// differs says how a tree's inode differs from the model's object, if it does.
func (m *model) differs(t *tree.Tree, inode store.Inode, o *object) error {
	if o.children == nil {
		got := make([]byte, len(o.data)+1)
		n, err := t.Read(m.ctx, inode.Ino, 0, got)
		if err == nil && !bytes.Equal(got[:n], o.data) {
			err = fmt.Errorf("wrong content: %d bytes for %d", n, len(o.data))
		}
		return err
	}
	listed := map[string]store.Inode{}
	err := t.List(m.ctx, inode.Ino, 2, false, func(e tree.Listed) bool { listed[e.Name] = *e.Inode; return true })
	if got, want := slices.Sorted(maps.Keys(listed)), slices.Sorted(maps.Keys(o.children)); err != nil || !slices.Equal(got, want) {
		return fmt.Errorf("names %q for %q: %w", got, want, err)
	}
	for name, child := range o.children {
		if err := m.differs(t, listed[name], child); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (m *model) compare(t *tree.Tree) error {
	return m.differs(t, store.Inode{Ino: store.Root}, m.root)
}

// flaky delays some answers, and loses some requests and some answers.
func flaky(_ context.Context, _ any, call func() error) error {
	luck := rand.IntN(16)
	if luck == 0 {
		return store.ErrUnavailable
	}
	err := call()
	if luck == 1 {
		return store.ErrUnavailable
	}
	if luck < 6 {
		time.Sleep(time.Duration(luck) * time.Millisecond)
	}
	return err
}

// The seed fixes the operations; the faults and the background work fall where they may.
func TestSessionsAgreeWithAModel(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &model{newRig(t), rand.New(rand.NewPCG(seed, 0)), &object{children: map[string]*object{}}}
			m.run(300)
		})
	}
}

func (m *model) run(steps int) {
	guest, guestWire := m.process()
	guestWire.set(flaky)
	asGuest := func(do func(*tree.Tree) error) error {
		return guest.Update(m.ctx, rootQuery, false, func(v *session.Visit) error { return do(v.Tree) })
	}
	reader, readerWire := m.process()
	readerWire.set(flaky)
	follower, err := reader.Follow(m.ctx, spaceName, 0)
	m.must(err)
	defer follower.Close(m.ctx)

	var h *mount
	asHolder := func(do func(*tree.Tree) error) error { return do(h.Tree()) }
	for range steps {
		if h == nil {
			h = m.mount()
			h.set(flaky)
		}
		switch choice := m.rand.IntN(100); {
		case choice < 65:
			m.step(asHolder)
		case choice < 77:
			m.step(asGuest)
		case choice < 85:
			m.must(h.Sync(m.ctx))
		case choice < 87:
			m.fragment(h)
		case choice < 89:
			m.must(m.compare(h.Tree()))
		case choice < 91:
			m.must(guest.View(m.ctx, rootQuery, func(v *session.Visit) error { return m.compare(v.Tree) }))
		case choice < 93:
			m.must(h.Sync(m.ctx))
			saved := h.Tree().Stats().Base.Seq
			m.eventually("the follower catches up", func() bool { return follower.Tree().Stats().Base.Seq >= saved })
			m.must(m.compare(follower.Tree()))
		case choice < 95:
			m.forgetHistory()
		case choice < 98:
			h.kill()
			h = nil
		default:
			m.must(h.Close(m.ctx))
			h = nil
			m.step(asGuest)
		}
	}
	if h != nil {
		h.kill()
	}
	m.must(m.compare(m.mount().Tree()))
}

// fragment appends to a file in enough commits for compaction to start.
func (m *model) fragment(h *mount) {
	p := m.place()
	if o := p.object(); o != nil && o.children == nil {
		m.must(m.at(h.Tree(), p, func(_, ino store.Ino) (err error) {
			for i := 0; i < 33 && err == nil; i++ {
				data := m.bytes(10)
				_, err = h.Tree().Write(m.ctx, ino, int64(len(o.data)), data, 0)
				o.write(len(o.data), data)
				err = errors.Join(err, h.Sync(m.ctx))
			}
			return err
		}))
	}
}
