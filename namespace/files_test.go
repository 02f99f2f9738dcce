package namespace_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

var fileChecks = []check{
	{name: "write and read", run: writeAndRead},
	{name: "JSON", run: writeAndReadJSON},
	{name: "large files", run: largeFiles},
	{name: "list", run: list},
	{name: "move and remove", run: moveAndRemove},
	{name: "links", run: links},
	{name: "several steps", run: severalSteps},
	{name: "io fs", run: standardFS},
	{name: "racing writers", limits: quota.Limits{MaxBytes: 1000}, run: racingWriters},
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func writeAndRead(f fixture) {
	info, err := f.ns.WriteText(f.ctx, "/a//b/./c.txt", "one")
	f.must(err)
	f.wantEqual([]any{info.Path, info.Size, info.Kind()}, []any{"a/b/c.txt", int64(3), "file"})
	f.must(errorOf(f.ns.Append(f.ctx, "a/b/c.txt", []byte(" two\n"))))
	f.must(errorOf(f.ns.AppendLine(f.ctx, "a/b/c.txt", "three")))
	f.must(errorOf(f.ns.AppendLine(f.ctx, "a/b/c.txt", "four\n")))
	f.wantText("a/b/c.txt", "one two\nthree\nfour\n")

	const odd = "研究 \x1b\n'%*\\\xff"
	f.write("a/b/c.txt", "", odd, "a\xffb\x00")
	f.wantText("a/b/c.txt", "")
	text, err := f.ns.ReadText(f.ctx, odd)
	f.must(err)
	f.wantEqual(text, "a\ufffdb\x00")

	for path, want := range map[string]bool{"": true, "a": true, odd: true, "nothing": false, "a/b/c.txt/below": false} {
		exists, err := f.ns.Exists(f.ctx, path)
		f.must(err)
		f.wantEqual(exists, want)
	}
	usage, _, err := f.ns.Usage(f.ctx)
	f.must(err)
	f.wantEqual([]int64{usage.Bytes, usage.Files}, []int64{4, 2})
}

func writeAndReadJSON(f fixture) {
	f.must(errorOf(f.ns.WriteJSON(f.ctx, "v.json", map[string][]string{"k": {"<é>"}})))
	f.wantText("v.json", "{\n  \"k\": [\n    \"<é>\"\n  ]\n}\n")
	f.write("marked.json", "\ufeff[1,\r\n2]", "bad.json", "{")
	var numbers []int
	f.must(f.ns.ReadJSON(f.ctx, "marked.json", &numbers))
	f.wantEqual(numbers, []int{1, 2})
	if err := f.ns.ReadJSON(f.ctx, "bad.json", &numbers); !errors.Is(err, namespace.ErrBadJSON) || !strings.Contains(err.Error(), "bad.json") {
		f.Errorf("got %v", err)
	}
}

func largeFiles(f fixture) {
	first, more := noise(3<<20+7), noise(1<<20)
	f.must(errorOf(f.ns.WriteFrom(f.ctx, "big", bytes.NewReader(first), namespace.ExpectSize(int64(len(first))))))
	f.must(errorOf(f.ns.Append(f.ctx, "big", more)))
	file, err := f.ns.Open(f.ctx, "big")
	f.must(err)
	defer file.Close()
	f.must(f.ns.Remove(f.ctx, "big", false))
	var got bytes.Buffer
	f.must(errorOf(io.Copy(&got, file)))
	if !bytes.Equal(got.Bytes(), append(first, more...)) {
		f.Errorf("read %d other bytes", got.Len())
	}
}

func list(f fixture) {
	f.write("x.md", "", "x-old/a", "", "x/d/e", "", "x/a", "", "X", "")
	f.must(f.ns.Mkdir(f.ctx, "x/empty/inner"))
	f.must(f.ns.Mkdir(f.ctx, "x/empty"))
	f.wantTree("X x/ x/a x/d/ x/d/e x/empty/ x/empty/inner/ x-old/ x-old/a x.md")
	f.wantEqual(f.paths(f.ns.List(f.ctx, "/x/", 1)), "x/a x/d/ x/empty/")

	var seen []namespace.FileInfo
	err := f.ns.View(f.ctx, namespace.Hint{}, func(r *namespace.Reader) error {
		return r.Walk("", namespace.AnyDepth, func(info namespace.FileInfo) error {
			seen = append(seen, info)
			return map[string]error{"x": fs.SkipDir, "x-old/a": fs.SkipAll}[info.Path]
		})
	})
	f.wantEqual(f.paths(seen, err), "X x/ x-old/ x-old/a")
}

func moveAndRemove(f fixture) {
	f.write("a/b/one", "1", "two", "2")
	f.must(errorOf(f.ns.Move(f.ctx, "a", "new/place", false)))
	f.must(errorOf(f.ns.Move(f.ctx, "two", "/two", false)))
	f.wantTree("new/ new/place/ new/place/b/ new/place/b/one two")
	f.must(errorOf(f.ns.Move(f.ctx, "new/place/b/one", "two", true)))
	f.wantText("two", "1")
	f.write("new/place/b/three", "3")
	f.must(f.ns.Remove(f.ctx, "new", true))
	f.wantTree("two")

	f.must(f.update(func(w *namespace.Writer) error { return w.Link("two", "twin") }))
	f.must(errorOf(f.ns.Move(f.ctx, "two", "twin", true)))
	f.wantTree("twin")
}

func links(f fixture) {
	f.write("d/e/file", "old")
	f.link("to-dir", "d/e", "d/to-file", "../to-dir/../e/file", "dangling", "d/made")
	f.write("d/to-file", "new", "dangling", "through")
	f.wantText("to-dir/file", "new")
	f.wantText("d/made", "through")
	f.wantEqual(f.paths(f.ns.List(f.ctx, "to-dir", 1)), "to-dir/file")
	link := f.stat("to-dir")
	f.wantEqual([]string{link.Kind(), link.Target}, []string{"symlink", "d/e"})
	f.must(f.ns.Remove(f.ctx, "to-dir", true))
	f.wantText("d/e/file", "new")
}

func severalSteps(f fixture) {
	mode, then := fs.FileMode(0o750), time.Date(2001, 2, 3, 4, 5, 6, 7, time.UTC)
	spool, err := f.ns.Spool(f.ctx, namespace.Hint{})
	f.must(err)
	var contents []namespace.Content
	for _, text := range []string{"replaced", "kept", "never used"} {
		c, err := spool.Add(strings.NewReader(text))
		f.must(err)
		contents = append(contents, c)
	}
	f.must(f.update(func(w *namespace.Writer) error {
		return errors.Join(w.Put("bin/tool", contents[0]), w.Put("bin/tool", contents[1]), w.Link("bin/tool", "other/name"),
			w.SetAttrs("bin/tool", namespace.Attrs{Mode: &mode, ModTime: then}))
	}))
	f.must(spool.Close())
	f.wantText("other/name", "kept")
	tool := f.stat("bin/tool")
	f.wantEqual([]any{tool.Mode, tool.ModTime.UTC(), tool.Links, tool.Inode}, []any{mode, then, 2, f.stat("other/name").Inode})

	stop := errors.New("stop")
	f.wantError(f.update(func(w *namespace.Writer) error {
		f.must(errors.Join(w.Append("bin/tool", namespace.Bytes("!")), w.Remove("other", true), w.Move("bin", "x/y", false)))
		data, err := w.Read("x/y/tool")
		f.wantEqual(string(data), "kept!")
		return errors.Join(err, stop)
	}), stop)
	f.wantTree("bin/ bin/tool other/ other/name")
	f.wantText("bin/tool", "kept")

	f.write("bin/tool", "rewritten")
	f.wantEqual(f.stat("bin/tool").Mode, mode)
}

func standardFS(f fixture) {
	f.write("a/b.txt", "hello", "a/c/empty", "", "z", "z")
	f.link("link", "a/b.txt")
	files := f.ns.FS(f.ctx)
	f.must(fstest.TestFS(files, "a/b.txt", "a/c/empty", "z", "link"))
	f.wantError(errorOf(fs.ReadFile(files, "missing")), fs.ErrNotExist)
}

func racingWriters(f fixture) {
	race := func(write func(i int) error, refusal error) (won int) {
		var all sync.WaitGroup
		errs := make([]error, 12)
		for i := range errs {
			all.Go(func() { errs[i] = write(i) })
		}
		all.Wait()
		for _, err := range errs {
			if err == nil {
				won++
			} else {
				f.wantError(err, refusal)
			}
		}
		return won
	}
	race(func(i int) error { return errorOf(f.ns.AppendRecords(f.ctx, "seen", "same", true)) }, nil)
	f.wantText("seen", "same\n")
	f.must(f.ns.Remove(f.ctx, "seen", false))
	f.wantEqual(race(func(int) error { return errorOf(f.ns.Write(f.ctx, "once", nil, namespace.NoClobber())) }, namespace.ErrExists), 1)
	f.wantEqual(race(func(i int) error { return errorOf(f.ns.Write(f.ctx, fmt.Sprint(i), noise(100))) }, quota.ErrExceeded), 10)
}
