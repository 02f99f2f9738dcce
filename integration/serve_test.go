package integration

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const serveSecret = "the secret of the servers in these tests"

func TestTwoServersAndAMountSeeOneNamespace(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, db *database) {
		h := db.host().with("FSMOUNT_SECRET=" + serveSecret)
		m := h.mount("agent/mira")
		file := filepath.Join(t.TempDir(), "secret")
		must(t, os.WriteFile(file, []byte(serveSecret+"\r\n"), 0o600))
		bearer := strings.TrimSpace(db.host().ok("token", "agent/{user_id}", "--user-id", "Mira", "--secret-file", file))
		first, second := h.fsmount("serve", "--listen", "127.0.0.1:0", "--log-level", "debug"), h.fsmount("serve", "--listen", "127.0.0.1:0")
		begin := func(server *process, method, path string, body io.Reader) (string, error) {
			base := strings.TrimSpace(server.stdout())
			request, err := http.NewRequestWithContext(t.Context(), method, base+"/v1/namespaces/agent%2Fmira/files/"+path, body)
			if err != nil {
				return "", err
			}
			request.Header.Set("Authorization", "Bearer "+bearer)
			reply, err := http.DefaultClient.Do(request)
			if err != nil {
				return "", err
			}
			defer reply.Body.Close()
			text, err := io.ReadAll(reply.Body)
			return string(text), err
		}
		first.prints("\n")
		second.prints("\n")

		// An upload that has stalled keeps neither the mount nor another server waiting.
		stalled, feed := io.Pipe()
		uploaded := make(chan error, 1)
		go func() {
			_, err := begin(first, http.MethodPut, "slow", stalled)
			uploaded <- err
		}()
		_, err := feed.Write(make([]byte, 3<<20))
		must(t, err)
		m.write("from-mount", "not yet saved")
		text, err := begin(second, http.MethodGet, "from-mount", nil)
		must(t, err)
		equal(t, "the download", text, "not yet saved")
		m.lacks("slow")

		first.signal(syscall.SIGTERM)
		must(t, feed.Close())
		must(t, <-uploaded)
		equal(t, "the size of the upload", m.stat("slow").Size, 3<<20)
		second.signal(syscall.SIGINT)
		second.exits(0)
		equal(t, "a token in the log", strings.Contains(first.exits(0, "writeFile").stderr(), bearer), false)
		m.stop()
		equal(t, "the secret in a child", strings.Contains(h.ok("run", "agent/mira", "--", "env"), serveSecret), false)
	})
}

func TestServeAndTokenNeedASecret(t *testing.T) {
	t.Parallel()
	h := newSQLite(t).host()
	for _, command := range [][]string{{"serve", "--listen", "127.0.0.1:0"}, {"token", "a"}} {
		h.with("FSMOUNT_SECRET=").fsmount(command...).exits(exitUsage, "no secret")
		h.with("FSMOUNT_SECRET=short").fsmount(command...).exits(exitUsage, "at least 32")
	}
	h.with("FSMOUNT_SECRET="+serveSecret).fsmount("token", "a", "--admin", "--read-only").exits(exitUsage, "contradict")
}
