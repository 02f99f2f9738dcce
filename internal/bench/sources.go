//go:build linux

package main

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The range of sizes that gives files of about 13 kB on average.
const smallestSource, largestSource = 1000, 300_000

// files maps relative paths to contents.
type files map[string][]byte

// sources picks n files from the sources of the installed Go, by whole folders
// in an order that the seed decides, so that the tree keeps a natural shape.
func sources(ctx context.Context, n int, seed uint64) (files, error) {
	goroot, err := output(ctx, "go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	src := os.DirFS(filepath.Join(goroot, "src"))
	byFolder := map[string][]string{}
	err = fs.WalkDir(src, ".", func(path string, entry fs.DirEntry, err error) error {
		// Dot files would change what git and rg do.
		if err != nil || !entry.Type().IsRegular() || strings.Contains("/"+path, "/.") {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Size() >= smallestSource && info.Size() < largestSource {
			byFolder[filepath.Dir(path)] = append(byFolder[filepath.Dir(path)], path)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	folders := slices.Sorted(maps.Keys(byFolder))
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(folders), func(i, j int) { folders[i], folders[j] = folders[j], folders[i] })
	var paths []string
	for _, folder := range folders {
		paths = append(paths, byFolder[folder]...)
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no sources to take the inputs from", goroot)
	}

	picked := files{}
	for i := range n {
		path := paths[i%len(paths)]
		content, err := fs.ReadFile(src, path)
		if err != nil {
			return nil, err
		}
		// A repeat differs from its original, so that nothing can share them.
		if lap := i / len(paths); lap > 0 {
			path, content = fmt.Sprintf("copy%d/%s", lap, path), fmt.Appendf(nil, "// copy %d\n%s", lap, content)
		}
		picked[path] = content
	}
	return picked, nil
}

func (f files) write(dir string) error {
	for name, content := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (f files) String() string {
	size := 0
	for _, content := range f {
		size += len(content)
	}
	return fmt.Sprintf("%d files, %.1f MiB", len(f), float64(size)/(1<<20))
}
