package namespace

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/fsmount/fsmount/internal/volume"
)

// Matching tries every combination of alternatives, so a pattern is kept small.
const (
	longestPattern   = 1024
	mostAlternatives = 256
	wildcards        = `*?[]{}\`
)

// glob is a parsed pattern.
type glob struct {
	// patterns are matched against whole paths.
	patterns []string
	negated  bool
	// dir and depth bound where a match can be.
	dir   string
	depth int
}

func parseGlob(pattern string) (g glob, err error) {
	text, negated := strings.CutPrefix(pattern, "!")
	parts := volume.Split(text)
	switch {
	case len(text) > longestPattern || alternatives(text) > mostAlternatives:
		return g, fmt.Errorf("%w: it may have up to %d bytes and %d combinations of alternatives", ErrBadPattern, longestPattern, mostAlternatives)
	case len(parts) == 0 || !doublestar.ValidatePattern(strings.Join(parts, "/")):
		return g, fmt.Errorf(`%w %q: give one such as "*.md" or "src/**/*.{c,h}", with every [ and { closed`, ErrBadPattern, pattern)
	case slices.Contains(parts, "..") || strings.Contains(text, "\x00"):
		return g, fmt.Errorf(`%w %q: it may not have a ".." part or a NUL`, ErrBadPattern, pattern)
	}
	if !strings.Contains(strings.TrimRight(text, "/"), "/") {
		parts = slices.Insert(parts, 0, "**")
	}
	whole := strings.Join(parts, "/")
	g = glob{negated: negated, depth: AnyDepth}
	switch {
	case strings.HasSuffix(text, "/"):
		g.patterns = []string{whole + "/**/*"}
	case strings.HasSuffix(whole, "/**"):
		g.patterns = []string{whole + "/*"}
	case !strings.ContainsAny(parts[len(parts)-1], wildcards):
		g.patterns = []string{whole, whole + "/**/*"}
	default:
		g.patterns = []string{whole}
	}
	if negated {
		return g, nil
	}
	literal := 0
	for literal < len(parts)-1 && !strings.ContainsAny(parts[literal], wildcards) && len(parts[literal]) <= volume.MaxName {
		literal++
	}
	if g.dir = path.Join(parts[:literal]...); !strings.Contains(g.patterns[len(g.patterns)-1], "**") {
		g.depth = len(parts) - literal
	}
	return g, nil
}

// alternatives returns at least the number of combinations in a pattern's braces, or more than the limit.
func alternatives(pattern string) int {
	count := 1
	for _, group := range strings.Split(pattern, "{")[1:] {
		count = min(count*(1+strings.Count(group, ",")), mostAlternatives+1)
	}
	return count
}

func (g glob) matches(path string) bool {
	return g.negated != slices.ContainsFunc(g.patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, path) })
}

// Glob returns, in path order, the regular files that match a pattern written as
// in .gitignore, with {a,b} for alternatives. One with no slash before its end
// matches at any depth, and one that names a folder matches all the files in it.
func (n *Namespace) Glob(ctx context.Context, pattern string) ([]FileInfo, error) {
	g, err := parseGlob(pattern)
	if err != nil {
		return nil, err
	}
	return view(ctx, n, Hint{Path: g.dir}, func(r *Reader) ([]FileInfo, error) { return r.Glob(pattern) })
}

// Glob is Namespace.Glob inside a View or an Update.
func (r *Reader) Glob(pattern string) (files []FileInfo, err error) {
	g, err := parseGlob(pattern)
	if err != nil {
		return nil, err
	}
	err = r.vol.Walk(g.dir, g.depth, func(info FileInfo) error {
		if info.Mode.IsRegular() && g.matches(info.Path) {
			files = append(files, info)
		}
		return r.ctx.Err()
	})
	if isMissingFile(err) || errors.Is(err, ErrNotDir) {
		return files, nil
	}
	return files, err
}
