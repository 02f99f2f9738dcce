package integration

import (
	"os"
	"path/filepath"
	"testing"
)

// withMountHelper is put before a script in a private mount namespace. It lays
// mount.fsmount over /sbin, the only place where mount(8) looks.
const withMountHelper = `
mkdir layer work
ln -s "$(command -v fsmount)" layer/mount.fsmount
mount -t overlay overlay -o "lowerdir=$PWD/layer:/sbin" /sbin
[ ! -d /run/mount ] || mount -t tmpfs tmpfs /run/mount
trap 'fsmount unmount work 2>/dev/null || true' EXIT
echo "$FSMOUNT_DB" >'db,url'
unset FSMOUNT_DB
exits() { local want=$1 got=0; shift; "$@" || got=$?; [ $got = $want ] || { echo "exit $got: $*" >&2; false; }; }
`

// isolated returns a host whose commands each have a mount namespace of their own.
func isolated(t *testing.T, db *database) *host {
	need(t, os.Geteuid() == 0, "root")
	// Without this, the namespace's copies would keep other tests' mounts busy.
	return db.host().under("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c",
		`findmnt -rn -t fuse.fsmount -o TARGET | xargs -r umount -l; exec "$@"`, "-")
}

func TestMountByFstab(t *testing.T) {
	db := newPostgres(t)
	h := isolated(t, db)
	p := h.shell(h.home, withMountHelper+`
		exits 1 mount -t fsmount thread/42 work
		exits 1 mount -t fsmount thread/42 work -o db=postgres://u:hidden@h/d
		exits 1 mount -t fsmount thread/42 work -o 'db-file="db,url",noexec'
		exits 1 mount -t fsmount thread/42 work -o 'db-file="db,url",wait'
		exits 1 mount -t fsmount thread/42 work -o 'db-file="db,url",shared'
		mkdir 'a b'
		echo "thread/42 $PWD/a\040b/ fsmount db-file=\"$PWD/db,url\",shared 0 0" >fstab
		exits 1 mount -T fstab thread/42
		mount -f -t fsmount thread/42 work -o 'db-file="db,url"'
		exits 1 findmnt work

		echo "Thread/42 $PWD/work fsmount db-file=\"$PWD/db,url\",owner=1000:1000,max_files=7,sync=close,_netdev,nofail,x-systemd.mount-timeout=4min 0 0" >fstab
		mount -a -T fstab
		mount -a -T fstab
		exits 1 mount -r -t fsmount thread/42 work -o 'db-file="db,url"'
		echo kept >work/file
		stat -c 'owner %u' work
		stat -f -c 'files %c' work
		grep -c " $PWD/work " /proc/mounts
		exits 1 grep -f db,url /proc/mounts /proc/"$(pgrep -x fsmount)"/{cmdline,environ}
		mkdir second
		exits 32 mount -t fsmount thread/42 second -o 'db-file="db,url"'
		umount work

		mount -s -t fsmount thread/42 work -o 'db-file="db,url",wait=10s,unheard-of'
		fsmount unmount work
		mount -t fsmount thread/42 work -o 'db-file="db,url",share'
		fsmount status work --json | grep -qE '"shared": ?true'
		fsmount unmount work
		mount -r -t fsmount thread/42 work -o 'db-file="db,url"'
		cat work/file
		exits 1 touch work/other`)
	p.exits(0, "no database is named", "give db-file=PATH", `"noexec" is not supported`, "needs a value", `give "share"`, "read-only file system")
	equal(t, "output", p.stdout(), "owner 1000\nfiles 7\n1\nkept\n")
}

func TestBindingAgainAfterARestart(t *testing.T) {
	db := newSQLite(t)
	rebind, err := filepath.Abs("../deploy/fsmount-rebind")
	must(t, err)
	h := isolated(t, db).with("REBIND=" + rebind)
	p := h.shell(h.home, `
		mkdir work target
		start() { fsmount mount ns work & until mountpoint -q work && stat -f work >/dev/null 2>&1; do sleep 0.02; done; }
		start
		"$REBIND" work target
		echo kept >target/file
		kill -KILL $!; wait $! || true
		"$REBIND" work target || echo refused
		start
		stat -f target || echo dead
		"$REBIND" work target
		"$REBIND" work target
		cat target/file
		grep -c " $PWD/target " /proc/mounts
		mkdir work/other
		"$REBIND" work/other target || echo refused
		umount target
		fsmount unmount work`)
	equal(t, "output", p.exits(0, "not a live mount", "another workspace").stdout(), "refused\ndead\nkept\n1\nrefused\n")
}
