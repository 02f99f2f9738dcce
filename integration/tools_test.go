package integration

import (
	"os"
	"path/filepath"
	"testing"
)

// tools are jobs for real programs. Each check runs after its job, and again on
// another host once the daemon has been killed. $DISK is a local folder.
var tools = []struct{ name, job, check string }{
	{"editors", `
		printf 'one\ntwo\n' > note; chmod 640 note; ln note twin
		vim -u NONE -i NONE -es -c 'set writebackup backupskip= backupcopy=yes' -c '%s/one/uno/' -c wq note
		vim -u NONE -i NONE -es -c 'set writebackup backupskip= backupcopy=no' -c '%s/two/dos/' -c wq note
		sed -i '$a tres' note`, `
		[ "$(xargs < note)" = 'uno dos tres' ]; [ "$(xargs < twin)" = 'uno two' ]
		[ "$(stat -c %a note)" = 640 ]; [ "$(ls -A | xargs)" = 'note twin' ]`},
	{"git", `
		git init -q -b main repo; cd repo
		git config user.name test; git config user.email test@example.com
		for round in 1 2 3; do
			for i in $(seq 30); do mkdir -p d$((i % 5)); seq $((i * round * 20)) > d$((i % 5))/f$i; done
			git add -A; git commit -qm "round $round"
		done
		git clone -q . ../linked; git gc -q --prune=now; git clone -q --no-local . ../copied`, `
		for repo in repo linked copied; do
			git -C $repo fsck --full --strict
			changes=$(git -C $repo status --porcelain); [ -z "$changes" ]; [ "$(git -C $repo rev-list --count HEAD)" = 3 ]
		done`},
	{"rsync", `
		(cd "$DISK"; mkdir -p tree/sub/empty; cd tree
		head -c 3000000 /dev/urandom > big; ln big sub/twin; ln -s ../big sub/link; mkfifo pipe
		truncate -s 5M sparse; echo secret > sub/private; chown 1234:5678 sub/private; chmod 4710 sub/private
		setfattr -n user.colour -v blue big sub; touch -d '1999-12-31 23:59:59.123456789' big)
		rsync -aHX "$DISK/tree/" copy/`, `
		changes=$(rsync -aHXni --checksum --delete "$DISK/tree/" copy/); [ -z "$changes" ]; [ copy/big -ef copy/sub/twin ]`},
	{"sqlite", `
		sqlite3 data.db 'PRAGMA journal_mode=WAL; CREATE TABLE t(writer, n, pad)'
		for writer in 1 2 3 4; do
			seq 40 | sed "s/.*/INSERT INTO t VALUES($writer, &, randomblob(2000));/" |
				sqlite3 -bail -cmd '.timeout 60000' data.db & writers+=($!)
		done
		for writer in "${writers[@]}"; do wait "$writer"; done`, `
		[ "$(sqlite3 data.db 'PRAGMA journal_mode; PRAGMA integrity_check; SELECT count(*), sum(n) FROM t' | xargs)" = 'wal ok 160|3280' ]`},
	{"compiler", `
		printf '#include <stdio.h>\nint main(void) { puts("hello"); }\n' > hello.c; gcc -o hello hello.c; ./hello
		sed -i s/hello/again/ hello.c; gcc -o hello hello.c`, `
		[ "$(./hello)" = again ]`},
	{"signals", `
		gcc -o storm "$TESTDATA/storm.c"; ./storm`, `
		seq 200 | cmp - lines; [ "$(cat last)" = 200 ]`},
	{"appends", `
		for writer in $(seq 8); do
			for i in $(seq 100); do echo "$writer-$i is a line that will cross a page boundary" >> log; done &
		done; wait`, `
		[ "$(wc -l < log)" = 800 ]
		[ "$(grep -xE '[1-8]-[0-9]+ is a line that will cross a page boundary' log | sort -u | wc -l)" = 800 ]`},
	{"odd-names", `
		for name in $'\xff\xfe' $'new\nline' $'caf\xe9' "it's; DROP TABLE" 'back\slash' '%_*' ' ' é $'e\xcc\x81' CASE case; do
			mkdir -- "$name"; printf %s "$name" > "$name/$name"
		done`, `
		names=(*); [ ${#names[@]} = 11 ]
		for name in *; do [ "$(cat -- "$name/$name")" = "$name" ]; done`},
	{"tar", `
		mkdir -p "$DISK/source/"{a,b}/{c,d}; for dir in "$DISK"/source/*/*; do seq 5000 | split -l 200 - "$dir/"; done
		tar -C "$DISK" -cf - source | tar -xf -; cp -a source copy; rm -r source`, `
		diff -r "$DISK/source" copy; [ ! -e source ]`},
}

func TestToolsThenCrash(t *testing.T) {
	testdata, err := filepath.Abs("testdata")
	must(t, err)
	onBoth(t, func(t *testing.T, db *database) {
		env := []string{"DISK=" + db.folder("disk"), "TESTDATA=" + testdata}
		m := db.host().with(env...).mount("tools")
		for _, tool := range tools {
			must(t, os.Mkdir(m.path(tool.name), 0o755))
			m.sh("cd " + tool.name + tool.job)
			m.sh("cd " + tool.name + tool.check)
		}
		m = m.crashAndMove(db.host().with(env...))
		for _, tool := range tools {
			m.sh("cd " + tool.name + tool.check)
		}
	})
}

// crashAndMove syncs, kills the daemon, and requires the same files on another host.
func (m *mount) crashAndMove(to *host) *mount {
	m.t.Helper()
	before := m.tree()
	m.sync()
	m.kill()
	m = to.mount(m.ns, "--takeover")
	sameTree(m.t, m.tree(), before, file.exact)
	equal(m.t, "usage", to.usage(m.ns), before.recount())
	return m
}
