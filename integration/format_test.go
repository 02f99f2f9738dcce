package integration

import (
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pkg/xattr"

	"github.com/fsmount/fsmount/store"
)

// formats has a folder for each stored format, and in that one for each database.
const formats = "testdata/formats"

// expected is what a fixture showed while it was being written.
type expected struct {
	// Migration is the checksum of the migration that made the tables.
	Migration string
	Records   records
	Views     []view
}

// view is a namespace at one moment, or with no At, at present.
type view struct {
	Namespace, At string
	Files         map[string]string
}

// records is what the namespace "main" keeps besides files.
type records struct {
	Limits    struct{ MaxBytes, MaxFileBytes, MaxFiles, HistorySeconds int64 }
	Snapshots []struct {
		Name string
		Time time.Time
	}
	Log []struct {
		Ref, Writer, Label string
		Time               time.Time
	}
}

func (h *host) records() (r records) {
	h.t.Helper()
	h = h.with("TZ=UTC")
	h.json(&r.Limits, "limits", "main")
	h.json(&r.Snapshots, "snapshots", "main")
	h.json(&r.Log, "log", "main", "--limit", "0")
	return r
}

// described is in the fixtures' own words, which must never change.
func (m *mount) described() map[string]string {
	m.t.Helper()
	files := map[string]string{}
	for name, f := range m.tree() {
		version, err := xattr.LGet(m.path(name), "system.fsmount.version")
		must(m.t, err)
		files[strconv.QuoteToASCII(name)] = fmt.Sprintf(
			"inode %d version %s mode %o owner %d:%d links %d device %d size %d blocks %d times %v %v %v sha256 %x xattrs %+q",
			f.Ino, version, f.Mode, f.Uid, f.Gid, f.Nlink, f.Rdev, f.Size, f.Blocks, f.Atim, f.Mtim, f.Ctim, sha256.Sum256([]byte(f.content)), f.xattrs)
	}
	return files
}

func (h *host) shows(want view) {
	h.t.Helper()
	flags := []string{"--read-only"}
	if want.At != "" {
		flags = []string{"--at", want.At}
	}
	m := h.mount(want.Namespace, flags...)
	got := m.described()
	for name, file := range want.Files {
		equal(h.t, fmt.Sprintf("%s in %s at %s", name, want.Namespace, cmp.Or(want.At, "present")), got[name], file)
	}
	equal(h.t, "names in "+want.Namespace, len(got), len(want.Files))
	m.stop()
}

func (db *database) kind() string {
	if db.isSQLite() {
		return "sqlite"
	}
	return "postgres"
}

var sqlComment = regexp.MustCompile(`--.*`)

// migration sums up a format's migration, apart from its comments and layout.
func (db *database) migration(format string) string {
	db.t.Helper()
	pattern := map[string]string{"sqlite": "%04s_*.sql", "postgres": "%04s/*.sql"}[db.kind()]
	files, err := filepath.Glob(filepath.Join("../store", db.kind(), "migrations", fmt.Sprintf(pattern, format)))
	must(db.t, err)
	sum := sha256.New()
	for _, file := range files {
		fmt.Fprintln(sum, strings.Fields(sqlComment.ReplaceAllString(contentOf(file), "")))
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// load fills an empty database from a fixture, and returns a host that has its journals.
func (db *database) load(fixture string) *host {
	db.t.Helper()
	packed, err := gzip.NewReader(strings.NewReader(contentOf(filepath.Join(fixture, "database.gz"))))
	must(db.t, err)
	data, err := io.ReadAll(packed)
	must(db.t, err)
	if db.isSQLite() {
		must(db.t, os.WriteFile(strings.TrimPrefix(db.url, "sqlite:"), data, 0o600))
	} else {
		dump := filepath.Join(db.folder("dump"), "dump.sql")
		must(db.t, os.WriteFile(dump, data, 0o600))
		db.pgTool("psql", "--no-psqlrc", "--single-transaction", "--set", "ON_ERROR_STOP=1", "--file", dump)
	}
	h := db.host()
	must(db.t, os.Mkdir(h.state, 0o700))
	must(db.t, os.CopyFS(filepath.Join(h.state, "journals"), os.DirFS(filepath.Join(fixture, "journals"))))
	return h
}

// TestStoredFormats opens what was written in each format so far.
func TestStoredFormats(t *testing.T) {
	t.Parallel()
	if *writeFormat {
		t.Run("writing", writeFixtures)
	}
	for number := 1; number <= store.Format; number++ {
		format := strconv.Itoa(number)
		t.Run(format, func(t *testing.T) {
			onBoth(t, func(t *testing.T, db *database) { db.checkFixture(format) })
		})
	}
}

func (db *database) checkFixture(format string) {
	t, fixture := db.t, filepath.Join(formats, format, db.kind())
	var want expected
	err := json.Unmarshal([]byte(contentOf(filepath.Join(fixture, "expected.json"))), &want)
	if err != nil || want.Migration != db.migration(format) {
		t.Fatalf("%s is missing, or was not written with this migration. If format %s has been released, "+
			"put its migration back and add a new one. If not, run:\n\t%s", fixture, format, regenerate)
	}
	h := db.load(fixture)

	h.mount("killed").stop()
	stranded := h.journals()
	equal(t, "journals after the replay", len(stranded), 1)
	h.ok("recover", stranded[0].ID, "rescued")
	equal(t, "limits, snapshots and log", fmt.Sprint(h.records()), fmt.Sprint(want.Records))
	for _, v := range want.Views {
		h.shows(v)
	}
	h.ok("fsck", "--history")

	// The copy takes new work, and collecting its past spares the snapshots and the forks.
	m := h.mount("main")
	m.sh("echo later >> log; printf later | dd of=big bs=1 seek=8000 conv=notrunc status=none; rm -r names; mkdir new")
	m.remountUnchanged().stop()
	h.ok("restore", "main", "first")
	equal(t, "changes since the restored snapshot", h.ok("diff", "main", "first"), "")
	h.ok("limits", "main", "--history", "0")
	h.ok("gc", "main")
	for _, v := range want.Views {
		if v.At == "first" || v.Namespace == "fork" {
			h.shows(v)
		}
	}
}
