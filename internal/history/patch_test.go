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
		text, err := gitPatch(&Change{Path: name, old: file, new: file}, before.String(), after.String())
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), []byte(before.String()), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		patch.WriteString(text)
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
