package archive

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fsmount/fsmount/internal/pgtest"
	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

func TestRealToolsReadExports(t *testing.T) {
	dir := project(t)
	ns := open(t, pgtest.URL(t), quota.Limits{})
	must(Import(t.Context(), ns, filepath.Join(dir, "src"), Options{}))
	for name, c := range map[string]struct {
		unpack string
		keeps
	}{
		"a.tar":    {`tar --xattrs -xpf`, everything},
		"b.tar.gz": {`bsdtar -xpf`, everything},
		"c.ZIP":    {`unzip -q`, keeps{}},
	} {
		must(Export(t.Context(), ns, filepath.Join(dir, name), Options{}))
		sh(t, dir, "cp -a src want-"+name+"; mkdir got-"+name+"; cd got-"+name+"; "+c.unpack+" ../"+name)
		if got, want := onDisk(t, filepath.Join(dir, "got-"+name), c.keeps), onDisk(t, filepath.Join(dir, "want-"+name), c.keeps); got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, want)
		}
	}
}

func TestAnyNameComesBack(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, `mkdir -p src/$'\xff'; cd src; echo 1 >$'\xff/\xfe\n'; echo 2 >'a\b'; setfattr -n 'user.a=b%20' 'a\b'`)
	first := fresh(t, quota.Limits{})
	must(Import(t.Context(), first, filepath.Join(dir, "src"), Options{}))
	for _, name := range []string{"folder", "a.tar", "a.zip"} {
		second := fresh(t, quota.Limits{})
		must(Export(t.Context(), first, filepath.Join(dir, name), Options{}))
		must(Import(t.Context(), second, filepath.Join(dir, name), Options{}))
		wantContents(t, second, `a\b 644 2`, "\xff 755", "\xff/\xfe\n 644 1")
		if _, found := must(second.Stat(t.Context(), `a\b`)).Xattrs["user.a=b%20"]; found == (name == "a.zip") {
			t.Errorf("%s: the attribute is there: %v", name, found)
		}
	}
}

func TestExportStaysInItsTarget(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, `mkdir outside target; echo safe >outside/file; cd target
		ln -s ../outside folder; ln -s ../outside/file file; ln ../outside/file twin; echo stays >other`)
	ns, target := fresh(t, quota.Limits{}), filepath.Join(dir, "target")
	must(importBytes(t, ns, tarOf("folder/file=1", "file=2", "twin=3", "out->../outside/file")))
	ok(t, ns.Update(t.Context(), namespace.Hint{}, func(w *namespace.Writer) error {
		return w.SetAttrs("file", namespace.Attrs{Mode: new(0o755 | fs.ModeSetuid)})
	}))
	before := onDisk(t, filepath.Join(dir, "outside"), keeps{nanoseconds: true})
	if _, err := Export(t.Context(), ns, target, Options{}); !errors.Is(err, namespace.ErrExists) {
		t.Errorf("into a folder that is not empty: %v", err)
	}
	result := must(Export(t.Context(), ns, target, Options{Overwrite: true}))
	if after := onDisk(t, filepath.Join(dir, "outside"), keeps{nanoseconds: true}); after != before {
		t.Errorf("outside was\n%s\nand is\n%s", before, after)
	}
	if got := sh(t, target, `cat folder/file file twin other; stat -c %a file`); got != "123stays\n755\n" || len(result.Warnings) != 1 {
		t.Errorf("got %q and %q", got, result.Warnings)
	}
}

func TestExportLeavesWhatIsInItsWay(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, `mkdir held; echo mine >held/file; mkfifo pipe.tar`)
	ns := fresh(t, quota.Limits{})
	must(importBytes(t, ns, tarOf("file=theirs")))
	for _, to := range []string{"new/../held", "held/newer/..", "held/file", "pipe.tar"} {
		if _, err := Export(t.Context(), ns, dir+"/"+to, Options{}); !errors.Is(err, namespace.ErrExists) {
			t.Errorf("%s: %v", to, err)
		}
	}
	must(Export(t.Context(), ns, dir+"/a/b/", Options{}))
	if got := sh(t, dir, `test -p pipe.tar; cat held/file a/b/file`); got != "mine\ntheirs" {
		t.Errorf("got %q", got)
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) { f(p); return len(p), nil }

func TestExportIsOneMoment(t *testing.T) {
	url := "sqlite:" + filepath.Join(t.TempDir(), "db")
	ns, other := open(t, url, quota.Limits{}), open(t, url, quota.Limits{})
	old := strings.Repeat("old", 2<<20)
	must(importBytes(t, other, tarOf("a=1", "z="+old)))
	var out bytes.Buffer
	var total, done int64
	must(ExportStream(t.Context(), ns, &out, Options{Progress: func(n int64) io.Writer {
		total = n
		must(other.WriteText(t.Context(), "z", "new"))
		ok(t, other.Collect(t.Context()))
		return writerFunc(func(p []byte) { done += int64(len(p)) })
	}}))
	if !bytes.Contains(out.Bytes(), []byte(old)) || done != total || total != int64(1+len(old)) {
		t.Errorf("got %d bytes, and progress of %d in %d", out.Len(), done, total)
	}
}

func TestFailedExportLeavesTheOldArchive(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, `echo old >a.tar`)
	ns := fresh(t, quota.Limits{})
	must(importBytes(t, ns, tarOf("big="+strings.Repeat("x", 1<<20))))
	for _, name := range []string{"a.tar", "folder", "a.tar.xz"} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := Export(ctx, ns, filepath.Join(dir, name), Options{Progress: func(int64) io.Writer {
			return writerFunc(func([]byte) { cancel() })
		}})
		if cancel(); err == nil || len(must(os.ReadDir(dir))) != 1 || sh(t, dir, `cat a.tar`) != "old\n" {
			t.Errorf("%s: got %v, and %s", name, err, sh(t, dir, `ls -A`))
		}
	}
}
