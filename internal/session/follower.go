package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/store"
)

const (
	// followEvery keeps a follower within 250 ms of a commit, with time to spare for the query.
	followEvery = 100 * time.Millisecond
	// A reader's pin lasts pinLife, and is renewed every pinEvery.
	pinLife  = 10 * time.Minute
	pinEvery = time.Minute
)

// Follower is a session that only reads. It needs no lease, and no right but SELECT.
type Follower struct {
	resident
	// pins are by the commit that each keeps. One worker uses them, and then Close.
	pins map[int64]*readerPin
	// following is held from a catch-up until the kernel has been told of it.
	following sync.Mutex
}

// Follow opens a namespace for reading: as of a commit, or with at zero, as it goes on changing.
func (db *DB) Follow(ctx context.Context, name string, at int64) (*Follower, error) {
	q := store.Query{Name: name, AsOf: at, From: store.Root}
	rows, err := db.Store.Load(ctx, q)
	if err != nil {
		return nil, err
	}
	pin := db.readerPin(rows.Head.ID)
	f := &Follower{pins: map[int64]*readerPin{at: &pin}}
	if err := pin.keep(ctx, at); err != nil {
		return nil, err
	}
	f.begin(db, name)
	f.tree = tree.New(f.life, q, rows, tree.Options{Source: db.forever, Cache: db.Cache, Mounted: true, ReadOnly: true})
	f.workers.Go(func() {
		if at == 0 {
			f.followAll()
		}
		for sleep(f.life, pinEvery) == nil {
			_ = pin.keep(f.life, at) // if the commit is gone, reads say so
		}
	})
	return f, nil
}

// followFor follows with a tenant's resting tree.
func (db *DB) followFor(ctx context.Context, t *Tenant) (*Follower, error) {
	if err := t.catchUp(ctx); err != nil {
		return nil, err
	}
	f := &Follower{pins: map[int64]*readerPin{}}
	f.beginFor(t, db, t.name)
	f.workers.Go(f.followAll)
	return f, nil
}

func (f *Follower) followAll() {
	for failing := false; sleep(f.life, followEvery) == nil; {
		f.following.Lock()
		stale, _, err := f.tree.CatchUp(f.life)
		if errors.Is(err, store.ErrNotFound) {
			f.fail(fmt.Errorf("%w: it is no longer in the database", ErrLost))
		} else if err != nil && !failing && f.Err() == nil {
			f.db.Log.Error("cannot follow the namespace; trying again", zap.Error(err))
		}
		failing = err != nil
		f.show(stale, func() {})
		f.following.Unlock()
		f.tree.Settle(f.life)
		f.pinDeparted()
	}
}

// pinDeparted keeps, for each file that is gone but still open here, the last commit that had it.
func (f *Follower) pinDeparted() {
	needed := f.tree.Departed()
	for _, seq := range needed {
		if f.pins[seq] == nil {
			f.pins[seq] = new(f.db.readerPin(f.tree.ID()))
		}
		_ = f.pins[seq].keep(f.life, seq) // if the commit is gone, reads say so
	}
	for seq, pin := range f.pins {
		if !slices.Contains(needed, seq) {
			pin.drop(f.life)
			delete(f.pins, seq)
		}
	}
}

// Sync implements Session.
func (f *Follower) Sync(context.Context) error { return f.Err() }

// Close implements Session.
func (f *Follower) Close(ctx context.Context) error {
	f.fail(errClosed)
	f.letGo(ctx)
	return nil
}

func (f *Follower) retire(ctx context.Context, rest func() bool) (bool, error) {
	if !f.endIf(&f.following, rest) {
		return false, nil
	}
	f.letGo(ctx)
	return true, nil
}

func (f *Follower) letGo(ctx context.Context) {
	f.workers.Wait()
	ctx, cancel := tidying(ctx)
	defer cancel()
	for _, pin := range f.pins {
		if ctx.Err() == nil { // the rest expire by themselves
			pin.drop(ctx)
		}
	}
}

// readerPin keeps a commit from being collected, if the login may write.
type readerPin struct {
	db      *DB
	id      store.ID
	name    string
	seq     int64
	renewed time.Time
	denied  bool
}

func (db *DB) readerPin(id store.ID) readerPin {
	return readerPin{db: db, id: id, name: "/reader/" + store.NewToken().String()}
}

// keep pins seq, or nothing if that is zero. It asks the database only when it must.
func (p *readerPin) keep(ctx context.Context, seq int64) error {
	if seq == 0 {
		p.drop(ctx)
	}
	if seq == 0 || p.denied || seq == p.seq && time.Since(p.renewed) < pinEvery {
		return nil
	}
	p.seq, p.renewed = seq, time.Now()
	err := p.db.Store.Pin(ctx, p.id, p.name, seq, pinLife)
	if p.denied = errors.Is(err, store.ErrDenied); p.denied {
		p.seq = 0
		return nil
	}
	return err
}

func (p *readerPin) drop(ctx context.Context) {
	if p.seq != 0 {
		ctx, cancel := tidying(ctx)
		defer cancel()
		p.seq = 0
		_ = p.db.Store.Unpin(ctx, p.id, p.name) // it expires by itself
	}
}

// Retain keeps a commit from being collected until release is called. A login
// that may not write has only the grace that every recent commit gets.
func (db *DB) Retain(ctx context.Context, id store.ID, seq int64) (release func(), err error) {
	pin := db.readerPin(id)
	if err := pin.keep(ctx, seq); err != nil {
		return nil, err
	}
	stop := every(context.WithoutCancel(ctx), pinEvery, func(ctx context.Context) { _ = pin.keep(ctx, seq) })
	return func() { stop(); pin.drop(ctx) }, nil
}
