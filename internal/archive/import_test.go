package archive

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fsmount/fsmount/internal/bench/relay"
	"github.com/fsmount/fsmount/internal/pgtest"
	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

func TestImportKeepsWhatRealToolsWrite(t *testing.T) {
	dir := project(t)
	for name, c := range map[string]struct {
		script string
		keeps
	}{
		"src":         {`true`, everything},
		"gnu.tar":     {`tar -cf gnu.tar -C src .`, keeps{hardLinks: true}},
		"pax.tar.gz":  {`tar --format=pax --xattrs -czf pax.tar.gz -C src .`, everything},
		"label.tbz":   {`tar -V label -cf - -C src . | bsdtar -cjf label.tbz @-`, keeps{hardLinks: true}},
		"bsd.tar":     {`bsdtar --format=pax -cf bsd.tar -C src .`, everything},
		"padded.tgz":  {`bsdtar --format=pax --options xattrheader=LIBARCHIVE -czf - -C src . | cat >padded.tgz`, everything},
		"bsd.zip":     {`bsdtar -acf bsd.zip -C src .`, keeps{}},
		"infozip.zip": {`cd src; zip -qry ../infozip.zip .`, keeps{}},
	} {
		t.Run(name, func(t *testing.T) {
			sh(t, dir, c.script)
			ns, out := fresh(t, quota.Limits{}), filepath.Join(dir, "out-"+name+".d")
			must(Import(t.Context(), ns, filepath.Join(dir, name), Options{}))
			wantSound(t, ns)
			must(Export(t.Context(), ns, out, Options{}))
			sh(t, dir, "cp -a src want-"+name)
			if got, want := onDisk(t, out, c.keeps), onDisk(t, filepath.Join(dir, "want-"+name), c.keeps); got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
}

func TestImportGitArchiveAndSparseFiles(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, `git init -q; mkdir d; echo a >d/é; echo b >run; chmod +x run; ln -s run link
		git add -A; git -c user.name=t -c user.email=t@example.com commit -qm one
		git -c tar.umask=022 archive -o git.tar HEAD; git archive -o git.zip HEAD
		truncate -s 1M holes; echo end >>holes; mkfifo pipe; tar -Scf sparse.tar holes pipe`)
	for _, name := range []string{"git.tar", "git.zip"} {
		ns := fresh(t, quota.Limits{})
		must(Import(t.Context(), ns, filepath.Join(dir, name), Options{}))
		wantContents(t, ns, "d 755", "d/é 644 a", "link 777 run", "run 755 b")
	}
	ns := fresh(t, quota.Limits{})
	result := must(Import(t.Context(), ns, filepath.Join(dir, "sparse.tar"), Options{}))
	if text := must(ns.ReadText(t.Context(), "holes")); text != strings.Repeat("\x00", 1<<20)+"end\n" {
		t.Errorf("the sparse file has %d bytes", len(text))
	}
	if result.Files != 1 || len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], `"pipe"`) {
		t.Errorf("got %+v", result)
	}
}

func TestImportWindowsAndMacForms(t *testing.T) {
	const appleDouble = "=\x00\x05\x16\x07\x00\x02"
	unicodePath := func(h *zip.FileHeader) {
		field := append(binary.LittleEndian.AppendUint32([]byte{1}, crc32.ChecksumIEEE([]byte(h.Name))), "файл"...)
		h.Extra = append([]byte{0x75, 0x70, byte(len(field)), 0}, field...)
	}
	for name, c := range map[string]struct {
		archive []byte
		want    []string
	}{
		"backslashes":     {zipOf(nil, `a\b\c.txt=1`, `empty\`, `.\top=2`), []string{"a 755", "a/b 755", "a/b/c.txt 644 1", "empty 755", "top 644 2"}},
		"claims Unix":     {zipOf(func(h *zip.FileHeader) { h.SetMode(0o600) }, `a\b=1`), []string{"a 755", "a/b 600 1"}},
		"code page":       {zipOf(nil, "caf\x82=1"), []string{"café 644 1"}},
		"Unicode field":   {zipOf(unicodePath, "\xe4\xa0\xa9\xab=1"), []string{"файл 644 1"}},
		"read-only":       {zipOf(func(h *zip.FileHeader) { h.ExternalAttrs = 1 }, "a=1"), []string{"a 444 1"}},
		"Finder":          {zipOf(nil, "/", "e\u0301=1", "__MACOSX/", "__MACOSX/._e\u0301"+appleDouble), []string{"e\u0301 644 1"}},
		"macOS's tar":     {tarOf("./._a"+appleDouble, "./a=1", "./._b=2"), []string{"._b 644 2", "a 644 1"}},
		"the later wins":  {tarOf("a=1", "b=>a", "a=2", "c=3", "c=4"), []string{"a 644 2", "b 644 1", "c 644 4"}},
		"a link's inside": {tarOf("z/", "a->z", "a/b=1"), []string{"a 777 z", "z 755", "z/b 644 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			ns := fresh(t, quota.Limits{})
			must(importBytes(t, ns, c.archive))
			wantContents(t, ns, c.want...)
			if name == "code page" && !must(ns.Stat(t.Context(), "café")).ModTime.Equal(time.Date(2001, 2, 3, 4, 0, 0, 0, time.Local)) {
				t.Error("an MS-DOS time was not taken as local")
			}
		})
	}
}

func TestImportReplacesAndKeeps(t *testing.T) {
	ns := fresh(t, quota.Limits{MaxBytes: 12})
	must(importBytes(t, ns, tarOf("a=1", "twin=>a", "full=12345", "keep=k", "link->keep", "was-file=f")))
	must(importBytes(t, ns, tarOf("a=2", "full=54321", "link=3", "was-file/", "was-file/x=")))
	wantContents(t, ns, "a 644 2", "full 644 54321", "keep 644 k", "link 644 3", "twin 644 1", "was-file 755", "was-file/x 644")
}

func TestRefusedImportLeavesNothing(t *testing.T) {
	whole := tarOf("new=1", "last="+strings.Repeat("x", 600))
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	must(compressor.Write(whole))
	ok(t, compressor.Close())
	badSum := slices.Clone(packed.Bytes())
	badSum[len(badSum)-6]++
	half := strings.Repeat("x", 900)
	for name, c := range map[string]struct {
		archive []byte
		want    error
		says    string
	}{
		"parent":           {tarOf("new=1", "a/../../x=1"), namespace.ErrBadPath, "../x"},
		"absolute":         {tarOf("new=1", "/etc/x=1"), namespace.ErrBadPath, "/etc/x"},
		"through a link":   {tarOf("new=1", "up->..", "up/x=1"), namespace.ErrEscapes, "up/x"},
		"hard link out":    {tarOf("new=1", "x=>../y"), namespace.ErrBadPath, "../y"},
		"hard link to old": {tarOf("x=>old/file"), nil, "no earlier file"},
		"zip parent":       {zipOf(nil, "new=1", `..\x=1`), namespace.ErrBadPath, "../x"},
		"zip drive":        {zipOf(nil, `C:\x=1`), namespace.ErrBadPath, "absolute"},
		"encrypted":        {zipOf(func(h *zip.FileHeader) { h.Flags = 1 }, "a=1"), nil, "encrypted"},
		"file too large":   {tarOf("new=1", "big="+half+half), quota.ErrExceeded, "max-file-bytes"},
		"too many bytes":   {zipOf(nil, "a="+half, "b="+half, "c="+half), quota.ErrExceeded, "max-bytes"},
		"too many files":   {tarOf("a=", "b=", "c=", "d=", "e="), quota.ErrExceeded, "max-files"},
		"too many folders": {tarOf("a/b/c/d/e/f="), quota.ErrExceeded, "max-files"},
		"cut in a file":    {whole[:1700], errCutOff, "last"},
		"cut between":      {whole[:1024], errCutOff, ""},
		"cut gzip":         {packed.Bytes()[:packed.Len()/2], nil, ""},
		"bad checksum":     {badSum, gzip.ErrChecksum, "damaged"},
		"cut zip":          {zipOf(nil, "a=1")[:50], zip.ErrFormat, "cut off"},
		"empty":            {nil, errCutOff, ""},
		"text":             {[]byte(half), nil, "use put"},
		"xz":               {[]byte("\xfd7zXZ\x00"), nil, "xz -dc"},
	} {
		t.Run(name, func(t *testing.T) {
			ns := fresh(t, quota.Limits{MaxBytes: 2000, MaxFileBytes: 1000, MaxFiles: 4})
			refuse := func() {
				if _, err := importBytes(t, ns, c.archive); err == nil || c.want != nil && !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.says) {
					t.Errorf("got the error %v", err)
				}
			}
			refuse()
			if _, err := ns.Info(t.Context()); !errors.Is(err, namespace.ErrNotFound) {
				t.Errorf("the namespace was made: %v", err)
			}
			must(ns.WriteText(t.Context(), "old/file", "kept"))
			refuse()
			if _, err := importBytes(t, ns, tarOf("new=1", "old=2")); !errors.Is(err, namespace.ErrIsDir) {
				t.Errorf("a file in a folder's place: %v", err)
			}
			wantContents(t, ns, "old 755", "old/file 644 kept")
		})
	}
}

func TestOversizedEntryIsRefusedUnread(t *testing.T) {
	stream := bytes.NewReader(tarOf("big=" + strings.Repeat("x", 8<<20)))
	_, err := ImportStream(t.Context(), fresh(t, quota.Limits{MaxFileBytes: 4 << 20}), stream, Options{})
	if !errors.Is(err, quota.ErrExceeded) || stream.Len() < 7<<20 {
		t.Errorf("got %v, with %d bytes unread", err, stream.Len())
	}
}

func TestManySmallFilesTakeFewQueries(t *testing.T) {
	counter := must(relay.Start(pgtest.URL(t)))
	t.Cleanup(func() { ok(t, counter.Close()) })
	var entries []string
	for i := range 2000 {
		entries = append(entries, fmt.Sprintf("top/%d/%d=%0500d", i%200, i, i))
	}
	archive := tarOf(entries...)
	load := func(ns *namespace.Namespace) (Result, error) { return importBytes(t, ns, archive) }
	save := func(ns *namespace.Namespace) (Result, error) {
		return ExportStream(t.Context(), ns, io.Discard, Options{})
	}
	for i, step := range []func(*namespace.Namespace) (Result, error){load, load, save} {
		ns := open(t, counter.URL, quota.Limits{})
		before := counter.RoundTrips()
		result := must(step(ns))
		if trips := counter.RoundTrips() - before; result.Files != 2000 || trips > 80 {
			t.Errorf("step %d: %d files in %d round trips", i, result.Files, trips)
		}
	}
}

func TestSmallImportReadsLittleOfALargeNamespace(t *testing.T) {
	var many, few []string
	for i := range 3000 {
		many = append(many, fmt.Sprintf("old/%d=x", i))
	}
	for i := range 10 {
		few = append(few, fmt.Sprintf("%d=x", i))
	}
	ns := fresh(t, quota.Limits{})
	allocations := func() float64 { return testing.AllocsPerRun(1, func() { must(importBytes(t, ns, tarOf(few...))) }) }
	alone := allocations()
	must(importBytes(t, ns, tarOf(many...)))
	if beside := allocations(); beside > 2*alone {
		t.Errorf("ten files took %.0f allocations alone, and %.0f beside 3,000 others", alone, beside)
	}
}
