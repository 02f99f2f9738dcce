package namespace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/fsmount/fsmount/internal/volume"
)

// MaxRecords is the most that one call of Contains looks up.
const MaxRecords = 200

// trimRecords drops the line ends, the empty records, and a leading byte order mark.
func trimRecords(raw []string) (records []string, err error) {
	for i, record := range raw {
		if i == 0 {
			record = strings.TrimPrefix(record, bom)
		}
		switch record = strings.TrimRight(record, "\r\n"); {
		case strings.Contains(record, "\x00"):
			return nil, fmt.Errorf("%w: number %d has a NUL: give text as UTF-8", ErrBadRecord, i+1)
		case strings.ContainsAny(record, "\r\n"):
			return nil, fmt.Errorf("%w: number %d has a CR or LF inside: give one record a line, ending in LF or CRLF", ErrBadRecord, i+1)
		case record != "":
			records = append(records, record)
		}
	}
	return records, nil
}

// recordSet is records to look for.
type recordSet struct {
	has     map[string]bool
	longest int
}

func newRecordSet(records []string) recordSet {
	s := recordSet{has: make(map[string]bool, len(records))}
	for _, record := range records {
		s.has[record], s.longest = true, max(s.longest, len(record))
	}
	return s
}

// findIn returns those records that are lines of f, whatever their line ends.
// With textOnly, a binary file has none.
func (s recordSet) findIn(f *File, textOnly bool) (found map[string]bool, err error) {
	found = map[string]bool{}
	var line []byte
	overlong := false
	err = f.eachLine(func(piece []byte, ends bool) bool {
		if textOnly && IsBinary(piece) {
			found = nil
			return false
		}
		if len(line) > 0 || !ends {
			overlong = overlong || len(bytes.TrimRight(line, "\r")) > s.longest
			if !overlong {
				line = append(line, piece...)
			}
			piece = line
		}
		if ends {
			if piece = bytes.TrimRight(piece, "\r"); !overlong && s.has[string(piece)] {
				found[string(piece)] = true
			}
			line, overlong = line[:0], false
		}
		return true
	})
	return found, err
}

// Appended is the outcome of AppendRecords.
type Appended struct {
	// FileInfo has only a Path if there was nothing to add to a missing file.
	FileInfo
	Records int
	// Bytes is the length of those records with their LFs. Growth counts too an LF that was put before them.
	Bytes, Growth int64
}

// AppendRecords adds each line of text that is not empty, ending in LF, on a line
// of its own. With unique, it leaves out repeats and the lines that the file
// already has, atomically. If nothing is left to add, nothing is written or made.
func (n *Namespace) AppendRecords(ctx context.Context, path, text string, unique bool) (added Appended, err error) {
	errNothing := errors.New("nothing to add")
	err = n.Update(ctx, Hint{Path: path, Content: unique}, func(w *Writer) (err error) {
		if added, err = w.AppendRecords(path, text, unique); err == nil && added.Records == 0 {
			return errNothing // so that not even the namespace is made
		}
		return err
	})
	if err != nil && !errors.Is(err, errNothing) {
		return Appended{}, err
	}
	return added, nil
}

// AppendRecords is Namespace.AppendRecords as a step of an Update.
func (w *Writer) AppendRecords(path, text string, unique bool) (added Appended, err error) {
	if added.Path, err = volume.Clean(path); err != nil {
		return added, err
	}
	records, err := trimRecords(strings.Split(text, "\n"))
	if err != nil {
		return added, err
	}
	var data []byte
	present := map[string]bool{}
	if f, err := w.Open(path); err == nil {
		added.FileInfo = f.Info
		if data, err = f.separator(); err == nil && unique {
			present, err = newRecordSet(records).findIn(f, false)
		}
		if err = errors.Join(err, f.Close()); err != nil {
			return added, err
		}
	} else if !errors.Is(err, ErrNotFound) {
		return added, err
	}
	for _, record := range records {
		if present[record] {
			continue
		}
		data = append(append(data, record...), '\n')
		added.Records, added.Bytes = added.Records+1, added.Bytes+int64(len(record))+1
		if unique {
			present[record] = true
		}
	}
	if added.Records == 0 {
		return added, nil
	}
	if err := w.Append(path, Bytes(data)); err != nil {
		return added, err
	}
	added.Growth = int64(len(data))
	added.FileInfo, err = w.Stat(path)
	return added, err
}

// separator returns the LF that the file's last line lacks, if it does.
func (f *File) separator() ([]byte, error) {
	size := int64(1)
	if f.Size() == int64(len(bom)) {
		size = f.Size()
	}
	end, err := f.part(nil, max(0, f.Size()-size), size)
	if err != nil || len(end) == 0 || end[len(end)-1] == '\n' || string(end) == bom {
		return nil, err
	}
	return []byte{'\n'}, nil
}

// Presence sorts records into those that are lines of some file and those that are not, in the order given.
type Presence struct {
	Found   []string `json:"found"`
	Missing []string `json:"missing"`
}

// Contains looks for up to MaxRecords whole lines in the text files under a
// folder, or in one file. Case counts, and line ends do not.
func (n *Namespace) Contains(ctx context.Context, records []string, dir string) (Presence, error) {
	if _, err := CleanRecords(records); err != nil {
		return Presence{}, err
	}
	return view(ctx, n, Hint{Path: dir, Content: true}, func(r *Reader) (Presence, error) { return r.Contains(records, dir) })
}

// CleanRecords returns records as Contains spells them, or says why it refuses them.
func CleanRecords(records []string) ([]string, error) {
	if len(records) > MaxRecords {
		return nil, fmt.Errorf("%w: at most %d can be looked up at once: divide them", ErrBadRecord, MaxRecords)
	}
	return trimRecords(records)
}

// Contains is Namespace.Contains inside a View or an Update.
func (r *Reader) Contains(records []string, dir string) (Presence, error) {
	records, err := CleanRecords(records)
	if err != nil {
		return Presence{}, err
	}
	wanted, found := newRecordSet(records), map[string]bool{}
	var mu sync.Mutex
	err = r.scan(dir, func() scanner {
		return func(_ int, f *File) (enough bool, err error) {
			here, err := wanted.findIn(f, true)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(found, here)
			return len(found) == len(wanted.has), err
		}
	})
	p := Presence{Found: []string{}, Missing: []string{}}
	for _, record := range records {
		if found[record] {
			p.Found = append(p.Found, record)
		} else {
			p.Missing = append(p.Missing, record)
		}
	}
	return p, err
}
