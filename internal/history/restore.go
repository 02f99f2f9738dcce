package history

import (
	"context"
	"io/fs"
	"slices"

	"github.com/fsmount/fsmount/internal/session"
	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/store"
)

// fewPaths are quicker to load one by one than with their whole directories.
const fewPaths = 16

// Restore puts back the given paths, or with none everything, as they were at ref,
// in one commit. It returns the REF of the state that this replaced.
func (p *Past) Restore(ctx context.Context, ref string, tops []string) (undo string, err error) {
	seq, release, err := p.Hold(ctx, ref)
	if err != nil {
		return "", err
	}
	defer release()
	if len(tops) == 0 {
		tops = []string{""}
	}
	err = p.db.Update(ctx, store.Query{Name: p.head.Name, ID: p.head.ID}, false, func(v *session.Visit) error {
		d, err := p.delta(ctx, v.Head.Seq, seq)
		if err != nil {
			return err
		}
		r := &restoring{Tree: v.Tree, delta: d, ctx: ctx, scope: scopeOf(tops), now: map[string]store.Ino{}, hosts: map[store.Ino]store.Ino{}}
		if err := r.plan(p); err != nil {
			return err
		}
		undo, v.Borrows = refOf(v.Head.Seq), true
		return v.AsOne(r.apply)
	})
	return undo, err
}

// restoring turns a tree that is at delta.from into delta.to, within a scope.
type restoring struct {
	*tree.Tree
	delta
	scope
	ctx context.Context
	// paths are those to put back, sorted.
	paths []string
	// now is what each path of the delta names in the tree.
	now map[string]store.Ino
	// hosts says which inode of the tree stands for each of delta.to. An inode that is gone never returns.
	hosts map[store.Ino]store.Ino
}

func (r *restoring) plan(p *Past) error {
	r.paths = slices.DeleteFunc(r.sortedPaths(), func(path string) bool { return !r.covers(path) })
	for top := range r.scope {
		if err := r.planAbove(p, top); err != nil {
			return err
		}
	}
	slices.Sort(r.paths)
	r.paths = slices.Compact(r.paths)
	for path, inode := range r.from.paths {
		r.now[path] = inode.Ino
	}
	r.chooseHosts()

	var overwritten []string
	for _, path := range r.paths {
		if have, want := r.from.paths[path], r.to.paths[path]; have != nil && want != nil && have.Size == want.Size {
			overwritten = append(overwritten, path)
		}
	}
	if err := p.loadExtents(r.ctx, r.from, overwritten); err != nil {
		return err
	}
	if err := p.loadExtents(r.ctx, r.to, r.paths); err != nil {
		return err
	}
	return r.preload()
}

// planAbove adds the missing directories above top, and refuses a top that neither moment has.
func (r *restoring) planAbove(p *Past, top string) error {
	if r.to.paths[top] == nil && r.from.paths[top] == nil {
		found, err := p.exists(r.ctx, r.to.seq, top)
		if err == nil && !found {
			err = refuse(fs.ErrNotExist, "%q not found, either at that moment or now", top)
		}
		return err
	}
	for dir, _ := split(top); dir != "" && r.to.paths[top] != nil; dir, _ = split(dir) {
		switch have := r.from.paths[dir]; {
		case r.to.paths[dir] == nil || r.covers(dir):
		case have == nil:
			r.paths = append(r.paths, dir)
		case !have.IsDir():
			return refuse(volume.ErrNotDir, "%q was in the folder %q, where a file stands now: restore that path as well, or move it away", top, dir)
		}
	}
	return nil
}

// chooseHosts keeps inodes where it can, so that open files and hard links stay whole.
func (r *restoring) chooseHosts() {
	present, taken := r.from.byInode(), map[store.Ino]bool{}
	for _, path := range r.paths {
		want := r.to.paths[path]
		if want == nil || want.IsDir() || len(present[want.Ino]) == 0 {
			continue
		}
		// A file that has since moved out of the restored paths must stay as it is there.
		names := present[want.Ino]
		outside := slices.ContainsFunc(names, func(name string) bool { return !r.covers(name) })
		have := r.from.paths[names[0]]
		if !outside || r.now[path] == want.Ino || want.Nlink > 1 && sameVersion(want, have) && sameAttrs(want, have) && want.Xattrs == have.Xattrs {
			r.hosts[want.Ino], taken[want.Ino] = want.Ino, true
		}
	}
	for _, path := range r.paths {
		have, want := r.from.paths[path], r.to.paths[path]
		if have == nil || want == nil || r.hosts[want.Ino] != 0 || taken[have.Ino] || !sameKind(have, want) {
			continue
		}
		if have.IsDir() || have.Nlink == 1 && have.Target == want.Target && have.Rdev == want.Rdev {
			r.hosts[want.Ino], taken[have.Ino] = have.Ino, true
		}
	}
}

func (r *restoring) preload() error {
	if len(r.paths) <= fewPaths {
		return nil
	}
	var dirs, files []store.Ino
	for _, path := range r.paths {
		have, want := r.from.paths[path], r.to.paths[path]
		if dir, _ := split(path); !r.stays(path) && r.from.paths[dir] != nil && r.from.paths[dir].IsDir() {
			dirs = append(dirs, r.now[dir])
		}
		if have != nil && have.IsDir() && !r.stays(path) {
			dirs = append(dirs, have.Ino)
		}
		if want != nil && r.hosts[want.Ino] != 0 {
			files = append(files, r.hosts[want.Ino])
		}
	}
	slices.Sort(dirs)
	return r.LoadMany(r.ctx, slices.Compact(dirs), files)
}

// stays holds for a path that names the right inode already.
func (r *restoring) stays(path string) bool {
	want := r.to.paths[path]
	return want != nil && r.now[path] != 0 && r.hosts[want.Ino] == r.now[path]
}

func (r *restoring) apply() error {
	for _, path := range slices.Backward(r.paths) {
		if dir, name := split(path); r.now[path] != 0 && !r.stays(path) {
			if err := r.Remove(r.ctx, r.now[dir], name, r.from.paths[path].IsDir()); err != nil {
				return volume.PathError(path, err)
			}
			delete(r.now, path)
		}
	}
	wanted := slices.DeleteFunc(r.paths, func(path string) bool { return r.to.paths[path] == nil })
	// Attributes come last, since the other steps change times.
	for _, step := range []func(string, *store.Inode) error{r.place, r.setAttrs} {
		for _, path := range wanted {
			if err := step(path, r.to.paths[path]); err != nil {
				return volume.PathError(path, err)
			}
		}
	}
	return nil
}

// place gives path its inode and content. Content is stamped with a new version at every new name.
func (r *restoring) place(path string, want *store.Inode) (err error) {
	dir, name := split(path)
	var inode store.Inode
	switch host := r.hosts[want.Ino]; {
	case r.stays(path):
		if inode = *r.from.paths[path]; r.sameStorage(&inode, want) {
			return nil
		}
	case host != 0:
		inode, err = r.Link(r.ctx, host, r.now[dir], name)
	default:
		inode, err = r.Make(r.ctx, r.now[dir], name, tree.Spec{Mode: want.Mode, UID: want.UID, GID: want.GID, Rdev: want.Rdev, Target: want.Target})
	}
	if r.now[path], r.hosts[want.Ino] = inode.Ino, inode.Ino; err != nil || !want.IsRegular() {
		return err
	}
	return r.Replace(r.ctx, inode.Ino, tree.Content{Stored: r.to.extents[want.Ino], Size: want.Size})
}

func (r *restoring) setAttrs(path string, want *store.Inode) error {
	have, err := r.Stat(r.ctx, r.now[path])
	if err == nil && have.Xattrs != want.Xattrs {
		err = setXattrs(r.ctx, r.Tree, &have, want.Xattrs)
	}
	if err == nil && !sameAttrs(&have, want) {
		_, err = r.SetAttrs(r.ctx, have.Ino, tree.Attrs{Mode: &want.Mode, UID: &want.UID, GID: &want.GID, Mtime: &want.Mtime, Atime: &want.Atime})
	}
	return err
}

func sameAttrs(a, b *store.Inode) bool {
	return a.Mode == b.Mode && a.UID == b.UID && a.GID == b.GID && a.Mtime == b.Mtime && a.Atime == b.Atime
}

func setXattrs(ctx context.Context, t *tree.Tree, inode *store.Inode, xattrs store.Xattrs) error {
	for name := range inode.Xattrs.All() {
		if err := t.SetXattr(ctx, inode.Ino, name, "", tree.XattrRemove); err != nil {
			return err
		}
	}
	for name, value := range xattrs.All() {
		if err := t.SetXattr(ctx, inode.Ino, name, value, tree.XattrSet); err != nil {
			return err
		}
	}
	return nil
}
