package namespace_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

var databaseChecks = []check{
	{name: "versions", needsDatabase: true, run: versions},
	{name: "missing namespace", needsDatabase: true, limits: quota.Limits{MaxFileBytes: 3 << 20}, run: missingNamespace},
	{name: "watch", needsDatabase: true, run: watch},
	{name: "lowered limits", needsDatabase: true, run: loweredLimits},
	{name: "edits of a large file", needsDatabase: true, run: largeEdits},
}

func versions(f fixture) {
	f.write("a", "same")
	first := f.stat("a").Version
	second, err := f.ns.WriteText(f.ctx, "a", "same", namespace.IfVersion(first))
	f.must(err)
	wantConflict := func(actual int64) {
		f.Helper()
		got, _ := errors.AsType[*namespace.VersionError](errorOf(f.ns.WriteText(f.ctx, "a", "stale", namespace.IfVersion(first))))
		f.wantEqual(got, &namespace.VersionError{Expected: first, Actual: actual})
	}
	wantConflict(second.Version)
	f.must(f.ns.Remove(f.ctx, "a", false))
	wantConflict(0)
	f.wantError(errorOf(f.ns.WriteText(f.ctx, "a", "", namespace.IfVersion(0))), namespace.ErrVersionConflict)
	f.write("a", "same")
	wantConflict(f.stat("a").Version)
}

func missingNamespace(f fixture) {
	f.wantError(errorOf(f.ns.WriteFrom(f.ctx, "a", &endless{})), quota.ErrExceeded)
	f.wantError(errorOf(f.ns.Write(f.ctx, "a", noise(3<<20), namespace.IfVersion(1))), namespace.ErrVersionConflict)
	f.wantError(f.ns.Remove(f.ctx, "a", false), namespace.ErrNotFound)
	f.must(errorOf(f.ns.AppendRecords(f.ctx, "a", "\n", true)))
	f.must(errorOf(f.ns.Exists(f.ctx, "a")))
	f.wantError(errorOf(f.ns.Read(f.ctx, "a")), namespace.ErrNoNamespace)
	f.write("b", "")
	if err := errorOf(f.ns.Read(f.ctx, "a")); errors.Is(err, namespace.ErrNoNamespace) || !strings.Contains(err.Error(), f.backend.name) {
		f.Errorf("a missing file gives %v", err)
	}
}

func loweredLimits(f fixture) {
	f.write("big", string(noise(1<<20)))
	f.must(errorOf(f.ns.SetLimits(f.ctx, quota.Limits{MaxBytes: 10, MaxFileBytes: 10})))
	f.write("big", string(noise(1<<20-1)))
	f.wantText("big", string(noise(1<<20-1)))
	f.wantError(errorOf(f.ns.Write(f.ctx, "big", noise(1<<20))), quota.ErrExceeded)
}

func largeEdits(f fixture) {
	lines := make([]string, 25_000)
	for i := range lines {
		lines[i] = fmt.Sprintf("%99d\n", i)
	}
	f.write("f", strings.Join(lines, ""))
	original := strings.Join(lines, "")
	f.must(f.ns.Snapshot(f.ctx, "original"))
	for _, c := range []struct {
		start, end int
		text       string
	}{
		{1, 1, "shorter\n"},
		{2, 2, strings.Repeat("longer", 50) + "\n"},
		{10_000, 10_000, strings.Repeat("=", 99) + "\n"},
		{10_450, 10_550, ""}, // across two blobs
		{24_000, 24_010, "one\n"},
	} {
		f.must(errorOf(f.ns.ReplaceLines(f.ctx, "f", c.start, c.end, c.text)))
		lines = slices.Replace(lines, c.start-1, c.end, slices.Collect(strings.Lines(c.text))...)
		f.wantText("f", strings.Join(lines, ""))
	}
	if stored, err := f.ns.HistoryBytes(f.ctx); err != nil || stored > 20_000 {
		f.Errorf("small edits have left %d bytes of history: %v", stored, err)
	}
	// The second edit meets content that is not yet saved.
	f.must(f.ns.Update(f.ctx, namespace.Hint{}, func(w *namespace.Writer) error {
		return errors.Join(w.ReplaceLines("f", 5, 5, "five"), w.ReplaceLines("f", 4, 4, "four"))
	}))
	lines[3], lines[4] = "four\n", "five\n"
	f.wantText("f", strings.Join(lines, ""))

	f.must(errorOf(f.ns.Restore(f.ctx, "original")))
	f.wantText("f", original)
	f.must(errorOf(f.ns.ReplaceLines(f.ctx, "f", 1, namespace.LastLine, "")))
	f.wantText("f", "")
	problems, err := f.ns.CheckAll(f.ctx)
	f.must(err)
	f.wantEqual(len(problems), 0)
}

// watching returns a function that takes the next changes, and returns the last one's cursor.
func (f fixture) watching(since int64) (want func(...string) int64) {
	ctx, cancel := context.WithTimeout(f.ctx, time.Minute)
	changes, err := f.ns.Watch(ctx, since)
	next, stop := iter.Pull2(changes)
	f.Cleanup(func() { cancel(); stop() })
	f.must(err)
	return func(wanted ...string) (cursor int64) {
		f.Helper()
		for _, want := range wanted {
			change, err, _ := next()
			f.must(err)
			f.wantEqual(fmt.Sprint(change.Op, " ", change.Path), want)
			cursor = change.Cursor
		}
		return cursor
	}
}

func watch(f fixture) {
	f.write("old", "")
	want := f.watching(namespace.FromNow)
	f.write("d/e/f", "1", "d/e/f", "2")
	midway, first := want("added d"), want("added d/e", "added d/e/f")
	f.must(errorOf(f.ns.Move(f.ctx, "d/e", "g", false)))
	f.must(f.ns.Remove(f.ctx, "g", true))
	want("changed d/e/f", "removed d/e", "removed d/e/f", "added g", "added g/f", "removed g", "removed g/f")

	f.watching(midway)("added d", "added d/e")
	f.watching(first)("changed d/e/f")
	f.watching(namespace.FromStart)("added d", "added old")
	f.wantError(errorOf(f.ns.Watch(f.ctx, 1000)), namespace.ErrGone)

	past, err := f.ns.At(first)
	f.must(err)
	f.ns = past
	f.wantText("d/e/f", "1")
	usage, _, err := past.Usage(f.ctx)
	f.must(err)
	f.wantEqual(usage, quota.Usage{Bytes: 1, Files: 2, Dirs: 2})
	f.wantError(past.Mkdir(f.ctx, "x"), namespace.ErrReadOnly)
}
