package sqlite

import (
	"context"
	"fmt"

	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
)

// namespace is a row of namespaces, within a transaction.
type namespace struct {
	*tx
	key  int64
	head store.Head
}

const (
	stateColumns = `seq, commit_id, changed, bytes, files, dirs, max_bytes, max_file_bytes, max_files,
		history, next_ino, next_version, holder, kind, owner, beat, renewed, turn, unclean, erased, members, attended`
	stateParams      = `?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?`
	selectNamespaces = `SELECT ns, name, family, namespace, ` + stateColumns + ` FROM namespaces `
)

func (t *tx) scanNamespace(r row) *namespace {
	n := &namespace{t, r.int(0), store.Head{
		Name:    r.text(1),
		ID:      store.ID{Family: r.int(2), Namespace: r.int(3)},
		Moment:  store.Moment{Seq: r.int(4), Commit: r.token(5)},
		Changed: r.time(6),
		Now:     t.now,
		Ledger: store.Ledger{
			Usage:   r.usage(7),
			Limits:  quota.Limits{MaxBytes: r.int(10), MaxFileBytes: r.int(11), MaxFiles: r.int(12)},
			History: r.duration(13), NextIno: r.ino(14), NextVersion: r.int(15),
		},
		Lease: store.Lease{
			Holder: r.token(16), Kind: store.LeaseKind(r.int(17)), Owner: r.text(18),
			Beat: r.int(19), Renewed: r.time(20), Turn: r.token(21), Unclean: r.int(22) != 0, Members: int(r.int(24)),
		},
		Erased: r.int(23),
	}}
	if n.head.Lease.Members > 0 {
		n.head.Lease.Attended = r.time(25)
	}
	return n
}

func (r row) usage(column int) quota.Usage {
	return quota.Usage{Bytes: r.int(column), Files: r.int(column + 1), Dirs: r.int(column + 2)}
}

// state returns the values of stateColumns, followed by more.
func (n *namespace) state(more ...any) []any {
	h, l := &n.head, &n.head.Lease
	return append([]any{
		h.Seq, h.Commit, h.Changed, h.Usage.Bytes, h.Usage.Files, h.Usage.Dirs,
		h.Limits.MaxBytes, h.Limits.MaxFileBytes, h.Limits.MaxFiles, h.History, h.NextIno, h.NextVersion,
		l.Holder, int(l.Kind), l.Owner, l.Beat, l.Renewed, l.Turn, l.Unclean, h.Erased, l.Members, l.Attended,
	}, more...)
}

func (n *namespace) saveHead() {
	n.exec(`UPDATE namespaces SET (`+stateColumns+`) = (`+stateParams+`) WHERE ns = ?`, n.state(n.key)...)
}

func (t *tx) byID(id store.ID) (*namespace, error) {
	for r := range t.rows(selectNamespaces+`WHERE family = ? AND namespace = ?`, id.Family, id.Namespace) {
		return t.scanNamespace(r), nil
	}
	return nil, fmt.Errorf("namespace %w", store.ErrNotFound)
}

func (t *tx) byName(name string) (*namespace, error) {
	for r := range t.rows(selectNamespaces+`WHERE name = ?`, name) {
		return t.scanNamespace(r), nil
	}
	return nil, fmt.Errorf("namespace %q %w", name, store.ErrNotFound)
}

// view reads one namespace.
func (s *Store) view(ctx context.Context, id store.ID, body func(*namespace) error) error {
	return s.read(ctx, within(id, body))
}

// update changes one namespace.
func (s *Store) update(ctx context.Context, d durability, id store.ID, body func(*namespace) error) error {
	return s.write(ctx, d, within(id, body))
}

func within(id store.ID, body func(*namespace) error) func(*tx) error {
	return func(t *tx) error {
		n, err := t.byID(id)
		if err != nil {
			return err
		}
		return body(n)
	}
}

// retained returns a commit, or ErrGone.
func (n *namespace) retained(seq int64) (store.Commit, error) {
	if commits := n.commits(forwards, seq, 1); len(commits) == 1 && commits[0].Seq == seq {
		return commits[0], nil
	}
	return store.Commit{}, fmt.Errorf("commit %d: %w", seq, store.ErrGone)
}

// The two ways to go through commits.
const (
	forwards  = `seq >= ? ORDER BY seq`
	backwards = `seq <= ? ORDER BY seq DESC`
)

func (n *namespace) commits(way string, from int64, limit int) (commits []store.Commit) {
	for r := range n.rows(`SELECT seq, id, at, writer, label, bytes, files, dirs, until FROM commits WHERE ns = ? AND `+way, n.key, from) {
		if len(commits) >= limit {
			break
		}
		commits = append(commits, store.Commit{
			Moment: store.Moment{Seq: r.int(0), Commit: r.token(1)},
			At:     r.time(2),
			Author: store.Author{Writer: r.text(3), Label: r.text(4)},
			Usage:  r.usage(5),
			Until:  r.time(8),
		})
	}
	return commits
}

// recordCommit makes the head a retained moment.
func (n *namespace) recordCommit(by store.Author) {
	h := &n.head
	n.exec(`INSERT INTO commits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)`,
		n.key, h.Seq, h.Commit, h.Changed, by.Writer, by.Label, h.Usage.Bytes, h.Usage.Files, h.Usage.Dirs)
}
