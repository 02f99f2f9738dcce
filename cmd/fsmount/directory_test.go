package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPlainFolders(t *testing.T) {
	home := isolate(t)
	t.Setenv("FSMOUNT_DB", "dir:files")
	fsmount(t, 6, "usage team/a")
	if _, stderr := fsmount(t, 0, "run team/a --max-files 2 -- touch made"); !strings.Contains(stderr, "not held to the quota") {
		t.Errorf("run did not warn: %s", stderr)
	}
	fsmount(t, 127, "run team/a -- ./none")
	wantNames(t, "namespaces", "team/a")
	wantJSON(t, "usage team/a", `{"bytes":0,"files":1,"dirs":0,"maxBytes":536870912,"maxFileBytes":67108864,"maxFiles":2}`)
	for line, want := range map[string]string{
		"run team/a --read-only -- true": "unsupported", "watch team/a": "watching is unsupported",
		"fsck team/a": "checking stored data is unsupported", "gc team/a": "garbage collection is unsupported",
	} {
		if _, stderr := fsmount(t, 1, line); !strings.Contains(stderr, want) {
			t.Errorf("fsmount %s: %s", line, stderr)
		}
	}

	// As run's child has it.
	t.Setenv("FSMOUNT_DB", "")
	t.Setenv("FSMOUNT_ROOT", filepath.Join(home, "files", "team%2fa"))
	fsmount(t, 0, "mv team/a made d/moved")
	fsmount(t, 0, "usage team/a")
	fsmount(t, 3, "mkdir team/a d/e/f")
	for _, line := range []string{"mkdir other d", "limits team/a", "drop team/a --yes", "namespaces"} {
		fsmount(t, 2, line)
	}
	t.Setenv("FSMOUNT_ROOT", home)
	fsmount(t, 2, "mkdir team/a d")
	t.Setenv("FSMOUNT_WORKSPACE", "team/a")
	fsmount(t, 5, "mkdir team/a d")
	for _, path := range []string{"d", "data"} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s was made outside the workspace", path)
		}
	}

	fsmount(t, 0, "stat team/a d/moved --db dir:files")
	fsmount(t, 0, "drop team/a --yes --db dir:files")
	wantNames(t, "namespaces --db dir:files")
}
