package integration

import "testing"

func TestRunSaysWhenItsLabelIsNotUsed(t *testing.T) {
	t.Parallel()
	h := newSQLite(t).host()
	m := h.mount("ns", "--label", "sidecar")
	h.fsmount("run", "ns", "--label", "turn-9", "--", "true").exits(0, "--label has no effect")
	equal(t, "messages with the same label", h.fsmount("run", "ns", "--label", "sidecar", "--", "true").exits(0).stderr(), "")
	m.stop()
}
