package main

import (
	"strings"
	"testing"
)

func TestToolFlagsThatAreRefused(t *testing.T) {
	isolate(t)
	for line, want := range map[string]string{
		"mcp a/{user_id}":                                           "give --user-id",
		"mcp a --read-only --allow-delete":                          "contradict",
		"mcp a --read-only --include-tools write_file":              "changes files",
		"mcp a --read-only --max-files 1":                           "cannot set limits",
		"mcp a --include-tools delete_file":                         "only with --allow-delete",
		"mcp a --include-tools=":                                    "is empty",
		"mcp a --exclude-tools rm":                                  "choose from read_file",
		"mcp a --include-tools read_file --exclude-tools read_file": "no tool is left",
		"mcp a --tool-prefix a/b":                                   "ASCII letters",
		"instructions --mount=":                                     "is empty",
	} {
		if _, stderr := fsmount(t, 2, line); !strings.Contains(stderr, want) {
			t.Errorf("fsmount %s: want %q, got %s", line, want, stderr)
		}
	}
}

func TestInstructions(t *testing.T) {
	for flags, want := range map[string][2]string{
		"":                       {"replace_lines", "cannot change"},
		"--read-only":            {"search_content", "archive/"},
		"--mount /w":             {`"/w"`, "read_file"},
		"--mount /w --read-only": {"cannot change", "archive/"},
		"--json":                 {`{"instructions":"You have`, "\n- "},
	} {
		if got, _ := fsmount(t, 0, "instructions "+flags); !strings.Contains(got, want[0]) || strings.Contains(got, want[1]) {
			t.Errorf("instructions %s: want %q and no %q, got\n%s", flags, want[0], want[1], got)
		}
	}
}
