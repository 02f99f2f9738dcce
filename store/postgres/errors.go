package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fsmount/fsmount/store"
)

// The SQLSTATEs that our own functions raise.
const (
	codeStageLost = "FS001"
	codeNotFound  = "FS002"
)

// refusals are the answers of functions that decline without raising an error,
// which would fill the server's log with what is only contention.
var refusals = map[string]error{
	"missing": store.ErrNotFound,
	"exists":  store.ErrExists,
	"fenced":  store.ErrFenced,
	"moved":   store.ErrMoved,
	"gone":    store.ErrGone,
}

func hasCode(err error, codes ...string) bool {
	var server *pgconn.PgError
	return errors.As(err, &server) && slices.Contains(codes, server.Code)
}

// isDuplicateIn goes by prefix, since the server names the partition if there is one.
func isDuplicateIn(err error, table string) bool {
	var server *pgconn.PgError
	return errors.As(err, &server) && server.Code == pgerrcode.UniqueViolation && strings.HasPrefix(server.TableName, table)
}

// classify wraps err in the store's error for its SQLSTATE. One that has no
// SQLSTATE came from the network.
func classify(err error) error {
	var server *pgconn.PgError
	var certificate *tls.CertificateVerificationError
	switch {
	case err == nil, errors.Is(err, context.Canceled), errors.As(err, &certificate):
		return err
	case !errors.As(err, &server), isPassing(server.Code):
		return fmt.Errorf("%w: %w", store.ErrUnavailable, err)
	case server.Code == codeStageLost:
		return store.ErrStageLost
	case server.Code == codeNotFound:
		return store.ErrNotFound
	case server.Code == pgerrcode.InsufficientPrivilege:
		return fmt.Errorf("%w: %w", store.ErrDenied, err)
	}
	return err
}

func isPassing(code string) bool {
	return pgerrcode.IsConnectionException(code) ||
		pgerrcode.IsInsufficientResources(code) ||
		pgerrcode.IsOperatorIntervention(code) ||
		pgerrcode.IsTransactionRollback(code) ||
		pgerrcode.IsSystemError(code) ||
		code == pgerrcode.ReadOnlySQLTransaction ||
		code == pgerrcode.LockNotAvailable
}
