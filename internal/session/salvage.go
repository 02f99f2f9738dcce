package session

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fsmount/fsmount/internal/journal"
	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
)

// lostAndFound takes the inodes whose names are not in the journal.
const lostAndFound = "lost+found"

// remains is what changes say of a namespace without the state that they were made to.
type remains struct {
	into    *tree.Tree
	inodes  map[store.Ino]store.Inode
	entries map[store.Ino]map[string]store.Ino
	splices map[store.Ino][]tree.Splice
	rebuilt map[store.Ino]store.Ino
}

// salvage makes, in an empty tree, every inode that the batches touched. Bytes that they did not write are holes.
func salvage(ctx context.Context, t *tree.Tree, batches []journal.Batch) error {
	r := &remains{t, map[store.Ino]store.Inode{}, map[store.Ino]map[string]store.Ino{}, map[store.Ino][]tree.Splice{}, map[store.Ino]store.Ino{}}
	for _, b := range batches {
		for i := range b.Changes {
			r.add(&b.Changes[i])
		}
	}
	limits := t.Stats().Limits
	unlimited := quota.Limits{MaxBytes: quota.Ceiling, MaxFileBytes: quota.Ceiling, MaxFiles: quota.Ceiling}
	if err := t.Configure(ctx, func(s *tree.Settings) { s.Limits = unlimited }); err != nil {
		return err
	}
	if err := r.fill(ctx, store.Root, store.Root); err != nil {
		return err
	}
	if err := r.gatherNameless(ctx); err != nil {
		return err
	}
	return t.Configure(ctx, func(s *tree.Settings) { s.Limits = limits })
}

func (r *remains) add(c *tree.Change) {
	for _, inode := range c.Inodes {
		r.inodes[inode.Ino] = inode
	}
	for _, e := range c.Entries {
		if r.entries[e.Parent] == nil {
			r.entries[e.Parent] = map[string]store.Ino{}
		}
		r.entries[e.Parent][e.Name] = e.Ino
	}
	if c.Splice.Len > 0 {
		r.splices[c.Inodes[0].Ino] = append(r.splices[c.Inodes[0].Ino], c.Splice)
	}
}

// gatherNameless rebuilds what no known name leads to, under its old inode number.
func (r *remains) gatherNameless(ctx context.Context) (err error) {
	named := map[store.Ino]bool{store.Root: true}
	for _, names := range r.entries {
		for _, ino := range names {
			named[ino] = true
		}
	}
	var dir store.Inode
	for _, ino := range slices.Sorted(maps.Keys(r.inodes)) {
		if named[ino] || r.inodes[ino].Nlink == 0 {
			continue
		}
		if dir.Ino == 0 {
			name := lostAndFound
			for r.entries[store.Root][name] != 0 {
				name += "+"
			}
			spec := tree.Spec{Mode: store.TypeDir | 0o755, UID: store.WorkspaceOwner, GID: store.WorkspaceOwner}
			if dir, err = r.into.Make(ctx, store.Root, name, spec); err != nil {
				return err
			}
		}
		if err := r.rebuild(ctx, ino, dir.Ino, fmt.Sprintf("inode-%d", ino)); err != nil {
			return err
		}
	}
	return nil
}

// fill rebuilds the known children of the old directory in the new one.
func (r *remains) fill(ctx context.Context, old, dir store.Ino) error {
	for name, ino := range r.entries[old] {
		if ino != 0 {
			if err := r.rebuild(ctx, ino, dir, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *remains) rebuild(ctx context.Context, ino, dir store.Ino, name string) error {
	if linked := r.rebuilt[ino]; linked != 0 {
		_, err := r.into.Link(ctx, linked, dir, name)
		return err
	}
	old := r.inodes[ino]
	made, err := r.into.Make(ctx, dir, name, tree.Spec{Mode: old.Mode, UID: old.UID, GID: old.GID, Rdev: old.Rdev, Target: old.Target})
	if err != nil {
		return err
	}
	r.rebuilt[ino] = made.Ino
	err = r.fill(ctx, ino, made.Ino)
	for _, s := range r.splices[ino] {
		if err == nil && len(s.Data) > 0 {
			_, err = r.into.Write(ctx, made.Ino, s.Off, s.Data, 0)
		} else if err == nil {
			err = r.into.Allocate(ctx, made.Ino, s.Off, s.Len, tree.Allocation{Zero: true})
		}
	}
	for name, value := range old.Xattrs.All() {
		if err == nil {
			err = r.into.SetXattr(ctx, made.Ino, name, value, tree.XattrSet)
		}
	}
	attrs := tree.Attrs{Atime: &old.Atime, Mtime: &old.Mtime}
	if old.IsRegular() {
		attrs.Size = &old.Size
	}
	if err == nil {
		_, err = r.into.SetAttrs(ctx, made.Ino, attrs)
	}
	return err
}
