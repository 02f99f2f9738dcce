package history

import (
	"context"
	"maps"
	"slices"

	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/store"
)

// trace is everything that some paths have named.
type trace struct {
	// tops are the inodes that have been at the paths themselves, and when.
	tops []store.Lived[store.Ino]
	// inodes are those, and all that was in the directories among them at those times.
	inodes map[store.Ino]bool
	// mixed are the directories among them that, under another name, have held something else too.
	mixed map[store.Ino]bool
}

func (p *Past) trace(ctx context.Context, id store.ID, paths ...string) (*trace, error) {
	t := &trace{inodes: map[store.Ino]bool{}, mixed: map[store.Ino]bool{}}
	for _, path := range paths {
		tops, err := p.follow(ctx, id, path)
		if err != nil {
			return nil, err
		}
		t.tops = append(t.tops, tops...)
	}
	seen, parents := map[store.Lived[store.Ino]]bool{}, map[store.Ino][]store.Ino{}
	for level := t.tops; len(level) > 0; {
		for _, life := range level {
			seen[life], t.inodes[life.Row] = true, true
		}
		inside, err := p.db.Store.Versions(ctx, id, store.VersionQuery{Dirs: inosOf(level)})
		if err != nil {
			return nil, err
		}
		for _, e := range inside.Entries {
			parents[e.Row.Ino] = append(parents[e.Row.Ino], e.Row.Parent)
		}
		level = slices.DeleteFunc(heldBy(level, inside.Entries), func(life store.Lived[store.Ino]) bool { return seen[life] })
	}
	for ino := range parents {
		if !t.inodes[ino] {
			t.markAbove(ino, parents)
		}
	}
	return t, nil
}

func (t *trace) markAbove(ino store.Ino, parents map[store.Ino][]store.Ino) {
	for _, dir := range parents[ino] {
		if !t.mixed[dir] {
			t.mixed[dir] = true
			t.markAbove(dir, parents)
		}
	}
}

// follow returns what a path has named, and when.
func (p *Past) follow(ctx context.Context, id store.ID, path string) ([]store.Lived[store.Ino], error) {
	reached := []store.Lived[store.Ino]{{Span: store.Span{Born: 1, Died: store.Alive}, Row: store.Root}}
	for _, name := range volume.Split(path) {
		found, err := p.db.Store.Versions(ctx, id, store.VersionQuery{Dirs: inosOf(reached), Name: name})
		if err != nil || len(found.Entries) == 0 {
			return nil, err
		}
		reached = heldBy(reached, found.Entries)
	}
	return reached, nil
}

// heldBy returns what the entries named during the given lives of their directories, and when.
func heldBy(dirs []store.Lived[store.Ino], entries []store.Lived[store.Entry]) (held []store.Lived[store.Ino]) {
	spans := map[store.Ino][]store.Span{}
	for _, dir := range dirs {
		spans[dir.Row] = append(spans[dir.Row], dir.Span)
	}
	for _, e := range entries {
		for _, span := range spans[e.Row.Parent] {
			if both := (store.Span{Born: max(span.Born, e.Born), Died: min(span.Died, e.Died)}); both.Born < both.Died {
				held = append(held, store.Lived[store.Ino]{Span: both, Row: e.Row.Ino})
			}
		}
	}
	return held
}

func inosOf(lives []store.Lived[store.Ino]) (inos []store.Ino) {
	for _, life := range lives {
		inos = append(inos, life.Row)
	}
	return inos
}

func (t *trace) sorted() []store.Ino { return slices.Sorted(maps.Keys(t.inodes)) }

func (p *Past) versions(ctx context.Context, t *trace, sharers bool) (store.Versions, error) {
	return p.db.Store.Versions(ctx, p.head.ID, store.VersionQuery{Inodes: t.sorted(), Sharers: sharers})
}
