package tools

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/namespace"
)

// maxListed bounds the files of a listing and, separately, its folders.
const maxListed = 200

type listing struct {
	Directory string  `json:"directory"`
	Pattern   any     `json:"pattern"`
	Recursive bool    `json:"recursive"`
	Files     []entry `json:"files"`
	Usage     struct {
		Files      int64 `json:"files"`
		BytesUsed  int64 `json:"bytes_used"`
		BytesLimit int64 `json:"bytes_limit"`
	} `json:"usage"`
}

type entry struct {
	Path    string  `json:"path"`
	Type    string  `json:"type"`
	Size    *string `json:"size"`
	Updated *string `json:"updated"`
}

func (c *call) listFiles() (string, error) {
	matches, err := nameMatcher(c.text("pattern"))
	if err != nil {
		return "", err
	}
	dir, depth := c.paths["directory"], 1
	if c.flag("recursive") {
		if depth += c.number("max_depth"); depth < 1 {
			return "", refuse("max_depth must be 0 or more")
		}
	}
	l := listing{Directory: c.text("directory"), Pattern: c.args["pattern"], Recursive: c.flag("recursive"), Files: []entry{}}
	l.Usage.BytesLimit = c.ns.DefaultLimits().MaxBytes
	err = c.ns.View(c.ctx, namespace.Hint{Path: dir}, func(r *namespace.Reader) error {
		infos, err := covered(r, dir, depth)
		if err != nil {
			return err
		}
		l.Files = entries(r, infos, matches)
		usage, limits, err := r.Usage()
		l.Usage.Files, l.Usage.BytesUsed, l.Usage.BytesLimit = usage.Files, usage.Bytes, limits.MaxBytes
		return err
	})
	if err != nil && !errors.Is(err, namespace.ErrNoNamespace) {
		return "", err
	}
	return asJSON(l)
}

// covered returns what is under a folder, or the file of that name, or nothing.
func covered(r *namespace.Reader, dir string, depth int) ([]namespace.FileInfo, error) {
	info, err := r.Stat(dir)
	switch {
	case isAbsent(err):
		return nil, nil
	case err != nil:
		return nil, err
	case info.Mode.IsDir():
		return r.List(dir, depth)
	}
	return []namespace.FileInfo{info}, nil
}

func entries(r *namespace.Reader, infos []namespace.FileInfo, matches func(name string) bool) []entry {
	listed, counts := []entry{}, map[string]int{}
	for _, info := range infos {
		if !matches(path.Base(info.Path)) {
			continue
		}
		e := entry{Path: info.Path, Type: "file"}
		if info.Mode.Type() == fs.ModeSymlink {
			if target, err := r.Stat(info.Path); err == nil { // a link that leads nowhere stands for itself
				info = target
			}
		}
		if info.Mode.IsDir() {
			e.Type = "dir"
		}
		if counts[e.Type]++; counts[e.Type] > maxListed {
			continue
		}
		if e.Type == "file" {
			e.Size, e.Updated = new(formatSize(info.Size)), new(info.ModTime.UTC().Format(time.RFC3339))
		}
		listed = append(listed, e)
	}
	for _, kind := range [][2]string{{"file", "files"}, {"dir", "folders"}} {
		if more := counts[kind[0]] - maxListed; more > 0 {
			note := fmt.Sprintf("... and %d more %s: narrow the directory or the pattern", more, kind[1])
			listed = append(listed, entry{Path: note, Type: kind[0]})
		}
	}
	return listed
}

// nameMatcher takes a shell glob in which braces and backslashes are plain characters.
func nameMatcher(pattern string) (func(name string) bool, error) {
	switch {
	case pattern == "":
		return func(string) bool { return true }, nil
	case len(pattern) > volume.MaxPath:
		return nil, refuse("the pattern may have up to %d bytes", volume.MaxPath)
	case strings.Contains(pattern, "/"):
		return nil, refuse("the pattern %q has a slash, but is tested on names alone: give one such as *.md, with directory and recursive", pattern)
	}
	glob := strings.NewReplacer(`\`, `\\`, `{`, `\{`, `}`, `\}`).Replace(norm.NFC.String(pattern))
	if !doublestar.ValidatePattern(glob) {
		return nil, refuse(`the pattern %q has a set that is empty or not closed: write [[] for a plain "["`, pattern)
	}
	return func(name string) bool { return doublestar.MatchUnvalidated(glob, norm.NFC.String(name)) }, nil
}
