package pgtest

import (
	"errors"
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
max_client_conn = 500
`

// Bouncer starts PgBouncer in transaction mode, with room for a hundred
// mounts, in front of the database at url. It returns the URL that leads
// through it, and stops it when the test ends.
func Bouncer(t testing.TB, url string, poolSize int) string {
	t.Helper()
	if _, err := bouncerProgram(); err != nil {
		unavailable(t, err)
	}
	pooled, stop, err := StartBouncer(url, poolSize)
	check(t, err)
	t.Cleanup(func() { check(t, stop()) })
	return pooled
}

func bouncerProgram() (string, error) {
	if program, err := exec.LookPath("pgbouncer"); err == nil {
		return program, nil
	}
	// Debian keeps it off an ordinary user's PATH.
	return exec.LookPath("/usr/sbin/pgbouncer")
}

// StartBouncer is Bouncer outside a test.
func StartBouncer(url string, poolSize int) (pooledURL string, stop func() error, err error) {
	program, programErr := bouncerProgram()
	server, configErr := pgconn.ParseConfig(url)
	pooled, urlErr := parseURL(url)
	if err := errors.Join(programErr, configErr, urlErr); err != nil {
		return "", nil, err
	}
	h, err := newHome()
	if err != nil {
		return "", nil, err
	}
	pooled.Host, pooled.RawQuery = h.Addr(), ""

	quote := func(s string) string { return `"` + strings.ReplaceAll(s, `"`, `""`) + `"` }
	users, usersErr := h.WriteFile("users", []byte(quote(server.User)+" "+quote(server.Password)+"\n"))
	config, configErr := h.WriteFile("pgbouncer.ini", fmt.Appendf(nil, bouncerConfig, server.Host, server.Port, h.port, users, poolSize))
	if err := errors.Join(usersErr, configErr); err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(h.dir))
	}
	p, err := h.serve(func() error { return execute(pooled.String(), "SELECT 1") }, program, config)
	if err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(h.dir))
	}
	return pooled.String(), func() error { return errors.Join(p.stop(syscall.SIGQUIT), os.RemoveAll(h.dir)) }, nil
}
