package namespace_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/fsmount/fsmount/internal/pgtest"
	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

// backend is one place where the suite runs.
type backend struct {
	name string
	// start sets it up, and returns a way to get an empty namespace with the given limits.
	start func(t *testing.T) opener
	// database says that it has versions, history and Check.
	database bool
	// versions says that it has those alone.
	versions bool
}

type opener func(t *testing.T, limits quota.Limits) *namespace.Namespace

var backends = []backend{
	{name: "postgres", database: true, start: func(t *testing.T) opener { return atURL(pgtest.URL(t)) }},
	{name: "sqlite", database: true, start: func(t *testing.T) opener { return atURL("sqlite:" + filepath.Join(t.TempDir(), "db")) }},
	{name: "dir", start: func(t *testing.T) opener { return atURL("dir:" + t.TempDir()) }},
}

// atURL opens namespaces that do not exist yet.
func atURL(url string) opener {
	return func(t *testing.T, limits quota.Limits) *namespace.Namespace {
		db, err := namespace.Open(t.Context(), url, namespace.Options{Defaults: limits})
		must(t, err)
		t.Cleanup(func() { must(t, db.Close()) })
		return db.Namespace(namespace.StoredName(strings.ToLower(rand.Text())))
	}
}

// check is one test of the suite.
type check struct {
	name   string
	limits quota.Limits
	// needsDatabase leaves out the other backends.
	needsDatabase bool
	run           func(f fixture)
}

func TestFiles(t *testing.T) {
	for _, b := range backends {
		t.Run(b.name, func(t *testing.T) {
			open := b.start(t)
			for _, c := range slices.Concat(fileChecks, textChecks, refusalChecks, databaseChecks) {
				if c.needsDatabase && !b.database {
					continue
				}
				t.Run(c.name, func(t *testing.T) {
					f := fixture{t, t.Context(), open(t, c.limits), b}
					c.run(f)
					if b.database {
						f.wantSound()
					}
				})
			}
		})
	}
}

// fixture is a test and its namespace.
type fixture struct {
	*testing.T
	ctx     context.Context
	ns      *namespace.Namespace
	backend backend
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// errorOf drops a call's result.
func errorOf[T any](_ T, err error) error { return err }

func (f fixture) must(err error) { f.Helper(); must(f.T, err) }

func (f fixture) wantError(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Errorf("got the error %v, want %v", err, want)
	}
}

func (f fixture) wantEqual(got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("got  %.500q\nwant %.500q", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// write takes paths and their texts in turn.
func (f fixture) write(files ...string) {
	f.Helper()
	for pair := range slices.Chunk(files, 2) {
		f.must(errorOf(f.ns.WriteText(f.ctx, pair[0], pair[1])))
	}
}

// link takes paths and their targets in turn.
func (f fixture) link(links ...string) {
	f.Helper()
	for pair := range slices.Chunk(links, 2) {
		f.must(f.update(func(w *namespace.Writer) error { return w.Symlink(pair[1], pair[0]) }))
	}
}

func (f fixture) update(change func(*namespace.Writer) error) error {
	return f.ns.Update(f.ctx, namespace.Hint{}, change)
}

func (f fixture) stat(path string) namespace.FileInfo {
	f.Helper()
	info, err := f.ns.Lstat(f.ctx, path)
	f.must(err)
	return info
}

func (f fixture) wantText(path, want string) {
	f.Helper()
	data, err := f.ns.Read(f.ctx, path)
	f.must(err)
	f.wantEqual(string(data), want)
}

// paths joins paths with spaces, marking folders with a slash.
func (f fixture) paths(infos []namespace.FileInfo, err error) string {
	f.Helper()
	f.must(err)
	var paths []string
	for _, info := range infos {
		if info.Mode.IsDir() {
			info.Path += "/"
		}
		paths = append(paths, info.Path)
	}
	return strings.Join(paths, " ")
}

func (f fixture) wantTree(want string) {
	f.Helper()
	f.wantEqual(f.paths(f.ns.List(f.ctx, "", namespace.AnyDepth)), want)
}

// wantSound runs fsck, which also finds content that was left behind.
func (f fixture) wantSound() {
	f.Helper()
	problems, err := f.ns.Check(f.ctx)
	if len(problems) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.Errorf("fsck: %q, %v", problems, err)
	}
}
