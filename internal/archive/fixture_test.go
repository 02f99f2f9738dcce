package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open returns a namespace that does not exist yet.
func open(t *testing.T, url string, limits quota.Limits) *namespace.Namespace {
	db := must(namespace.Open(t.Context(), url, namespace.Options{Defaults: limits}))
	t.Cleanup(func() { ok(t, db.Close()) })
	return db.Namespace(namespace.StoredName("ns"))
}

func fresh(t *testing.T, limits quota.Limits) *namespace.Namespace {
	return open(t, "sqlite:"+filepath.Join(t.TempDir(), "db"), limits)
}

func wantSound(t *testing.T, ns *namespace.Namespace) {
	t.Helper()
	if problems, err := ns.Check(t.Context()); err != nil || len(problems) > 0 {
		t.Errorf("fsck: %v %q", err, problems)
	}
}

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "LC_ALL=C.UTF-8", "GIT_CONFIG_GLOBAL=/dev/null")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// project makes a folder that holds the tree "src", with one of everything.
func project(t *testing.T) (dir string) {
	dir = t.TempDir()
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+w", dir).Run() })
	sh(t, dir, `mkdir src; cd src
		long=$(printf 'long%.0s' {1..60})
		mkdir -p empty locked "$long/$long" 議事録
		printf '\xef\xbb\xbfa\r\nb' >'議事録/crlf 🌱.txt'; echo deep >"$long/$long/$long"; echo odd >'back\slash'
		echo '#!/bin/sh' >run; seq 300000 >locked/big; : >nothing; echo mine >._plain
		ln run hard; ln -s locked/big link; ln -s /etc/passwd absolute; ln -s "$long/$long" far
		setfattr -n user.note -v 0x00ff0a run; setfattr -n user.folder -v yes empty
		chmod 750 run; chmod 400 locked/big; chmod 555 locked
		find . -exec touch -h -d '2001-02-03 04:05:06.123456789 UTC' {} +`)
	return dir
}

// keeps says what a format can hold.
type keeps struct{ nanoseconds, xattrs, hardLinks bool }

var everything = keeps{true, true, true}

// onDisk describes a tree by means of other programs than ours.
func onDisk(t *testing.T, dir string, k keeps) string {
	t.Helper()
	format, script := `%p %y %m %l %Ts`, `find . -type f -exec cksum {} + | sort`
	if k.nanoseconds {
		format += ` %T@`
	}
	if k.hardLinks {
		format += ` %n`
	}
	if k.xattrs {
		script += `; find . -mindepth 1 -print0 | sort -z | xargs -0 getfattr -hd -e hex`
	}
	if k == (keeps{}) {
		script += `; find . -type l -exec touch -h -d @0 {} +` // unzip gives a link no time
	}
	return sh(t, dir, script+`; find . -mindepth 1 -printf '`+format+`\n' | sort`)
}

// contents lists a namespace as "path mode content".
func contents(t *testing.T, ns *namespace.Namespace) (lines []string) {
	for _, info := range must(ns.List(t.Context(), "", namespace.AnyDepth)) {
		text := info.Target
		if info.Mode.IsRegular() {
			text = must(ns.ReadText(t.Context(), info.Path))
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %o %s", info.Path, info.Permissions(), text)))
	}
	return lines
}

func wantContents(t *testing.T, ns *namespace.Namespace, want ...string) {
	t.Helper()
	if got := contents(t, ns); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	wantSound(t, ns)
}

// tarOf takes "path=content", "folder/", "link->target" and "name=>hard link's first name".
func tarOf(entries ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, e := range entries {
		name, content, _ := strings.Cut(e, "=")
		h := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}
		if name, target, found := strings.Cut(e, "->"); found {
			h, content = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}, ""
		} else if name, first, found := strings.Cut(e, "=>"); found {
			h, content = &tar.Header{Name: name, Linkname: first, Typeflag: tar.TypeLink}, ""
		} else if strings.HasSuffix(e, "/") {
			h.Mode = 0o755
		}
		must(0, w.WriteHeader(h))
		must(io.WriteString(w, content))
	}
	must(0, w.Close())
	return out.Bytes()
}

// zipOf takes "path=content", and writes entries as Windows does unless edit changes them.
func zipOf(edit func(*zip.FileHeader), entries ...string) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, e := range entries {
		name, content, _ := strings.Cut(e, "=")
		h := &zip.FileHeader{Name: name, Method: zip.Deflate, ModifiedDate: 21<<9 | 2<<5 | 3, ModifiedTime: 4 << 11} //nolint:staticcheck // Windows writes only these
		if edit != nil {
			edit(h)
		}
		must(io.WriteString(must(w.CreateHeader(h)), content))
	}
	must(0, w.Close())
	return out.Bytes()
}

func importBytes(t *testing.T, ns *namespace.Namespace, data []byte) (Result, error) {
	path := filepath.Join(t.TempDir(), "archive")
	ok(t, os.WriteFile(path, data, 0o644))
	return Import(t.Context(), ns, path, Options{})
}
