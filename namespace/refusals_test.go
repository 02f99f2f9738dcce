package namespace_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing/iotest"

	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

var refusalChecks = []check{
	{name: "bad input", run: badInput},
	{name: "quotas", limits: quota.Limits{MaxBytes: 100, MaxFileBytes: 60, MaxFiles: 3}, run: quotas},
	{name: "bad streams", limits: quota.Limits{MaxFileBytes: 5 << 20}, run: badStreams},
	{name: "read-only handle", run: readOnlyHandle},
}

func badInput(f fixture) {
	ctx, ns := f.ctx, f.ns
	f.write("d/file", "one\n", "e/file", "", "text", "one\n")
	f.link("up", "d/../..", "absolute", "/d", "loop", "loop")
	write := func(path string, options ...namespace.WriteOption) error {
		return errorOf(ns.WriteText(ctx, path, "x", options...))
	}
	for name, c := range map[string]struct{ got, want error }{
		"dot dot":             {write("new/../x"), namespace.ErrBadPath},
		"NUL":                 {write("new/a\x00"), namespace.ErrBadPath},
		"long part":           {write("new/" + strings.Repeat("é", 128)), namespace.ErrTooLong},
		"long path":           {write(strings.Repeat("a/", 1<<20)), namespace.ErrTooLong},
		"write out":           {write("up/x"), namespace.ErrEscapes},
		"read out":            {errorOf(ns.Read(ctx, "absolute/file")), namespace.ErrEscapes},
		"list out":            {errorOf(ns.List(ctx, "up", 1)), namespace.ErrEscapes},
		"move out":            {errorOf(ns.Move(ctx, "text", "up/x", true)), namespace.ErrEscapes},
		"loop":                {write("loop"), namespace.ErrLoop},
		"remove root":         {ns.Remove(ctx, "/", true), namespace.ErrRoot},
		"move root":           {errorOf(ns.Move(ctx, ".", "new", false)), namespace.ErrRoot},
		"remove folder":       {ns.Remove(ctx, "d", false), namespace.ErrIsDir},
		"remove missing":      {ns.Remove(ctx, "new/x", true), namespace.ErrNotFound},
		"write folder":        {write("d"), namespace.ErrIsDir},
		"write root":          {write(""), namespace.ErrIsDir},
		"read folder":         {errorOf(ns.Read(ctx, "d")), namespace.ErrIsDir},
		"below a file":        {write("text/a/b"), namespace.ErrNotDir},
		"list a file":         {errorOf(ns.List(ctx, "text", 1)), namespace.ErrNotDir},
		"mkdir on a file":     {ns.Mkdir(ctx, "text"), namespace.ErrExists},
		"clobber":             {write("text", namespace.NoClobber()), namespace.ErrExists},
		"too short":           {write("new/x", namespace.ExpectSize(2)), namespace.ErrWrongSize},
		"move missing":        {errorOf(ns.Move(ctx, "none", "new/x", true)), namespace.ErrNotFound},
		"move onto a file":    {errorOf(ns.Move(ctx, "d/file", "text", false)), namespace.ErrExists},
		"move onto a folder":  {errorOf(ns.Move(ctx, "text", "d", true)), namespace.ErrIsDir},
		"move onto a full":    {errorOf(ns.Move(ctx, "d", "e", true)), namespace.ErrNotEmpty},
		"move into itself":    {errorOf(ns.Move(ctx, "d", "d/new/d", false)), namespace.ErrIntoItself},
		"open bracket":        {errorOf(ns.Glob(ctx, "[a")), namespace.ErrBadPattern},
		"empty pattern":       {errorOf(ns.Glob(ctx, "")), namespace.ErrBadPattern},
		"pattern out":         {errorOf(ns.Glob(ctx, "../*")), namespace.ErrBadPattern},
		"explosive pattern":   {errorOf(ns.Glob(ctx, strings.Repeat("{*,*}", 40))), namespace.ErrBadPattern},
		"unwritable JSON":     {errorOf(ns.WriteJSON(ctx, "new/x", func() {})), namespace.ErrBadJSON},
		"line 0":              {errorOf(ns.ReplaceLines(ctx, "text", 0, 1, "")), namespace.ErrBadRange},
		"backwards":           {errorOf(ns.ReadLines(ctx, "text", 2, 1)), namespace.ErrBadRange},
		"past the end":        {errorOf(ns.ReplaceLines(ctx, "text", 2, 2, "x")), namespace.ErrBadRange},
		"lines of a missing":  {errorOf(ns.ReplaceLines(ctx, "none", 0, 0, "")), namespace.ErrNotFound},
		"CR in a record":      {errorOf(ns.AppendRecords(ctx, "text", "ok\na\rb", false)), namespace.ErrBadRecord},
		"too many to look up": {errorOf(ns.Contains(ctx, make([]string, 201), "")), namespace.ErrBadRecord},
	} {
		if !errors.Is(c.got, c.want) {
			f.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
	if !f.backend.database && !f.backend.versions {
		f.wantError(write("text", namespace.IfVersion(1)), namespace.ErrUnsupported)
	}
	f.wantTree("absolute d/ d/file e/ e/file loop text up")
	f.wantText("text", "one\n")
}

func quotas(f fixture) {
	refused := func(err error, want quota.Error) {
		f.Helper()
		if got, ok := errors.AsType[*quota.Error](err); !ok || *got != want {
			f.Errorf("got %v, want %v", err, &want)
		}
	}
	refused(errorOf(f.ns.Write(f.ctx, "new/a", noise(61))), quota.Error{Limit: quota.MaxFileBytes, Need: 61, Max: 60})
	f.write("a", strings.Repeat("a", 60), "b", strings.Repeat("b", 38))
	f.must(errorOf(f.ns.AppendRecords(f.ctx, "c", "c", false)))
	refused(errorOf(f.ns.Append(f.ctx, "b", []byte("b"))), quota.Error{Limit: quota.MaxBytes, Need: 101, Max: 100})
	refused(errorOf(f.ns.Write(f.ctx, "new/d", nil)), quota.Error{Limit: quota.MaxFiles, Need: 4, Max: 3})
	f.write("a", strings.Repeat("A", 60))
	f.must(errorOf(f.ns.Move(f.ctx, "a", "z", false)))
	f.wantTree("b c z")
	f.wantText("b", strings.Repeat("b", 38))
}

// endless counts the bytes that it has given.
type endless struct{ given int }

func (e *endless) Read(buf []byte) (int, error) {
	e.given += len(buf)
	return copy(buf, bytes.Repeat([]byte{'y'}, len(buf))), nil
}

func badStreams(f fixture) {
	f.write("kept", "old")
	for _, write := range []func(io.Reader) error{
		func(r io.Reader) error { return errorOf(f.ns.WriteFrom(f.ctx, "new/file", r)) },
		func(r io.Reader) error { return errorOf(f.ns.AppendFrom(f.ctx, "kept", r)) },
		func(r io.Reader) error { return errorOf(f.ns.ReadInput(f.ctx, "kept", r)) },
	} {
		var input endless
		f.wantError(write(&input), quota.ErrExceeded)
		f.wantEqual(input.given, 5<<20+1)
		f.wantError(write(io.MultiReader(io.LimitReader(&input, 3<<20), iotest.ErrReader(io.ErrUnexpectedEOF))), io.ErrUnexpectedEOF)
	}
	f.wantError(errorOf(f.ns.WriteFrom(f.ctx, "kept", &endless{}, namespace.ExpectSize(3<<20))), namespace.ErrWrongSize)
	f.wantTree("kept")
	f.wantText("kept", "old")
}

func readOnlyHandle(f fixture) {
	f.write("a", "one\n")
	ctx, ns := f.ctx, f.ns.ReadOnly()
	for _, err := range []error{
		errorOf(ns.WriteText(ctx, "a", "")), errorOf(ns.WriteFrom(ctx, "a", &endless{})), errorOf(ns.AppendLine(ctx, "a", "")),
		errorOf(ns.AppendRecords(ctx, "a", "x", true)), errorOf(ns.ReplaceLines(ctx, "a", 1, 1, "")), ns.Mkdir(ctx, "d"),
		errorOf(ns.Move(ctx, "a", "b", false)), ns.Remove(ctx, "a", false), errorOf(ns.Spool(ctx, namespace.Hint{})),
		errorOf(ns.SetLimits(ctx, quota.Dev)), errorOf(ns.Drop(ctx, true)),
	} {
		f.wantError(err, namespace.ErrReadOnly)
	}
	f.ns = ns
	f.wantText("a", "one\n")
}
