package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// besideServer starts fsmount serve, and returns a host whose programs can reach it.
func besideServer(db *database) *host {
	db.t.Helper()
	h := db.host().with("FSMOUNT_SECRET="+strings.Repeat("clients ", 4)+"!", "PYTHONDONTWRITEBYTECODE=1", "PYTHONUTF8=1")
	url := h.fsmount("serve", "--listen", "127.0.0.1:0").prints("\n").stdout()
	return h.with("FSMOUNT_URL=" + strings.TrimSpace(url))
}

func inCheckout(t *testing.T, path string) string {
	t.Helper()
	absolute, err := filepath.Abs(filepath.Join("..", path))
	must(t, err)
	return absolute
}

func TestPythonClient(t *testing.T) {
	t.Parallel()
	h := besideServer(newPostgres(t))
	h.exec("python3", "-m", "venv", "venv").output()
	python := filepath.Join(h.home, "venv/bin/python")
	h.exec(python, "-m", "pip", "install", "--no-index", "--no-compile", inCheckout(t, "clients/python")).output()
	equal(t, "the installed package is typed", h.exec(python, "-c",
		"import fsmount, os; print(os.path.exists(fsmount.__path__[0] + '/py.typed'))").output(), "True\n")
	h.exec(python, "-W", "error", "-m", "unittest", "discover", "-s", inCheckout(t, "clients/python/tests")).exits(0, "\nOK\n")
}

func TestTypeScriptClient(t *testing.T) {
	t.Parallel()
	h := besideServer(newSQLite(t))
	must(t, os.WriteFile(filepath.Join(h.home, "package.json"), []byte(`{"type": "module"}`), 0o644))
	h.exec("npm", "install", "--offline", "--no-audit", "--install-links", inCheckout(t, "clients/typescript")).output()
	must(t, os.CopyFS(filepath.Join(h.home, "test"), os.DirFS(inCheckout(t, "clients/typescript/test"))))
	mentions(t, h.exec("node", "--test-reporter=tap", "test/fs.test.js").output(), "# fail 0\n")
}

func TestCSVExample(t *testing.T) {
	t.Parallel()
	h := besideServer(newPostgres(t)).with("PYTHONPATH=" + inCheckout(t, "clients/python/src"))
	app := inCheckout(t, "examples/csv_report/app.py")
	shown := h.exec("python3", app, inCheckout(t, "examples/csv_report/sales.csv"), "totals.csv").output()
	mentions(t, shown, "added results/totals.csv\n", "+++ b/results/totals.csv\n", "+North,140.00\n")
	equal(t, "the download", contentOf(filepath.Join(h.home, "totals.csv")), "region,total\nNorth,140.00\nSüd,85.75\n東京,42.25\n")
	h.exec("python3", app, app, "none.csv", "--user", "../other").exits(exitFailure, "bad user_id")
}
