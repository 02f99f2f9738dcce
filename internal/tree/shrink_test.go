package tree_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
)

// shrinking plays a kernel that uses, and forgets, the inodes of a tree.
type shrinking struct {
	*space
	tree   *tree.Tree
	random *rand.Rand
	dirs   map[store.Ino]map[string]store.Ino
	files  map[store.Ino][]byte
	held   map[store.Ino]uint64
}

func (k *shrinking) anyHeld(isDir bool) store.Ino {
	inos := slices.DeleteFunc(slices.Sorted(maps.Keys(k.held)), func(ino store.Ino) bool { return k.dirs[ino] != nil != isDir })
	if isDir || len(inos) == 0 {
		inos = append(inos, store.Root)
	}
	return inos[k.random.IntN(len(inos))]
}

func (k *shrinking) expectListing(dir store.Ino) {
	got, want := map[string]store.Ino{}, maps.Clone(k.dirs[dir])
	want[".."] = store.Root
	for parent, names := range k.dirs {
		if slices.Contains(slices.Collect(maps.Values(names)), dir) {
			want[".."] = parent
		}
	}
	k.must(k.tree.List(k.Context(), dir, 1, false, func(l tree.Listed) bool { got[l.Name] = l.Inode.Ino; return true }))
	if !maps.Equal(got, want) {
		k.Fatalf("directory %d lists %v, want %v", dir, got, want)
	}
}

func (k *shrinking) expectAllBelow(dir store.Ino) {
	k.expectListing(dir)
	for _, ino := range k.dirs[dir] {
		if k.dirs[ino] != nil {
			k.expectAllBelow(ino)
		}
	}
}

// use looks a name up and may move or remove it, or else makes it.
func (k *shrinking) use(dir store.Ino, name string) {
	ctx, ino, file, choice := k.Context(), k.dirs[dir][name], k.anyHeld(false), k.random.IntN(6)
	var inode store.Inode
	var err error
	switch {
	case ino != 0:
		inode, err = k.tree.Lookup(ctx, dir, name)
	case choice < 2:
		inode, err = k.tree.Make(ctx, dir, name, tree.Spec{Mode: store.TypeDir | 0o755})
		k.dirs[inode.Ino] = map[string]store.Ino{}
	case choice == 2 && k.isNamed(file):
		inode, err = k.tree.Link(ctx, file, dir, name)
	default:
		inode, err = k.tree.Make(ctx, dir, name, tree.Spec{Mode: store.TypeRegular | 0o644})
	}
	if k.must(err); ino != 0 && inode.Ino != ino {
		k.Fatalf("%d/%s is inode %d, want %d", dir, name, inode.Ino, ino)
	}
	k.dirs[dir][name] = inode.Ino
	k.held[inode.Ino]++
	switch to := k.anyHeld(true); {
	case ino == 0:
	case choice == 0 && !inode.IsDir():
		k.must(k.tree.Remove(ctx, dir, name, false))
		delete(k.dirs[dir], name)
	case choice == 1 && k.dirs[to][name] == 0 && !k.contains(ino, to):
		k.must(k.tree.Rename(ctx, dir, name, to, name, 0))
		delete(k.dirs[dir], name)
		k.dirs[to][name] = ino
	}
}

func (k *shrinking) isNamed(file store.Ino) bool {
	return file != store.Root && k.contains(store.Root, file)
}

func (k *shrinking) contains(top, ino store.Ino) bool {
	return top == ino || slices.ContainsFunc(slices.Collect(maps.Values(k.dirs[top])), func(child store.Ino) bool { return k.contains(child, ino) })
}

func (k *shrinking) forget(oneIn int) {
	for _, ino := range slices.Sorted(maps.Keys(k.held)) {
		if k.random.IntN(oneIn) == 0 {
			k.tree.Forget(ino, k.held[ino])
			delete(k.held, ino)
		}
	}
}

func TestShrinkingChangesNothingThatCanBeSeen(t *testing.T) {
	s := newSpace(t, quota.Limits{})
	tr := s.open(store.Query{}, tree.Options{Mounted: true})
	k := &shrinking{s, tr, rand.New(rand.NewPCG(1, 0)),
		map[store.Ino]map[string]store.Ino{store.Root: {}}, map[store.Ino][]byte{}, map[store.Ino]uint64{}}
	var sending *tree.Cut
	save := func() { s.commit(tr, sending); s.commit(tr, tr.Cut()); sending = nil }
	unloaded := 0
	for step := range 3000 {
		switch choice, file := k.random.IntN(100), k.anyHeld(false); {
		case choice < 55:
			k.use(k.anyHeld(true), fmt.Sprint(k.random.IntN(4)))
		case choice < 65:
			k.expectListing(k.anyHeld(true))
		case choice < 85 && file != store.Root:
			s.expect(tr, file, k.files[file])
			_, err := tr.Write(t.Context(), file, int64(len(k.files[file])), fmt.Append(nil, step), 0)
			s.must(err)
			k.files[file] = fmt.Append(k.files[file], step)
		case choice < 90 && sending == nil:
			sending = tr.Cut()
		case choice >= 94:
			if choice >= 97 {
				save()
			}
			k.forget(4)
			before := tr.Stats().Nodes
			if held := tr.Shrink(); held != (len(k.held) > 0) {
				t.Fatalf("Shrink returned %v with %d inodes held", held, len(k.held))
			}
			unloaded += max(0, before-tr.Stats().Nodes)
			if k.expectListing(k.anyHeld(true)); choice%3 == 0 {
				k.expectAllBelow(store.Root)
			}
		}
	}
	k.forget(1)
	save()
	s.check()
	k.expectAllBelow(store.Root)
	if unloaded < 100 {
		t.Errorf("only %d inodes were ever unloaded", unloaded)
	}
}
