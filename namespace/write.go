package namespace

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/quota"
)

// smallContent is the most that a write takes in memory. More goes through a Spool.
const smallContent = 256 << 10

// Write makes a file hold data, making its folders if need be. A write that is
// refused leaves nothing, not even a folder.
func (n *Namespace) Write(ctx context.Context, path string, data []byte, options ...WriteOption) (FileInfo, error) {
	if len(data) > smallContent {
		return n.WriteFrom(ctx, path, bytes.NewReader(data), options...)
	}
	return n.edit(ctx, Hint{Path: path}, func(w *Writer) error { return w.Put(path, Bytes(data), options...) })
}

// WriteText is Write for a string.
func (n *Namespace) WriteText(ctx context.Context, path, text string, options ...WriteOption) (FileInfo, error) {
	return n.Write(ctx, path, []byte(text), options...)
}

// WriteJSON writes v as JSON, indented by two spaces and ending in a newline.
func (n *Namespace) WriteJSON(ctx context.Context, path string, v any, options ...WriteOption) (FileInfo, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return FileInfo{}, volume.PathError(path, fmt.Errorf("%w: %w", ErrBadJSON, err))
	}
	return n.Write(ctx, path, text.Bytes(), options...)
}

// WriteFrom is Write for a stream of any size, which it reads in bounded memory
// and no further than the quota. The file changes at once, when r has ended.
func (n *Namespace) WriteFrom(ctx context.Context, path string, r io.Reader, options ...WriteOption) (FileInfo, error) {
	if size := conditionsOf(options).size; size != nil && *size < quota.Ceiling {
		r = io.LimitReader(r, *size+1)
	}
	return n.stream(ctx, path, r, func(w *Writer, c Content) error { return w.Put(path, c, options...) })
}

// Append adds data to the end of a file, which it makes if need be.
func (n *Namespace) Append(ctx context.Context, path string, data []byte) (FileInfo, error) {
	if len(data) > smallContent {
		return n.AppendFrom(ctx, path, bytes.NewReader(data))
	}
	return n.edit(ctx, Hint{Path: path}, func(w *Writer) error { return w.Append(path, Bytes(data)) })
}

// AppendLine is Append for a line, to which it adds a missing final LF.
func (n *Namespace) AppendLine(ctx context.Context, path, line string) (FileInfo, error) {
	return n.Append(ctx, path, []byte(strings.TrimSuffix(line, "\n")+"\n"))
}

// AppendFrom is Append for a stream, which it reads as WriteFrom does.
func (n *Namespace) AppendFrom(ctx context.Context, path string, r io.Reader) (FileInfo, error) {
	return n.stream(ctx, path, r, func(w *Writer, c Content) error { return w.Append(path, c) })
}

// AppendLineFrom is AppendLine for a stream.
func (n *Namespace) AppendLineFrom(ctx context.Context, path string, r io.Reader) (FileInfo, error) {
	line := &lineEnder{r, *strings.NewReader("\n")}
	return n.AppendFrom(ctx, path, io.MultiReader(line, &line.end))
}

// lineEnder passes a stream on, and keeps in end the LF that it lacks so far.
type lineEnder struct {
	r   io.Reader
	end strings.Reader
}

func (l *lineEnder) Read(buf []byte) (int, error) {
	n, err := l.r.Read(buf)
	if n > 0 && buf[n-1] == '\n' {
		l.end.Reset("")
	} else if n > 0 {
		l.end.Reset("\n")
	}
	return n, err
}

// stream takes in r, and then has use put it in the file at path.
func (n *Namespace) stream(ctx context.Context, path string, r io.Reader, use func(*Writer, Content) error) (FileInfo, error) {
	start, err := n.readStart(path, r)
	if err != nil {
		return FileInfo{}, err
	}
	var c Content = Bytes(start)
	if len(start) > smallContent {
		spool, err := n.Spool(ctx, Hint{Path: path})
		if err != nil {
			return FileInfo{}, err
		}
		defer spool.Close() // what it cannot discard now expires by itself
		if c, err = spool.Add(io.MultiReader(bytes.NewReader(start), r)); err != nil {
			return FileInfo{}, n.explain(err)
		}
	}
	return n.edit(ctx, Hint{Path: path}, func(w *Writer) error { return use(w, c) })
}

// readStart reads input for a file, up to one byte past smallContent, unless it is sure to be refused.
func (n *Namespace) readStart(path string, r io.Reader) ([]byte, error) {
	if err := atFile(path, func(string) error { return n.writable() }); err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, smallContent+1))
}

// ReadInput reads the whole of r, as text that is meant for the file at path. It
// stops with a *quota.Error at more than that file could hold.
func (n *Namespace) ReadInput(ctx context.Context, path string, r io.Reader) (string, error) {
	start, err := n.readStart(path, r)
	if err != nil || len(start) <= smallContent {
		return string(start), err
	}
	budget, err := view(ctx, n, Hint{Path: path}, func(r *Reader) (*volume.Budget, error) {
		return cleaned(path, func(path string) (*volume.Budget, error) { return volume.BudgetFor(r.vol, path) })
	})
	if errors.Is(err, ErrNoNamespace) {
		budget = volume.NewBudget(quota.Usage{}, n.db.defaults, 0)
	} else if err != nil {
		return "", err
	}
	var text strings.Builder
	if _, err := io.Copy(&text, budget.Reader(io.MultiReader(bytes.NewReader(start), r))); err != nil {
		return "", err
	}
	return text.String(), nil
}

// Mkdir makes a folder and those above it. It is fine if one is there, and ErrExists if anything else is.
func (n *Namespace) Mkdir(ctx context.Context, path string) error {
	return n.Update(ctx, Hint{Path: path}, func(w *Writer) error { return w.Mkdir(path) })
}

// Move is Writer.Move as a call of its own. It describes what is now at to.
func (n *Namespace) Move(ctx context.Context, from, to string, overwrite bool) (info FileInfo, err error) {
	err = n.Update(ctx, Hint{Path: from}, func(w *Writer) (err error) {
		if err = w.Move(from, to, overwrite); err == nil {
			info, err = w.Lstat(to)
		}
		return err
	})
	return info, err
}

// Remove removes a file or a link. A folder is ErrIsDir unless recursive is set, and the root is ErrRoot.
func (n *Namespace) Remove(ctx context.Context, path string, recursive bool) error {
	return n.Update(ctx, Hint{Path: path}, func(w *Writer) error { return w.Remove(path, recursive) })
}
