package session

import (
	"context"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/fsmount/fsmount/internal/content"
	"github.com/fsmount/fsmount/internal/tree"
	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
	"github.com/fsmount/fsmount/store/sqlite"
)

func TestABurstPaysForItself(t *testing.T) {
	var moments []past
	at := int64(0)
	add := func(count int, lasted time.Duration) {
		for range count {
			moments = append(moments, past{int64(len(moments) + 1), at, at + lasted.Microseconds()})
			at += lasted.Microseconds()
		}
	}
	add(3, 2*time.Hour)
	add(20, 100*time.Millisecond) // a quick turn, long ago
	add(1, 5*time.Minute)
	add(80_000, 50*time.Millisecond) // over an hour of runaway writes
	order := slices.Concat(roundsOfSacrifice(slices.Clone(moments), 0)...)
	if len(order) != len(moments) {
		t.Fatalf("%d of %d moments can be given up", len(order), len(moments))
	}
	if i := slices.IndexFunc(order, func(m past) bool { return m.seq <= 24 }); i < 76_000 {
		t.Errorf("a moment from before the burst goes after only %d of the burst's", i)
	}
	var last []int64
	for _, m := range order[len(order)-4:] {
		last = append(last, m.seq)
	}
	if !slices.Equal(last, []int64{1, 2, 3, 24}) {
		t.Errorf("the last to go are %v, want the lasting ones, oldest first", last)
	}
}

// later is a store whose clock runs ahead of the times of its commits.
type later struct {
	store.Store
	by time.Duration
}

func (s later) Load(ctx context.Context, q store.Query) (*store.Rows, error) {
	rows, err := s.Store.Load(ctx, q)
	if err == nil {
		rows.Head.Now = rows.Head.Now.Add(s.by)
	}
	return rows, err
}

// oneFile is a namespace with a quota of 100,000 bytes, and one file in it.
type oneFile struct {
	*testing.T
	db *DB
}

const theFile = store.Root + 1

func newOneFile(t *testing.T, ahead time.Duration) oneFile {
	t.Parallel()
	s, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	limits := quota.Default.With(quota.Limits{MaxBytes: 100_000})
	f := oneFile{t, NewDB(later{s, ahead}, Config{Log: zap.NewNop(), Cache: content.NewCache(1 << 20), Defaults: limits})}
	f.update(func(v *Visit) error {
		_, err := v.Make(t.Context(), store.Root, "f", tree.Spec{Mode: store.TypeRegular})
		return err
	})
	return f
}

func (f oneFile) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f oneFile) update(change func(*Visit) error) {
	f.must(f.db.Update(f.Context(), store.Query{Name: "ns"}, true, change))
}

func (f oneFile) rewrite(t *tree.Tree, size int) error {
	return t.Replace(f.Context(), theFile, tree.Content{Data: make([]byte, size)})
}

func (f oneFile) head() store.Head {
	head, err := f.db.Head(f.Context(), "ns")
	f.must(err)
	return head
}

func (f oneFile) footprint() store.Footprint {
	footprint, err := f.db.Store.Footprint(f.Context(), f.head().ID)
	f.must(err)
	return footprint
}

// Each rewrite leads to a collection with a chance of a third, so 50 in a row miss it once in a billion runs.
const rewrites, rewritten, rewritesBound = 80, 90_000, 50 * 90_000

func TestRewritesThroughTheAPIStayBounded(t *testing.T) {
	f := newOneFile(t, 2*grace)
	for range rewrites {
		f.update(func(v *Visit) error { return f.rewrite(v.Tree, rewritten) })
	}
	if got := f.footprint(); got.HistoryBytes > rewritesBound {
		t.Errorf("history holds %+v", got)
	}
}

func TestRewritesThroughBriefMountsStayBounded(t *testing.T) {
	f := newOneFile(t, 2*grace)
	for range rewrites {
		h, err := f.db.Own(t.Context(), "ns", OwnOptions{StateDir: t.TempDir()})
		f.must(err)
		f.must(f.rewrite(h.Tree(), rewritten))
		f.must(h.Close(t.Context()))
	}
	if got := f.footprint(); got.HistoryBytes > rewritesBound {
		t.Errorf("history holds %+v", got)
	}
}

func TestALogOfManyDaysStaysBounded(t *testing.T) {
	f := newOneFile(t, DefaultHistory+time.Hour)
	for i := range int64(guestCommits + 10) {
		f.update(func(v *Visit) error {
			_, err := v.Write(t.Context(), theFile, 5*i, []byte("line\n"), 0)
			return err
		})
	}
	if got := f.footprint(); got.Commits > 20 || got.DeadRows > 100 {
		t.Errorf("history holds %+v", got)
	}
}

func TestWhatMustStayCostsOlderMomentsNothing(t *testing.T) {
	f := newOneFile(t, 0)
	write := func(size int) store.Head {
		f.update(func(v *Visit) error { return f.rewrite(v.Tree, size) })
		return f.head()
	}
	write(10)
	for _, name := range []string{"a", "b"} {
		head := write(rewritten)
		f.must(f.db.Store.Pin(t.Context(), head.ID, name, head.Seq, 0))
	}
	burst := write(rewritten)
	write(rewritten)
	head := write(rewritten)
	f.must(retention{store: f.db.Store, head: head}.bound(t.Context(), burst.Changed))
	if got := f.footprint().Commits; got != head.Seq {
		t.Errorf("%d of %d moments are left", got, head.Seq)
	}
	f.must(f.db.Collect(t.Context(), head.ID))
	if got := f.footprint().HistoryBytes; got > 2*rewritten+100_000 {
		t.Errorf("with the grace over, history holds %d bytes", got)
	}
}

func TestTheStartOfAnEndedMountIsNotThinnedOut(t *testing.T) {
	f := newOneFile(t, 0)
	write := func(size int) store.Head {
		f.update(func(v *Visit) error { return f.rewrite(v.Tree, size) })
		return f.head()
	}
	collectAndFind := func(start store.Head) bool {
		f.must(f.db.Collect(t.Context(), start.ID))
		if got := f.footprint().HistoryBytes; got > 100_000 {
			t.Errorf("history holds %d bytes", got)
		}
		commits, err := f.db.Store.Commits(t.Context(), start.ID, start.Seq, 1)
		f.must(err)
		return commits[0].Seq == start.Seq
	}
	start := write(60_000)
	f.must(f.db.Store.Pin(t.Context(), start.ID, store.MountPin, start.Seq, store.RecoveryLife))
	for range 4 {
		write(rewritten)
		time.Sleep(100 * time.Millisecond) // each outlasts the start
	}
	if !collectAndFind(start) {
		t.Error("the burst has cost the state from before it")
	}
	f.db.Store = later{f.db.Store, DefaultHistory + time.Hour}
	if collectAndFind(start) {
		t.Error("the start has outlived the history setting")
	}
}
