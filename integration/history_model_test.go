package integration

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

var historySteps = flag.Int("history-steps", 40, "steps in each run of the history model test")

// lineage is a namespace, and what it held at each moment that the test has seen.
type lineage struct {
	*namespace.Namespace
	moments   map[string]tree   // by REF
	snapshots map[string]string // to their REFs
}

// timeline does random things to a family of namespaces, of which the first is mounted.
type timeline struct {
	*rand.Rand
	t       *testing.T
	host    *host
	m       *mount
	network *relay // nil on SQLite
	family  []*lineage
	names   int
}

func TestHistoryModel(t *testing.T) {
	onBoth(t, func(t *testing.T, db *database) {
		w := &timeline{Rand: rand.New(rand.NewPCG(*seed, 7)), t: t, host: db.host()}
		url := db.url
		if !db.isSQLite() {
			w.Rand, w.network = rand.New(rand.NewPCG(*seed, 8)), db.relay()
			url, w.host = w.network.url, w.host.via(w.network.url)
		}
		api, err := namespace.Open(t.Context(), url, namespace.Options{})
		must(t, err)
		defer api.Close()
		w.m = w.host.mount("first")
		w.adopt(api.Namespace(namespace.StoredName("first")))
		for step := 1; step <= *historySteps; step++ {
			w.work()
			if w.network != nil && w.IntN(3) == 0 {
				defer time.AfterFunc(time.Duration(w.IntN(30_000))*time.Microsecond, w.network.cut).Stop()
			}
			pick(w.Rand, w.snapshot, w.snapshot, w.unsnapshot, w.restoreAll, w.restoreAll, w.restorePath, w.restorePath,
				w.fork, w.drop, w.collect, w.purge, w.crash)()
			w.record()
		}
		w.m.stop()
		for _, l := range w.family {
			w.readBack(l)
		}
	})
}

func (w *timeline) now() *lineage { return w.family[0] }

func (w *timeline) adopt(ns *namespace.Namespace) *lineage {
	w.family = append(w.family, &lineage{ns, map[string]tree{}, map[string]string{}})
	return w.family[len(w.family)-1]
}

func (w *timeline) newName() string {
	w.names++
	return fmt.Sprint("n", w.names)
}

// work changes files through the mount, and leaves the last changes unsaved.
func (w *timeline) work() {
	s := newSide(w.m.dir)
	defer s.closeAll()
	for range w.IntN(50) {
		_, _ = dice{w.Rand, w.m.dir}.operation().do(s) // whether they are right is TestModel's concern
	}
}

func (w *timeline) record() string {
	moment, err := w.now().Resolve(w.t.Context(), "")
	must(w.t, err)
	w.now().moments[moment.Ref] = w.m.tree()
	return moment.Ref
}

// retained forgets the moments that are gone, none of which may be a snapshot, and returns the rest.
func (w *timeline) retained(l *lineage) []string {
	for ref := range l.moments {
		if _, err := l.Resolve(w.t.Context(), ref); errors.Is(err, namespace.ErrNotFound) && !slices.Contains(slices.Collect(maps.Values(l.snapshots)), ref) {
			delete(l.moments, ref)
		} else {
			must(w.t, err)
		}
	}
	return slices.Sorted(maps.Keys(l.moments))
}

// someMoment returns one that stays for the rest of the step.
func (w *timeline) someMoment() (ref string, files tree) {
	w.record()
	ref = pick(w.Rand, w.retained(w.now())...)
	return ref, w.now().moments[ref]
}

func (w *timeline) snapshot() {
	name, files := w.newName(), w.m.tree()
	must(w.t, w.now().Snapshot(w.t.Context(), name))
	moment, err := w.now().Resolve(w.t.Context(), name)
	must(w.t, err)
	w.now().snapshots[name], w.now().moments[moment.Ref] = moment.Ref, files
}

func (w *timeline) unsnapshot() {
	if names := slices.Sorted(maps.Keys(w.now().snapshots)); len(names) > 0 {
		name := pick(w.Rand, names...)
		must(w.t, w.now().DeleteSnapshot(w.t.Context(), name))
		delete(w.now().snapshots, name)
	}
}

func (w *timeline) restoreAll() {
	ref, want := w.someMoment()
	before := w.m.tree()
	undo, err := w.now().Restore(w.t.Context(), ref)
	must(w.t, err)
	sameTree(w.t, w.m.tree(), want, file.dated)
	changes, err := w.now().Diff(w.t.Context(), ref, "")
	must(w.t, err)
	equal(w.t, "the diff after a restore", fmt.Sprint(changes), "[]")
	if w.IntN(3) == 0 {
		w.record()
		_, err = w.now().Restore(w.t.Context(), undo)
		must(w.t, err)
		sameTree(w.t, w.m.tree(), before, file.dated)
	}
}

// part returns what is under top, or else what is neither under nor above it.
func (files tree) part(top string, under bool) tree {
	some := maps.Clone(files)
	maps.DeleteFunc(some, func(name string, _ file) bool {
		above := name == "." || strings.HasPrefix(top, name+"/")
		return above || strings.HasPrefix(name+"/", top+"/") != under
	})
	return some
}

// alone describes a file apart from its other names.
func (f file) alone() string {
	f.Nlink, f.firstName = 0, ""
	return f.dated()
}

func (w *timeline) restorePath() {
	ref, then := w.someMoment()
	before := w.m.tree()
	top := pick(w.Rand, slices.Sorted(maps.Keys(pick(w.Rand, then, before)))...)
	_, err := w.now().Restore(w.t.Context(), ref, top)
	after := w.m.tree()
	if errors.Is(err, namespace.ErrNotDir) {
		sameTree(w.t, after, before, file.exact)
		return
	}
	must(w.t, err)
	sameTree(w.t, after.part(top, true), then.part(top, true), file.alone)
	if top != "." {
		sameTree(w.t, after.part(top, false), before.part(top, false), func(f file) string {
			// A hard link changes with its other names.
			if slices.ContainsFunc(slices.Collect(maps.Values(before.part(top, true))), func(g file) bool { return g.Ino == f.Ino }) {
				return "linked"
			}
			return f.alone()
		})
	}
}

func (w *timeline) fork() {
	ref, files := w.someMoment()
	ns, err := w.now().Fork(w.t.Context(), namespace.StoredName(w.newName()), ref)
	must(w.t, err)
	first, err := ns.Resolve(w.t.Context(), "")
	must(w.t, err)
	w.adopt(ns).moments[first.Ref] = files
}

// drop may take the mounted namespace, and work then goes on in a relative.
func (w *timeline) drop() {
	if len(w.family) == 1 {
		return
	}
	i := w.IntN(len(w.family))
	if i == 0 {
		w.m.stop()
	}
	w.readBack(w.family[i])
	if _, err := w.family[i].Drop(w.t.Context(), false); !errors.Is(err, namespace.ErrNotFound) { // as after a lost reply
		must(w.t, err)
	}
	if w.family = slices.Delete(w.family, i, i+1); i == 0 {
		w.m = w.host.mount(w.now().Name().String())
	}
}

// collect makes history too old or too large for a moment.
func (w *timeline) collect() {
	ctx, l := w.t.Context(), pick(w.Rand, w.family...)
	_, err := l.SetHistory(ctx, pick(w.Rand, 0, time.Hour, time.Hour), quota.Limits{MaxBytes: 1 + w.Int64N(100_000)})
	must(w.t, errors.Join(err, l.Collect(ctx)))
	_, err = l.SetHistory(ctx, time.Hour, quota.Default)
	must(w.t, err)
}

// purge takes a file or a link that has one name, and only ever had that.
func (w *timeline) purge() {
	name := w.newName()
	w.m.sh("mkdir -p " + name + "/sub; echo secret > " + name + "/sub/f; ln -s secret " + name + "/link")
	w.snapshot()
	_, err := w.now().Purge(w.t.Context(), name)
	must(w.t, err)
	w.m.lacks(name)
	for ref, files := range w.now().moments {
		if _, had := files[name]; had {
			root := files["."]
			root.Nlink--
			files = files.part(name, false)
			files["."], w.now().moments[ref] = root, files
		}
	}
}

// crash kills the mount, and a restore at any stage of its work. That is then done whole or not at all.
func (w *timeline) crash() {
	ref, restored := w.someMoment()
	before := w.m.tree()
	restoring := w.host.fsmount("restore", w.m.ns, ref)
	if !restoring.endsWithin(time.Duration(w.IntN(60)) * time.Millisecond) {
		_ = syscall.Kill(restoring.pid, syscall.SIGKILL) // it may just have finished
	}
	restoring.wait()
	w.m.kill()
	w.m = w.m.restart()
	if changes, err := w.now().Diff(w.t.Context(), ref, ""); err == nil && len(changes) > 0 {
		sameTree(w.t, w.m.tree(), before, file.exact)
	} else {
		sameTree(w.t, w.m.tree(), restored, file.alone)
	}
}

// readBack mounts each recorded moment that is retained, and checks all that are.
func (w *timeline) readBack(l *lineage) {
	for _, ref := range w.retained(l) {
		past := w.host.mount(l.Name().String(), "--at", ref)
		sameTree(w.t, past.tree(), l.moments[ref], file.exact)
		past.stop()
	}
	problems, err := l.CheckAll(w.t.Context())
	must(w.t, err)
	equal(w.t, "problems", strings.Join(problems, "\n"), "")
}
