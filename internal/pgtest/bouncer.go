package pgtest

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

const bouncerConfig = `[databases]
* = host=%s port=%d

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = trust
auth_file = %s
pool_mode = transaction
default_pool_size = %d
`

// Bouncer starts PgBouncer in transaction mode, with otherwise default
// settings, in front of the database at url. It returns the URL that leads
// through it, and stops it when the test ends.
func Bouncer(t testing.TB, url string, poolSize int) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		// Debian keeps it off an ordinary user's PATH.
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil {
		unavailable(t, err)
	}
	server, err := pgconn.ParseConfig(url)
	check(t, err)
	h, err := newHome()
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(h.dir)) })

	quote := func(s string) string { return `"` + strings.ReplaceAll(s, `"`, `""`) + `"` }
	users, err := h.WriteFile("users", []byte(quote(server.User)+" "+quote(server.Password)+"\n"))
	check(t, err)
	config, err := h.WriteFile("pgbouncer.ini", fmt.Appendf(nil, bouncerConfig, server.Host, server.Port, h.port, users, poolSize))
	check(t, err)

	pooled, err := parseURL(url)
	check(t, err)
	pooled.Host, pooled.RawQuery = h.Addr(), ""
	p, err := h.serve(func() error { return execute(pooled.String(), "SELECT 1") }, program, config)
	check(t, err)
	t.Cleanup(func() { check(t, p.stop(syscall.SIGQUIT)) })
	return pooled.String()
}
