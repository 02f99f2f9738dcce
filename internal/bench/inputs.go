//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
)

// inputs make, under $IN, what the workloads copy from and compare with.
var inputs = map[string]func(*bench, context.Context) error{
	"tree":       (*bench).makeTree,
	"big":        (*bench).makeBig,
	"repository": (*bench).makeRepository,
	"npm":        (*bench).makeNpmProject,
	"go":         (*bench).makeGoProject,
	"c":          (*bench).makeCProject,
}

// makeInputs makes only those that are needed, so a short run starts at once.
func (b *bench) makeInputs(ctx context.Context, workloads []workload) error {
	needed := map[string]bool{}
	for _, w := range workloads {
		for needed[w.input] = true; w.after != ""; needed[w.input] = true {
			w = workloadNamed(w.after)
		}
	}
	for name, build := range inputs {
		if !needed[name] {
			continue
		}
		if err := build(b, ctx); err != nil {
			return fmt.Errorf("make the input %q: %w", name, err)
		}
	}
	return nil
}

// lay writes files into a folder of $IN, then runs a script in that folder.
func (b *bench) lay(ctx context.Context, folder string, f files, script string) error {
	if err := f.write(b.path("in", folder)); err != nil {
		return err
	}
	_, err := b.shell(ctx, b.path("in", folder), script)
	return err
}

func (b *bench) makeTree(ctx context.Context) error {
	tree, err := sources(ctx, b.scaled(3000), b.seed)
	if err != nil {
		return err
	}
	b.tree = tree.String()
	return b.lay(ctx, "tree", tree, `cd ..; tar --sort=name -cf tree.tar tree`)
}

func (b *bench) makeBig(context.Context) error {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], b.seed)
	content := make([]byte, b.scaled(60)<<20)
	_, _ = rand.NewChaCha8(seed).Read(content) // never fails
	return os.WriteFile(b.path("in", "big"), content, 0o644)
}

// makeRepository makes two branches of different, overlapping files.
func (b *bench) makeRepository(ctx context.Context) error {
	for i, script := range []string{
		`git init -q; git add -A; git commit -qm first; git branch other; git rm -rq .`,
		`git add -A; git commit -qm second; git gc -q`,
	} {
		tree, err := sources(ctx, b.scaled(6000), b.seed+uint64(i)+1)
		if err != nil {
			return err
		}
		if err := b.lay(ctx, "repository", tree, script); err != nil {
			return err
		}
	}
	return nil
}

// makeNpmProject packs source files into local tarballs, so that npm needs no
// registry. What it should unpack stays in $IN/node_modules.
func (b *bench) makeNpmProject(ctx context.Context) error {
	const filesPerPackage = 20
	tree, err := sources(ctx, b.scaled(200)*filesPerPackage, b.seed+3)
	if err != nil {
		return err
	}
	modules := files{}
	for i, path := range slices.Sorted(maps.Keys(tree)) {
		name := fmt.Sprint("package-", i/filesPerPackage)
		modules[name+"/package.json"] = fmt.Appendf(nil, `{"name": %q, "version": "1.0.0"}`, name)
		modules[name+"/"+path] = tree[path]
	}
	return b.lay(ctx, "node_modules", modules, `
		mkdir -p ../npm/packs
		for name in *; do tar -czf "../npm/packs/$name.tgz" "$name"; done
		cd ../npm; echo '{"name": "app"}' >package.json
		npm install --package-lock-only ./packs/*.tgz`)
}

// makeGoProject imports enough of the standard library to fill a build cache.
func (b *bench) makeGoProject(context.Context) error {
	const program = `package main
import ("encoding/json"; _ "go/format"; "os"; _ "text/template")
func main() { json.NewEncoder(os.Stdout).Encode("hello") }
`
	return files{"main.go": []byte(program)}.write(b.path("in", "go"))
}

// makeCProject makes a program that succeeds only if all its units were linked.
func (b *bench) makeCProject(context.Context) error {
	units := b.scaled(200)
	project := files{
		"Makefile": []byte("CFLAGS = -O1 -MMD\nprogram: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) -o $@ $^\n"),
		"units.h":  []byte("#include <stdio.h>\n#include <stdlib.h>\nextern int linked;\n"),
		"main.c":   fmt.Appendf(nil, "int linked;\nint main(void) { return linked != %d; }\n", units),
	}
	for i := range units {
		project[fmt.Sprintf("unit%d.c", i)] = fmt.Appendf(nil,
			"#include \"units.h\"\n__attribute__((constructor)) void unit%d(void) { linked++; }\n", i)
	}
	return project.write(b.path("in", "c"))
}
