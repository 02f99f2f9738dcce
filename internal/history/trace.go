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
	// inodes are those, and all that has ever been in the directories among them.
	inodes map[store.Ino]bool
}

func (p *Past) trace(ctx context.Context, id store.ID, paths ...string) (*trace, error) {
	t := &trace{inodes: map[store.Ino]bool{}}
	for _, path := range paths {
		tops, err := p.follow(ctx, id, path)
		if err != nil {
			return nil, err
		}
		t.tops = append(t.tops, tops...)
	}
	for queue := inosOf(t.tops); len(queue) > 0; {
		for _, ino := range queue {
			t.inodes[ino] = true
		}
		inside, err := p.db.Store.Versions(ctx, id, store.VersionQuery{Dirs: queue})
		if err != nil {
			return nil, err
		}
		queue = nil
		for _, e := range inside.Entries {
			if !t.inodes[e.Row.Ino] {
				queue = append(queue, e.Row.Ino)
			}
		}
	}
	return t, nil
}

// follow returns what a path has named, and when.
func (p *Past) follow(ctx context.Context, id store.ID, path string) ([]store.Lived[store.Ino], error) {
	reached := []store.Lived[store.Ino]{{Span: store.Span{Born: 1, Died: store.Alive}, Row: store.Root}}
	for _, name := range volume.Split(path) {
		found, err := p.db.Store.Versions(ctx, id, store.VersionQuery{Dirs: inosOf(reached), Name: name})
		if err != nil || len(found.Entries) == 0 {
			return nil, err
		}
		above := map[store.Ino][]store.Span{}
		for _, dir := range reached {
			above[dir.Row] = append(above[dir.Row], dir.Span)
		}
		reached = nil
		for _, e := range found.Entries {
			for _, span := range above[e.Row.Parent] {
				if both := (store.Span{Born: max(span.Born, e.Born), Died: min(span.Died, e.Died)}); both.Born < both.Died {
					reached = append(reached, store.Lived[store.Ino]{Span: both, Row: e.Row.Ino})
				}
			}
		}
	}
	return reached, nil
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
