package namespace

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/fsmount/fsmount/internal/fold"
)

const (
	// snippetReach is how many characters a snippet shows on each side of a hit.
	snippetReach = 200
	// searchWindow is how much of a file is searched at once.
	searchWindow = 1 << 20
)

// Match is a file in which Search found its query.
type Match struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	// Line is that of the first hit, from 1.
	Line int `json:"line"`
	// Count is the number of hits that do not overlap.
	Count int `json:"matches"`
	// Snippet is the first hit with up to 200 characters on each side, and "..." where there is more.
	Snippet string `json:"snippet"`
}

// Search finds literal text, whatever its case, in the text files under a folder
// or in one file. It returns the first limit files in path order. A query may span
// lines, and a blank one finds nothing.
func (n *Namespace) Search(ctx context.Context, query, dir string, limit int) ([]Match, error) {
	return view(ctx, n, Hint{Path: dir, Content: true}, func(r *Reader) ([]Match, error) { return r.Search(query, dir, limit) })
}

// Search is Namespace.Search inside a View or an Update.
func (r *Reader) Search(query, dir string, limit int) ([]Match, error) {
	if strings.TrimSpace(query) == "" || limit <= 0 {
		return nil, nil
	}
	var mu sync.Mutex
	found := map[int]Match{}
	err := r.scan(dir, func() scanner {
		s := searcher{finder: fold.NewFinder(query)}
		return func(place int, f *File) (enough bool, err error) {
			match, err := s.search(f)
			if match.Count == 0 {
				return false, err
			}
			mu.Lock()
			defer mu.Unlock()
			found[place] = match
			return len(found) >= limit, err
		}
	})
	if err != nil {
		return nil, err
	}
	var matches []Match
	for _, place := range slices.Sorted(maps.Keys(found))[:min(limit, len(found))] {
		matches = append(matches, found[place])
	}
	return matches, nil
}

type searcher struct {
	finder *fold.Finder
	window []byte
}

// search returns a Match with no Count for a file that has no hit or is binary.
func (s *searcher) search(f *File) (m Match, err error) {
	m = Match{Path: f.Info.Path, Size: f.Size(), Line: 1}
	var start, end int64 // of the first hit
	size := int64(searchWindow + s.finder.Reach())
	for off := int64(0); ; {
		if s.window, err = f.part(s.window, off, size); err != nil || IsBinary(s.window) {
			return Match{}, err
		}
		hits := s.finder.Count(s.window)
		if hits > 0 && m.Count == 0 {
			from, to := s.finder.First()
			start, end, m.Line = off+int64(from), off+int64(to), m.Line+countLines(s.window[:from])
		}
		if m.Count += hits; int64(len(s.window)) < size {
			break
		}
		// The next window starts early enough for a hit that this one cuts, and after those counted.
		next := searchWindow
		for next > searchWindow-utf8.UTFMax && !utf8.RuneStart(s.window[next]) {
			next--
		}
		if hits > 0 {
			next = max(next, s.finder.LastEnd())
		}
		if off += int64(next); m.Count == 0 {
			m.Line += countLines(s.window[:next])
		}
	}
	if m.Count > 0 {
		m.Snippet, err = s.snippet(f, start, end)
	}
	return m, err
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

func (s *searcher) snippet(f *File, start, end int64) (_ string, err error) {
	// One character more than is shown tells whether there is more.
	const margin = (snippetReach + 1) * utf8.UTFMax
	from := max(0, start-margin)
	if s.window, err = f.part(s.window, from, end+margin-from); err != nil {
		return "", err
	}
	// The clamps are for a file in a plain folder that has just been cut short.
	start, end = min(start-from, int64(len(s.window))), min(end-from, int64(len(s.window)))
	before, after := []rune(strings.TrimPrefix(Decode(s.window[:start]), bom)), []rune(Decode(s.window[end:]))
	if len(before) > snippetReach {
		before = append([]rune("..."), before[len(before)-snippetReach:]...)
	}
	if len(after) > snippetReach {
		after = append(after[:snippetReach], []rune("...")...)
	}
	return string(before) + Decode(s.window[start:end]) + string(after), nil
}
