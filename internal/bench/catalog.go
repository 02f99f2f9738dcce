//go:build linux

package main

const (
	untar     = `tar -xf "$IN/tree.tar"`
	checkTree = `diff -r -x .git "$IN/tree" tree`
	writeBig  = `dd if="$IN/big" of=big bs=1M conv=fsync status=none`
	checkBig  = `cmp "$IN/big" big`
	find      = `find tree -type f -size +0`
	grep      = `grep -rc return tree`
	ripgrep   = `rg --count --no-ignore return tree`
	// A fresh index makes git read every file instead of trusting its times.
	checkRepository = `git fsck --no-progress; export GIT_INDEX_FILE=$LOCAL/index; rm -f "$GIT_INDEX_FILE"; git read-tree HEAD; git diff --stat --exit-code`
	fio             = `fio --name=fio --ioengine=psync --randseed="$SEED" --verify=crc32c --verify_state_save=0 --size="$(stat -c %s "$IN/big")" `
	fioSequential   = fio + `--filename=fio-sequential --rw=write --bs=128k --end_fsync=1 `
	fioRandom       = fio + `--filename=fio-random --rw=randwrite --bs=4k --fsync=256 --end_fsync=1 `
	readTree        = `find tree -type f -print0 | xargs -0 -n 50 `
)

// core is the set that the headline figures come from.
var core = []workload{
	{name: "untar", input: "tree", run: untar, check: checkTree},
	{name: "write-big", input: "big", run: writeBig, check: checkBig},
	{name: "append", run: `py append`, check: `py check_append`},
	{name: "save+fsync", run: `py save`, check: `py check_save`},
	{name: "sqlite", run: `py sqlite`, check: `py check_sqlite`},
	{name: "mount", after: "untar", cold: true},
	{name: "find-cold", after: "untar", cold: true, run: find, compared: true},
	{name: "read-big-cold", after: "write-big", cold: true, run: `cat big >/dev/null`},
	{name: "grep-cold", after: "untar", cold: true, run: grep, compared: true},
	{name: "grep-warm", after: "untar", warm: true, run: grep, compared: true},
	{name: "find-warm", after: "untar", warm: true, run: find, compared: true},
	{name: "git-commit", after: "untar", run: `cd tree; git init -q; git add -A; git commit -qm tree`, check: `cd tree; ` + checkRepository},
	{name: "git-status", after: "git-commit", warm: true, run: `git -C tree status --porcelain`},
	{name: "rm-r", after: "git-commit", overwrites: true, run: `rm -rf tree`, check: `test ! -e tree`},
	{name: "random-write", after: "write-big", overwrites: true, run: `py random_write`, check: `py check_random_write`},
}

// jobs are real programs that fsmount is not tuned to, and parallel work beside
// the same work done serially.
var jobs = []workload{
	{name: "git-clone", input: "repository", run: `git clone -q --no-local "$IN/repository" clone`, check: `cd clone; ` + checkRepository},
	{name: "git-checkout", after: "git-clone", overwrites: true, run: `git -C clone checkout -q other`, check: `cd clone; ` + checkRepository},
	{
		name: "npm-ci", input: "npm", setup: `cp -r "$IN/npm" .`, run: `cd npm; npm ci`,
		check: `diff -r -x .package-lock.json "$IN/node_modules" npm/node_modules`,
	},
	{
		name: "go-build", input: "go", setup: `cp -r "$IN/go" .; mkdir go/tmp`,
		run:   `cd go; GOCACHE=$PWD/cache GOTMPDIR=$PWD/tmp CGO_ENABLED=0 go build -o hello main.go`,
		check: `test "$(go/hello)" = '"hello"'`,
	},
	{name: "make-j1", input: "c", setup: `cp -r "$IN/c" c1`, run: `make -sC c1`, check: `c1/program`},
	{name: "make-j", input: "c", setup: `cp -r "$IN/c" c`, run: `make -sC c -j "$(nproc)"`, check: `c/program`},
	{name: "rg-cold", after: "untar", cold: true, run: ripgrep, compared: true},
	{name: "rg-warm", after: "untar", warm: true, run: ripgrep, compared: true},
	{name: "cp-a", after: "untar", run: `cp -a tree copy`, check: `diff -r "$IN/tree" copy`},
	{name: "1-reader-cold", after: "untar", cold: true, run: readTree + `cat | wc -c`, compared: true},
	{name: "8-readers-cold", after: "untar", cold: true, run: readTree + `-P 8 cat | wc -c`, compared: true},
	{name: "1-fsyncer", run: `py fsyncers 1`, check: `py check_fsyncers 1`},
	{name: "16-fsyncers", run: `py fsyncers 16`, check: `py check_fsyncers 16`},
	{name: "fio-sequential", input: "big", run: fioSequential + `--do_verify=0`, check: fioSequential + `--verify_only`},
	{name: "fio-random", input: "big", run: fioRandom + `--do_verify=0`, check: fioRandom + `--verify_only`},
}

// scenarios are read for their WAL or memory more than for their time.
// Those that name a size keep it at every scale.
var scenarios = []workload{
	{name: "wal-200-appends", setup: `py large_files 1`, run: `py fsynced_appends`, check: `py check_fsynced_appends`},
	{name: "list-20k", setup: `py small_files 20000`, cold: true, run: `test "$(find files -type f -size +0 | wc -l)" = 20000`},
	{name: "list-200k", setup: `py small_files 200000`, cold: true, run: `test "$(find files -type f -size +0 | wc -l)" = 200000`},
	{name: "500-readers", setup: `py large_files 8`, cold: true, run: `py random_readers 8`},
	{name: "slow-database", conditions: conditions{uploadRate: 30 << 20}, run: `py large_files 8`, check: `py check_large_files 8`},
	{name: "one-core-untar", conditions: conditions{oneCore: true}, input: "tree", run: untar, check: checkTree},
	{name: "one-core-append", conditions: conditions{oneCore: true}, run: `py append`, check: `py check_append`},
}
