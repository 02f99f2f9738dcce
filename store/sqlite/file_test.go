package sqlite

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/fsmount/fsmount/store"
	"github.com/fsmount/fsmount/store/storetest"
)

const file = store.Root + 1

// withFile returns a namespace whose one file is empty.
func withFile(t *testing.T) (*Store, *storetest.Model) {
	s := open(t, filepath.Join(t.TempDir(), "db"))
	m := storetest.Create(t, s, "ws")
	m.Make(store.Root, "secret name", store.TypeRegular)
	m.Commit()
	return s, m
}

func fails(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// configure runs a pragma on the connection that the next call will use.
func configure(t *testing.T, s *Store, pragma string) {
	must(t, s.pool.use(t.Context(), s.pool.writer, func(c *conn) error { return c.db.Exec(`PRAGMA ` + pragma) }))
}

func TestAnotherWriter(t *testing.T) {
	s, m := withFile(t)
	other := direct(t, s.path, `BEGIN IMMEDIATE; DELETE FROM inodes`)
	m.Verify(store.Query{All: true})
	open(t, s.path)

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	fails(t, s.Commit(ctx, m.Batch()), context.DeadlineExceeded)
	s.pool.idle[0].patience = time.Millisecond
	fails(t, s.Commit(t.Context(), m.Batch()), store.ErrUnavailable)

	s.pool.idle[0].patience = lockPatience
	ended := make(chan error)
	time.AfterFunc(20*time.Millisecond, func() { ended <- other.Exec(`ROLLBACK`) })
	m.Commit()
	must(t, <-ended)
}

func TestFullAndReadOnly(t *testing.T) {
	s, m := withFile(t)
	m.Write(file, 0, store.MaxBlob)
	b := m.Batch()
	configure(t, s, `max_page_count = 1`)
	fails(t, s.Commit(t.Context(), b), store.ErrUnavailable)
	configure(t, s, `max_page_count = 1000000; PRAGMA query_only = ON`)
	fails(t, s.Commit(t.Context(), b), store.ErrDenied)
	m.Verify(store.Query{All: true})
	configure(t, s, `query_only = OFF`)
	m.Send(b)
	m.Verify(store.Query{From: file, Content: true})
}

func TestWhatIsSynced(t *testing.T) {
	s, m := withFile(t)
	ctx, request := t.Context(), store.Request{ID: store.NewToken()}
	ran := func(call string, synced bool, err error) {
		t.Helper()
		must(t, err)
		const full = 2
		if got := setting(t, s, "synchronous") == full; got != synced {
			t.Errorf("%s: synced is %v", call, got)
		}
		must(t, s.Ask(ctx, m.ID, request)) // leaves the setting off
	}
	ran("Ask", false, s.Ask(ctx, m.ID, request))
	m.Holder = store.NewToken()
	_, err := s.Acquire(ctx, m.ID, store.Claim{Holder: m.Holder})
	ran("Acquire", true, err)
	_, _, err = s.Tend(ctx, m.ID, store.Tending{Holder: m.Holder, Reclaim: true, Grant: request.ID})
	ran("a renewal", false, err)
	_, _, err = s.Tend(ctx, m.ID, store.Tending{Holder: m.Holder, Reclaim: true})
	ran("reclaiming a turn", true, err)
	ran("Commit", true, s.Commit(ctx, m.Batch()))
	ran("Pin", true, s.Pin(ctx, m.ID, "p", 1, 0))
	ran("Release", true, s.Release(ctx, m.ID, m.Holder, false))
}

func TestCommitTimesNeverGoBack(t *testing.T) {
	s, m := withFile(t)
	s.now = func() time.Time { return time.Now().Add(-time.Hour) }
	m.Commit()
	commits, err := s.Commits(t.Context(), m.ID, 2, 2)
	must(t, err)
	if commits[1].At.Before(commits[0].At) {
		t.Errorf("%v follows %v", commits[1].At, commits[0].At)
	}
}

// onDisk returns the bytes of the database and its log.
func onDisk(t *testing.T, s *Store) []byte {
	db, err := os.ReadFile(s.path)
	must(t, err)
	log, err := os.ReadFile(s.path + "-wal")
	must(t, err)
	return append(db, log...)
}

func TestDeletedContentLeavesTheDisk(t *testing.T) {
	for name, remove := range map[string]func(*storetest.Model){
		"Drop": func(m *storetest.Model) { must(t, m.Store.Drop(t.Context(), m.ID, store.Token{})) },
		"Collect": func(m *storetest.Model) {
			m.Forget(m.Unlink(store.Root, "secret name"))
			m.Commit()
			m.Collect(1, 2, 3, 4)
		},
	} {
		s, m := withFile(t)
		small := m.Blocks(m.Write(file, 0, 100))
		m.Commit()
		large := m.Blocks(m.Write(file, 100, store.MaxBlob))
		m.Commit()
		neighbour := storetest.Create(t, s, "neighbour")
		neighbour.Write(neighbour.Make(store.Root, "f", store.TypeRegular), 0, 50_000)
		neighbour.Commit()

		secrets := [][]byte{[]byte("secret name"), small[0].Data, large[0].Data[:100], large[131].Data[:100]}
		before := onDisk(t, s)
		remove(m)
		after := onDisk(t, s)
		for i, secret := range secrets {
			if !bytes.Contains(before, secret) || bytes.Contains(after, secret) {
				t.Errorf("%s did not erase secret %d", name, i)
			}
		}
		if len(after) > store.MaxBlob {
			t.Errorf("%s left %d bytes", name, len(after))
		}
		neighbour.Verify(store.Query{From: file, Content: true})
	}
}

func TestInterruptedCollectionIsFinished(t *testing.T) {
	s, m := withFile(t)
	for range 2 {
		m.Write(file, 0, 10)
		m.Commit()
	}
	must(t, inTurns(t.Context(), s, m.ID, []int64{1, 2, 3}, (*namespace).forget))
	m.Collect()
	if got, err := s.Footprint(t.Context(), m.ID); got != (store.Footprint{Commits: 1, FamilyBytes: 10}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestLogIsCopiedInTheBackground(t *testing.T) {
	s, m := withFile(t)
	for s.checkpoints.logPages.Load() < checkpointPages {
		m.Write(file, 0, store.MaxBlob)
		m.Commit()
	}
	for start := time.Now(); size(t, s.path) < 4*store.MaxBlob; time.Sleep(time.Millisecond) {
		if time.Since(start) > 20*time.Second {
			t.Fatal("the content is still only in the log")
		}
	}
}

func TestBriefWritersKeepTheLogShort(t *testing.T) {
	reader, m := withFile(t)
	for range 24 {
		m.Store = open(t, reader.path)
		m.Write(file, 0, store.MaxBlob)
		m.Commit()
		must(t, m.Store.Close())
	}
	if log := size(t, reader.path+"-wal"); log > 12*store.MaxBlob {
		t.Errorf("the log has %d bytes", log)
	}
}

func size(t *testing.T, path string) int64 {
	info, err := os.Stat(path)
	must(t, err)
	return info.Size()
}
