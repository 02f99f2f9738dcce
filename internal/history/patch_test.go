package history

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fsmount/fsmount/store"
)

func TestRandomEditsApplyWithGit(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	lines := []string{"a\n", "b\n", "c\r\n", "\n", "-- x\n", "++ y\n", "\\ z\n", "\xff\n", "é\n", "no end"}
	file := &store.Inode{Mode: store.TypeRegular}
	var patch strings.Builder
	want := map[string]string{}
	for i := range 400 {
		var before, after strings.Builder
		rarity := 2 + random.IntN(20)
		for range random.IntN([]int{4, 60, 2000}[i%3]) {
			line := lines[random.IntN(len(lines))]
			if random.IntN(rarity) > 0 {
				before.WriteString(line)
			}
			if random.IntN(rarity) > 0 {
				after.WriteString(line)
			}
		}
		name := fmt.Sprint(i)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(before.String()), 0o644); err != nil {
			t.Fatal(err)
		}
		patch.WriteString(gitPatch(&Change{Path: name, old: file, new: file}, before.String(), after.String()))
		want[name] = after.String()
	}
	git := exec.Command("git", "apply", "--whitespace=nowarn")
	git.Dir, git.Stdin = dir, strings.NewReader(patch.String())
	git.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES="+filepath.Dir(dir))
	if out, err := git.CombinedOutput(); err != nil {
		t.Fatalf("git apply: %v\n%.2000s", err, out)
	}
	for name, text := range want {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != text {
			t.Fatalf("file %s holds %.200q, %v; want %.200q", name, got, err, text)
		}
	}
}

func TestManyEditsShowOnlyTheirLines(t *testing.T) {
	var before, after strings.Builder
	for i := range 3000 {
		fmt.Fprintln(&before, i)
		if i%10 != 0 {
			fmt.Fprintln(&after, i)
		}
	}
	file := &store.Inode{Mode: store.TypeRegular}
	_, hunks, _ := strings.Cut(gitPatch(&Change{Path: "f", old: file, new: file}, before.String(), after.String()), "@@")
	if removed, added := strings.Count(hunks, "\n-"), strings.Count(hunks, "\n+"); removed != 300 || added != 0 {
		t.Errorf("%d lines are shown as removed and %d as added, want 300 and 0", removed, added)
	}
}
