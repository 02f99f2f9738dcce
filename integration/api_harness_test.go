package integration

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fsmount/fsmount/internal/pgtest"
	"github.com/fsmount/fsmount/namespace"
)

// onEveryRoute runs a test on Postgres, on Postgres behind PgBouncer and on SQLite, side by side.
func onEveryRoute(t *testing.T, test func(t *testing.T, db *database)) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) *database{"postgres": newPostgres, "pgbouncer": newPooled, "sqlite": newSQLite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

func newPooled(t *testing.T) *database {
	t.Helper()
	return newDatabase(t, pgtest.Bouncer(t, pgtest.URL(t), 4))
}

// client is the file API on the namespace "ns", with connections of its own. Its helpers require success.
type client struct {
	*namespace.Namespace
	t *testing.T
}

func openNamespace(ctx context.Context, url string) (*namespace.DB, *namespace.Namespace, error) {
	db, err := namespace.Open(ctx, url, namespace.Options{})
	if err != nil {
		return nil, nil, err
	}
	return db, db.Namespace(namespace.StoredName("ns")), nil
}

func (db *database) client() client {
	db.t.Helper()
	opened, ns, err := openNamespace(db.t.Context(), db.url)
	must(db.t, err)
	db.t.Cleanup(func() { must(db.t, opened.Close()) })
	return client{ns, db.t}
}

func (c client) write(path, content string) {
	c.t.Helper()
	_, err := c.WriteText(c.t.Context(), path, content)
	must(c.t, err)
}

func (c client) add(path, content string) {
	c.t.Helper()
	_, err := c.Append(c.t.Context(), path, []byte(content))
	must(c.t, err)
}

func (c client) move(from, to string) {
	c.t.Helper()
	_, err := c.Move(c.t.Context(), from, to, true)
	must(c.t, err)
}

func (c client) remove(path string) {
	c.t.Helper()
	must(c.t, c.Remove(c.t.Context(), path, true))
}

func (c client) read(path string) string {
	c.t.Helper()
	data, err := c.Read(c.t.Context(), path)
	must(c.t, err)
	return string(data)
}

func (c client) used() int64 {
	c.t.Helper()
	usage, _, err := c.Usage(c.t.Context())
	must(c.t, err)
	return usage.Bytes
}

// names lists a folder of the mount, sorted and with spaces between.
func (m *mount) names(dir string) string {
	m.t.Helper()
	f := m.open(dir, os.O_RDONLY)
	defer f.Close()
	names, err := f.Readdirnames(0)
	must(m.t, err)
	slices.Sort(names)
	return strings.Join(names, " ")
}

// contentVia reads all of a file through a descriptor that is already open.
func contentVia(t *testing.T, f *os.File) string {
	t.Helper()
	buf := make([]byte, 4<<20)
	n, err := syscall.Pread(int(f.Fd()), buf, 0)
	must(t, err)
	return string(buf[:n])
}

// A role is a program that uses the file API. The test binary plays it in a process of its own.
type role func(ctx context.Context, ns *namespace.Namespace, args []string) error

const roleVariable = "FSMOUNT_TEST_ROLE"

// Roles start here, since TestMain would first build the program.
func init() {
	play := map[string]role{"dawdler": dawdle, "historian": makeHistory}[os.Getenv(roleVariable)]
	if play == nil {
		return
	}
	ctx := context.Background()
	_, ns, err := openNamespace(ctx, os.Getenv("FSMOUNT_DB"))
	if err == nil {
		err = play(ctx, ns, os.Args[1:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (h *host) play(role string, args ...string) *process {
	h.t.Helper()
	self, err := os.Executable()
	must(h.t, err)
	return h.with(roleVariable + "=" + role).exec(append([]string{self}, args...)...)
}

// awaitCue prints a line, and returns once the test has called cue.
func awaitCue(line string) {
	cued := make(chan os.Signal, 1)
	signal.Notify(cued, syscall.SIGUSR1)
	defer signal.Stop(cued)
	fmt.Println(line)
	<-cued
}

func (p *process) cue() { p.signal(syscall.SIGUSR1) }
