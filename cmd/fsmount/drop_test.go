package main

import (
	"strings"
	"testing"
)

func TestDropNamesOnlyTheForksThatRemain(t *testing.T) {
	isolate(t)
	for _, line := range []string{"mkdir team/a d", "mkdir team/alone d", "fork team/a team/b", "fork team/a kept", "fork kept last"} {
		fsmount(t, 0, line)
	}
	wantJSON(t, "drop --prefix team --yes",
		`[{"name":"team/a","forks":["kept","last"]},{"name":"team/alone"},{"name":"team/b","forks":["kept","last"]}]`)
	if _, stderr := fsmount(t, 0, "drop kept --yes"); !strings.Contains(stderr, "still held by last") {
		t.Errorf("drop said %q", stderr)
	}
	wantNames(t, "namespaces", "last")
}
