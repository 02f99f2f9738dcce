package agno

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fsmount/fsmount/namespace"
)

// One statement writes at most this many rows, or a little over this many bytes.
const batchRows, batchBytes = 200, 4 << 20

// ExportOptions adjust an export.
type ExportOptions struct {
	// Skip leaves out the files that Agno cannot hold. Otherwise one of them keeps the whole namespace out.
	Skip bool
	// Delete removes the namespace's rows that have no file.
	Delete bool
}

// Exported says what an export did with one namespace.
type Exported struct {
	Name namespace.Name `json:"name"`
	// Files counts those that the table now holds, and Deleted the rows removed.
	Files   int `json:"files"`
	Deleted int `json:"deleted"`
	// Unsupported are the files that Agno cannot hold.
	Unsupported []Problem `json:"unsupported,omitempty"`
}

// exporter writes one namespace in one transaction.
type exporter struct {
	ExportOptions
	table  *Table
	tx     *sql.Tx
	report Exported
	// present holds Agno's path of each file, even of one that is skipped.
	present map[string]bool
	// pending are the values of rows not yet sent.
	pending      []any
	pendingBytes int
}

// Export writes one moment of a namespace to the table, all at once.
func (t *Table) Export(ctx context.Context, ns *namespace.Namespace, o ExportOptions) (Exported, error) {
	tx, err := t.db.BeginTx(ctx, nil)
	if err != nil {
		return Exported{}, t.explain(err)
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	ex := &exporter{ExportOptions: o, table: t, tx: tx, report: Exported{Name: ns.Name()}, present: map[string]bool{}}
	err = ns.View(ctx, namespace.Hint{Xattrs: true}, func(r *namespace.Reader) error {
		if err := r.Hold(); err != nil {
			return err
		}
		infos, err := r.List("", namespace.AnyDepth)
		if err != nil {
			return err
		}
		paths := originals(infos)
		return r.Each(infos, func(info namespace.FileInfo, f *namespace.File) error { return ex.add(ctx, paths[info.Path], info, f) })
	})
	if err != nil || ex.isRefused() {
		ex.report.Files = 0
		return ex.report, err
	}
	if err = ex.flush(ctx); err == nil && o.Delete {
		err = ex.deleteRest(ctx)
	}
	if err == nil {
		err = t.explain(tx.Commit())
	}
	return ex.report, err
}

func (ex *exporter) isRefused() bool { return len(ex.report.Unsupported) > 0 && !ex.Skip }

func (ex *exporter) add(ctx context.Context, path string, info namespace.FileInfo, f *namespace.File) error {
	if info.Mode.IsDir() {
		return nil
	}
	var content bytes.Buffer
	if f != nil {
		content.Grow(int(f.Size()))
		if _, err := f.WriteTo(&content); err != nil {
			return err
		}
	}
	reason := ex.objection(path, info, content.Bytes())
	ex.present[path] = true
	if reason != "" {
		ex.report.Unsupported = append(ex.report.Unsupported, Problem{info.Path, reason})
	}
	if reason != "" || ex.isRefused() {
		return nil
	}
	ex.report.Files++
	ex.pending = append(ex.pending, ex.report.Name.Stored(), path, content.String(), content.Len(), info.ModTime.Unix())
	if ex.pendingBytes += content.Len(); ex.pendingBytes < batchBytes && ex.report.Files%batchRows != 0 {
		return nil
	}
	return ex.flush(ctx)
}

// objection says why Agno cannot hold a file, or returns "".
func (ex *exporter) objection(path string, info namespace.FileInfo, content []byte) string {
	// SQLite, unlike Postgres, stores text with a NUL, so what came from Agno can go back.
	takesNUL := ex.table.isSQLite() && info.Xattrs[markAttribute] != ""
	switch err := namespace.CheckAgnoPath(path); {
	case info.Kind() == "symlink":
		return "it is a symbolic link"
	case info.Kind() == "other":
		return "it is a FIFO, a socket or a device"
	case err != nil:
		return "its path is illegal: " + err.Error()
	case ex.present[path]:
		return fmt.Sprintf("another file has its path in Agno, %q", path)
	case !utf8.Valid(content) || namespace.IsBinary(content) && !takesNUL:
		return "it is binary, not UTF-8 text"
	}
	return ""
}

// flush writes rows as Agno does, except that one that is the same keeps its version.
func (ex *exporter) flush(ctx context.Context) error {
	const perRow = 5
	var values []string
	for n := 1; n < len(ex.pending); n += perRow {
		values = append(values, fmt.Sprintf("($%d, $%d, $%d, $%d, 1, $%d, $%[5]d)", n, n+1, n+2, n+3, n+4))
	}
	if len(values) == 0 {
		return nil
	}
	_, err := ex.tx.ExecContext(ctx, `INSERT INTO `+ex.table.name+` AS held (namespace, path, content, size_bytes, version, created_at, updated_at)
		VALUES `+strings.Join(values, ", ")+`
		ON CONFLICT (namespace, path) DO UPDATE
		SET content = excluded.content, size_bytes = excluded.size_bytes, updated_at = excluded.updated_at, version = held.version + 1
		WHERE held.content <> excluded.content OR coalesce(held.updated_at, held.created_at) <> excluded.updated_at`, ex.pending...)
	ex.pending, ex.pendingBytes = nil, 0
	return ex.table.explain(err)
}

func (ex *exporter) deleteRest(ctx context.Context) error {
	name := ex.report.Name.Stored()
	rows, err := ex.tx.QueryContext(ctx, `SELECT path FROM `+ex.table.name+` WHERE namespace = $1`, name)
	var path string
	var gone []any
	err = ex.table.each(rows, err, []any{&path}, func() error {
		if !ex.present[path] {
			gone = append(gone, path)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for some := range slices.Chunk(gone, batchRows) {
		places := make([]string, len(some))
		for i := range some {
			places[i] = fmt.Sprint("$", i+2)
		}
		statement := `DELETE FROM ` + ex.table.name + ` WHERE namespace = $1 AND path IN (` + strings.Join(places, ", ") + `)`
		if _, err := ex.tx.ExecContext(ctx, statement, append([]any{name}, some...)...); err != nil {
			return ex.table.explain(err)
		}
	}
	ex.report.Deleted = len(gone)
	return nil
}
