package postgres

import (
	"errors"
	"net"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/fsmount/fsmount/internal/pgtest"
	"github.com/fsmount/fsmount/store"
)

func TestTimeoutsAreOutages(t *testing.T) {
	s := open(t, pgtest.URL(t))
	for _, setting := range []string{"statement_timeout", "idle_in_transaction_session_timeout", "transaction_timeout"} {
		known := true
		err := s.with(t.Context(), func(conn *pgconn.PgConn) error {
			if known = conn.Exec(t.Context(), "BEGIN; SET LOCAL "+setting+" = 200").Close() == nil; !known {
				return nil
			}
			time.Sleep(250 * time.Millisecond)
			return conn.Exec(t.Context(), "SELECT pg_sleep(10)").Close()
		})
		if known && !errors.Is(err, store.ErrUnavailable) {
			t.Errorf("after %s: got %v, want ErrUnavailable", setting, err)
		}
	}
}

func TestSettingsOfLibpq(t *testing.T) {
	with := func(settings string) string {
		u, err := url.Parse(pgtest.URL(t))
		must(t, err)
		u.RawQuery = settings + u.RawQuery
		return u.String()
	}
	open(t, with("keepalives=1&keepalives_idle=30&gssencmode=disable&fallback_application_name=app&"))
	refused(t, with("gssencmode=require&"), nil, "gssencmode")
}

func TestOldServerIsRefused(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		server := pgproto3.NewBackend(conn, conn)
		_, _ = server.ReceiveStartupMessage()
		server.Send(&pgproto3.AuthenticationOk{})
		server.Send(&pgproto3.ParameterStatus{Name: "server_version", Value: "13.16 (Debian)"})
		server.Send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
		_ = server.Flush()
		_, _ = server.Receive()
	}()
	refused(t, "postgres://guest@"+listener.Addr().String()+"/db?sslmode=disable", nil, "needs 14 or later")
}

func TestLimitOnAMessage(t *testing.T) {
	mebibyte := [][]byte{make([]byte, 1<<20)}
	must(t, fitsMessage(slices.Repeat(mebibyte, 1000)))
	if err := fitsMessage(slices.Repeat(mebibyte, 1024)); err == nil || errors.Is(err, store.ErrUnavailable) {
		t.Errorf("got %v, want a refusal", err)
	}
}
