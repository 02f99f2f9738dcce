package integration

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fsmount/fsmount/store"
)

const regenerate = "go run ./internal/pgtest/withpg go test ./integration -run StoredFormats -write-format"

var writeFormat = flag.Bool("write-format", false, "replace the fixtures of the newest stored format")

// The big file spans blobs. Its lines have a prime length, so that no two blocks are alike and yet it packs well.
const (
	firstFiles = `
		mkdir -p names deep/er/est sticky; : > empty; printf 'crlf\r\nno newline' > text
		for name in $'caf\xe9' $'new\nline' $'\x01\x7f' 'é' $'e\xcc\x81' '日本語' "q'\"\\%" ' ' -rf "$(printf '%0255d' 7)"; do
			printf %s "$name" > "names/$name"
		done
		line=$(seq -s '' 200); (yes "${line:0:250}" || true) | head -c 1100000 > big
		printf "$(printf '\\%o' {0..255})" > bytes
		truncate -s 300000 holes; printf island | dd of=holes bs=1 seek=150000 conv=notrunc status=none
		ln text deep/er/twin; ln -s ../text deep/link; ln -s $'/no/where\xff' dangling; mkfifo pipe; mknod device c 259 70000
		setfattr -n user.bytes -v 0x00ff0a text; setfattr -n user.empty text; setfattr -n $'user.\xe9' -v folder deep
		chown 7:8 bytes; chown 4000000000:0 empty; chown -h 0:9 dangling; chmod 6751 bytes; chmod 1777 sticky; chmod 0 empty`
	secondFiles = `
		printf patch | dd of=big bs=1 seek=1048574 conv=notrunc status=none; truncate -s 1090000 big
		mv deep/er moved; rm pipe names/-rf; echo more >> text; setfattr -x user.empty text; chmod 700 deep`
	unsavedFiles = `
		mkdir -p d/e gone; seq 3000 > d/numbers; echo more >> base; ln base d/twin; ln -s ../base d/link; mkfifo pipe
		printf patch | dd of=d/numbers bs=1 seek=7998 conv=notrunc status=none; truncate -s 13000 d/numbers
		chmod 600 base; chown 7:8 pipe; touch -d @-5.25 d/e; setfattr -n user.k -v v d
		echo temporary > gone/t; mv gone/t $'d/e/\xff'; rmdir gone; echo doomed > x; rm x`
	secret = "to be purged"
)

// writeFixtures writes those of the newest format. What it expects is taken
// from the mounts that made the changes, so it has never been through the database.
func writeFixtures(t *testing.T) {
	onBoth(t, func(t *testing.T, db *database) {
		db.unfit = true // the last mount's lease is left as it died
		format := strconv.Itoa(store.Format)
		h := db.host().under("unshare", "--uts", "sh", "-c", `echo fixture > /proc/sys/kernel/hostname && exec "$@"`, "sh")
		want := expected{Migration: db.migration(format), Views: db.writeHistory(h)}
		want.Records = h.records()

		want.Views = append(want.Views, view{"rescued", "", db.dieUnsaved(h, "stranded")})
		elsewhere := db.host().under(h.wrapper...)
		heir := elsewhere.mount("stranded", "--takeover")
		heir.write("base", "heir\n")
		want.Views = append(want.Views, view{"stranded", "", heir.described()})
		heir.stop()
		want.Views = append(want.Views, view{"killed", "", db.dieUnsaved(h, "killed")})

		db.save(filepath.Join(formats, format, db.kind()), h, want)
	})
}

// keepForGood keeps a fixture's past from expiring.
func (h *host) keepForGood(ns string) { h.ok("limits", ns, "--history", "36500d") }

func (db *database) writeHistory(h *host) (views []view) {
	t := db.t
	h.ok("limits", "main", "--max-bytes", "30000001", "--max-file-bytes", "2000003", "--max-files", "777")
	h.keepForGood("main")
	m, plain := h.mount("main", "--label", "turn ü"), db.folder("plain")
	change := func(script string) {
		m.sh(script)
		h.shell(plain, script).exits(0)
		sameTree(t, m.tree(), readTree(t, plain), file.portable)
	}
	change(firstFiles)
	must(t, errors.Join(unix.Mknod(m.path("socket"), unix.S_IFSOCK|0o600, 0), unix.Mknod(filepath.Join(plain, "socket"), unix.S_IFSOCK|0o600, 0)))
	must(t, unix.UtimesNano(m.path("text"), []unix.Timespec{{Sec: -1, Nsec: 999_999_999}, {Sec: -30_000_000_000, Nsec: 1}}))
	must(t, unix.UtimesNano(m.path("holes"), []unix.Timespec{{}, {Sec: 1 << 40, Nsec: 123_456_789}}))
	change("echo " + secret + " > secret")
	h.ok("snapshot", "main", "first")
	views = append(views, view{"main", "first", m.described()})

	change(secondFiles)
	views = append(views, view{"main", h.records().Log[0].Ref, m.described()})

	change("for i in {1..40}; do echo line $i >> log; sync log; done")
	eventually(t, "the log is compacted", func() bool {
		return db.count(fmt.Sprint("extents WHERE died = 9223372036854775807 AND ino = ", m.stat("log").Ino)) < 20
	})
	h.ok("snapshot", "main", "zweiter ü")
	views = append(views, view{"main", "zweiter ü", m.described()})

	h.ok("purge", "main", "secret", "--yes")
	for _, v := range views {
		delete(v.Files, `"secret"`)
	}
	m.sh("rm bytes; echo last > text")
	views = append(views, view{"main", "", m.described()})
	m.stop()

	h.ok("fork", "main", "fork", "--at", "first")
	m = h.mount("fork")
	m.sh("echo forked >> big; rm -r names")
	views = append(views, view{"fork", "", m.described()})
	m.stop()
	// The fork of a fork outlives its source.
	h.ok("fork", "main", "dropped", "--at", "zweiter ü")
	h.ok("fork", "dropped", "team/mira@example.com/日本")
	h.ok("drop", "dropped", "--yes")
	return append(views, view{"team/mira@example.com/日本", "", maps.Clone(views[2].Files)})
}

func (db *database) count(rows string) (n int) {
	db.t.Helper()
	if !db.isSQLite() {
		db.sql("SELECT count(*) FROM fsmount."+rows, &n)
		return n
	}
	n, err := strconv.Atoi(strings.TrimSpace(db.sqlite("SELECT count(*) FROM " + rows).output()))
	must(db.t, err)
	return n
}

// dieUnsaved kills a mount whose last changes are only in its journal, and returns what it showed.
func (db *database) dieUnsaved(h *host, ns string) map[string]string {
	h.keepForGood(ns)
	m := h.mount(ns)
	must(db.t, m.appendSynced("base", "saved\n"))
	if db.isSQLite() {
		db.sqlite("PRAGMA busy_timeout = 9000; CREATE TRIGGER refuse BEFORE INSERT ON commits BEGIN SELECT RAISE(ABORT, 'refused'); END").exits(0)
		defer func() { db.sqlite("DROP TRIGGER refuse").exits(0) }()
	} else {
		defer db.holdCommits()()
	}
	m.sh(unsavedFiles)
	f := m.open("d/numbers", os.O_WRONLY)
	must(db.t, errors.Join(unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 100, 5000), f.Close()))
	defer m.kill()
	return m.described()
}

// notPortable matches the lines of a dump that some versions of Postgres refuse, or that tell of this one.
var notPortable = regexp.MustCompile(`(?m)^(\\(un)?restrict |SET transaction_timeout|-- Dumped ).*\n`)

func (db *database) dump() []byte {
	db.t.Helper()
	const hideFolders = "namespaces SET owner = 'process 1 on fixture' WHERE owner <> ''"
	if db.isSQLite() {
		db.sqlite("PRAGMA secure_delete = ON; UPDATE " + hideFolders + "; PRAGMA wal_checkpoint(TRUNCATE)").exits(0)
		return []byte(contentOf(strings.TrimPrefix(db.url, "sqlite:")))
	}
	db.sql("UPDATE fsmount." + hideFolders)
	file := filepath.Join(db.folder("dump"), "dump.sql")
	db.pgTool("pg_dump", "--schema=fsmount", "--no-owner", "--no-privileges", "--no-toast-compression", "--file", file)
	return notPortable.ReplaceAll([]byte(contentOf(file)), nil)
}

var journalsDatabase = regexp.MustCompile(`"database":"[^"]*"`)

func (db *database) save(fixture string, h *host, want expected) {
	t, data := db.t, db.dump()
	for _, private := range []string{scratch, secret} {
		if bytes.Contains(data, []byte(private)) || bytes.Contains(data, fmt.Appendf(nil, "%x", private)) {
			t.Fatalf("the database holds %q", private)
		}
	}
	must(t, os.RemoveAll(fixture))
	must(t, os.CopyFS(filepath.Join(fixture, "journals"), os.DirFS(filepath.Join(h.state, "journals"))))
	abouts, err := filepath.Glob(filepath.Join(fixture, "journals/*/about.json"))
	must(t, err)
	equal(t, "journals", len(abouts), 2)
	for _, about := range abouts {
		must(t, os.WriteFile(about, []byte(journalsDatabase.ReplaceAllString(contentOf(about), `"database":"fixture"`)), 0o644))
	}

	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid
	_, err = packer.Write(data)
	must(t, errors.Join(err, packer.Close(), os.WriteFile(filepath.Join(fixture, "database.gz"), packed.Bytes(), 0o644)))
	text, err := json.MarshalIndent(want, "", "\t")
	must(t, errors.Join(err, os.WriteFile(filepath.Join(fixture, "expected.json"), append(text, '\n'), 0o644)))
}
