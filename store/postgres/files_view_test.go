package postgres

import (
	"bytes"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/fsmount/fsmount/internal/pgtest"
	"github.com/fsmount/fsmount/store"
	"github.com/fsmount/fsmount/store/storetest"
)

// selects checks the one column that a query returns.
func selects(t *testing.T, conn *pgx.Conn, query string, want ...string) {
	t.Helper()
	rows, _ := conn.Query(t.Context(), query)
	got, err := pgx.CollectRows(rows, pgx.RowTo[string])
	must(t, err)
	if !slices.Equal(got, want) {
		t.Errorf("%s\n got %q\nwant %q", query, got, want)
	}
}

func TestViewShowsLiveRegularFiles(t *testing.T) {
	url := pgtest.URL(t)
	m := storetest.Create(t, open(t, url), "team/%c3%a9")
	folder := m.Make(store.Root, "old", store.TypeDir)
	file := m.Make(m.Make(folder, "b", store.TypeDir), "c", store.TypeRegular)
	m.Write(file, 0, 5)
	m.Link(store.Root, "twin", file)
	m.Make(store.Root, "gone", store.TypeRegular)
	m.Make(store.Root, "link", store.TypeSymlink)
	m.Make(store.Root, "fifo", 0o010000)
	m.Commit()
	m.Fork("fork", m.Seq)
	m.Unlink(store.Root, "gone")
	m.Link(store.Root, "a", m.Unlink(store.Root, "old"))
	m.Write(file, 5, 2)
	m.Commit()

	const query = "SELECT concat_ws(' ', namespace, path, size, version, length(content)) FROM fsmount.files ORDER BY namespace, path"
	want := []string{"fork gone 0 0 0", "fork old/b/c 5 2 5", "fork twin 5 2 5", "team/%c3%a9 a/b/c 7 3 7", "team/%c3%a9 twin 7 3 7"}
	selects(t, connect(t, asNewRole(t, url, "USAGE ON SCHEMA fsmount", "SELECT ON ALL TABLES IN SCHEMA fsmount")), query, want...)

	restored, archive := pgtest.URL(t), filepath.Join(t.TempDir(), "dump")
	bin, err := pgtest.BinDir()
	must(t, err)
	for _, argv := range [][]string{{"pg_dump", "-Fc", "-x", "-f", archive, url}, {"pg_restore", "--exit-on-error", "-d", restored, archive}} {
		if out, err := exec.Command(filepath.Join(bin, argv[0]), argv[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", argv[0], err, out)
		}
	}
	selects(t, connect(t, restored), query, want...)
}

func TestViewTakesAnyNameAndTime(t *testing.T) {
	url := pgtest.URL(t)
	m, conn := storetest.Create(t, open(t, url), "ws"), connect(t, url)
	execute(t, conn, "SET timezone = 'UTC'")
	cases := []struct {
		name  string
		mtime store.Time
		want  string
	}{
		{"研究 é😀\U0010ffff", store.Time{Sec: 1_800_000_000, Nsec: 123_456_789}, "研究 é😀\U0010ffff 2027-01-15 08:00:00.123456+00"},
		{"back\\slash\n", store.Time{Sec: -1, Nsec: 500_000_000}, "back\\slash\n 1969-12-31 23:59:59.5+00"},
		{"caf\xe9\\", store.Time{Sec: math.MaxInt64}, `caf\351\\ infinity`},
		{"\xc0\xaf", store.Time{Sec: math.MinInt64}, `\300\257 -infinity`},
		{"\xed\xa0\x80", store.Time{Sec: 253_402_300_800}, `\355\240\200 10000-01-01 00:00:00+00`},
		{"\xf4\x90\x80\x80", store.Time{Sec: -210_863_520_000}, `\364\220\200\200 4713-01-01 00:00:00+00 BC`},
		{"\xe0\x9f\xbf", store.Time{Sec: 9_224_318_016_000}, `\340\237\277 infinity`},
		{"\xe7\xa0", store.Time{}, `\347\240 1970-01-01 00:00:00+00`},
	}
	var want []string
	for order, c := range cases {
		m.Edit(m.Make(store.Root, c.name, store.TypeRegular), func(i *store.Inode) { i.Mtime, i.Version = c.mtime, int64(order) })
		want = append(want, c.want)
	}
	m.Commit()
	selects(t, conn, "SELECT path || ' ' || mtime FROM fsmount.files ORDER BY version", want...)
}

func TestViewAssemblesContent(t *testing.T) {
	url := pgtest.URL(t)
	m, conn := storetest.Create(t, open(t, url), "ws"), connect(t, url)
	file, want := m.Make(store.Root, "f", store.TypeRegular), make([]byte, 5<<20)
	for _, w := range [][2]int32{{10, 50_000}, {7_999, 3}, {16_010, 8_000}, {49_000, 2_000}, {3 << 20, store.MaxBlob}, {3<<20 - 1, 2}} {
		for _, block := range m.Blocks(m.Write(file, int64(w[0]), w[1])) {
			copy(want[w[0]+block.Index*store.BlockSize:], block.Data)
		}
		m.Commit()
	}
	m.Edit(file, func(i *store.Inode) { i.Size = int64(len(want)) })
	m.Edit(m.Make(store.Root, "huge", store.TypeRegular), func(i *store.Inode) { i.Size = 1 << 40 })
	m.Commit()

	var got []byte
	read := func() error {
		return conn.QueryRow(t.Context(), "SELECT content FROM fsmount.files WHERE path = 'f'").Scan(&got)
	}
	if err := read(); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the content differs: %d bytes of %d, %v", len(got), len(want), err)
	}
	selects(t, conn, "SELECT path FROM fsmount.files WHERE content IS NULL", "huge")

	execute(t, conn, "DELETE FROM fsmount.blocks WHERE idx = 3")
	if err := read(); err == nil || !strings.Contains(err.Error(), "fsck") {
		t.Errorf("reading a damaged file: %v", err)
	}
}

func TestViewReadsOnlyWhatIsSelected(t *testing.T) {
	url := pgtest.URL(t)
	s, conn := open(t, url), connect(t, url)
	for name, files := range map[string]int{"small": 20, "large": 2000} {
		m := storetest.Create(t, s, name)
		for i := range files {
			m.Write(m.Make(store.Root, fmt.Sprint(i), store.TypeRegular), 0, 10)
		}
		m.Commit()
	}
	for _, statistics := range []string{"SELECT", "ANALYZE"} {
		execute(t, conn, statistics)
		for _, filter := range []string{"AND path = '7'", "ORDER BY mtime LIMIT 1"} {
			// A new connection, since the counters also hold what earlier transactions have not reported.
			fresh := connect(t, url)
			execute(t, fresh, "BEGIN")
			selects(t, fresh, "SELECT length(content)::text FROM fsmount.files WHERE namespace = 'small' "+filter, "10")
			selects(t, fresh, `SELECT relname || ' ' || seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables
				WHERE relname IN ('blocks', 'entries', 'extents', 'inodes') ORDER BY 1`, "blocks 1", "entries 20", "extents 1", "inodes 20")
			execute(t, fresh, "COMMIT")
		}
	}
}
