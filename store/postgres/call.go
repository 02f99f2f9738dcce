package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/fsmount/fsmount/store"
)

// binaryFormat applies to every parameter or column.
var binaryFormat = []int16{pgtype.BinaryFormatCode}

// readCommitted overrides a stricter default, under which a function that had
// waited for a lock would not see what its holder did: collection would miss a
// new fork, and delete its content. It lasts for one transaction.
const readCommitted = "SET transaction_isolation = 'read committed'"

// call runs one of our functions and returns what it answered.
func (s *Store) call(ctx context.Context, function string, args ...any) (*reply, error) {
	sql := []byte("SELECT * FROM fsmount." + function + "(")
	for i := range args {
		sql = append(strconv.AppendInt(append(sql, '$'), int64(i+1), 10), ',')
	}
	sql[len(sql)-1] = ')'
	return s.query(ctx, string(sql), args...)
}

// callLocking is call for a function that locks id's row, which a frozen client may be holding.
func (s *Store) callLocking(ctx context.Context, function string, id store.ID, args ...any) (*reply, error) {
	r, err := s.call(ctx, function, append([]any{id.Family, id.Namespace}, args...)...)
	if err == nil {
		s.standby.Store(false) // it has been promoted
	}
	return r, s.unblock(ctx, err, id, "")
}

// unblock follows a lock timeout by ending the frozen client that may have
// caused it, so that the caller's next attempt gets through.
func (s *Store) unblock(ctx context.Context, err error, id store.ID, stage string) error {
	if hasCode(err, pgerrcode.LockNotAvailable) {
		if _, failed := s.call(ctx, "unblock", id.Family, id.Namespace, stage); errors.Is(failed, store.ErrDenied) {
			return fmt.Errorf("%w; a frozen client of another role holds the lock", err)
		}
	}
	return err
}

// query runs a statement that selects rows of type fsmount.reply. pgx's own
// modes either always prepare it, or describe it in a further round trip, or send text.
func (s *Store) query(ctx context.Context, sql string, args ...any) (*reply, error) {
	values, types := make([][]byte, len(args)), make([]uint32, len(args))
	for i, arg := range args {
		values[i], types[i] = encode(arg)
	}
	r := &reply{}
	if err := fitsMessage(values); err != nil {
		return r, err
	}
	err := s.with(ctx, func(conn *pgconn.PgConn) error {
		habits := habitsOf(conn)
		prepared, err := habits.statement(ctx, conn, sql, types)
		if err != nil {
			return err
		}
		var batch pgconn.Batch
		if !habits.readsCommitted {
			batch.ExecParams(readCommitted, nil, nil, nil, nil)
		}
		if prepared != nil {
			batch.ExecStatement(prepared, values, binaryFormat, binaryFormat)
		} else {
			batch.ExecParams(sql, values, types, binaryFormat, binaryFormat)
		}
		results := conn.ExecBatch(ctx, &batch)
		for results.NextResult() {
			rows := results.ResultReader()
			for rows.NextRow() {
				r.add(rows.Values())
			}
			_, _ = rows.Close() // results keeps the error
		}
		return results.Close()
	})
	if err == nil {
		err = r.refusal
	}
	return r, err
}

// maxArguments leaves some room under Postgres's limit of 1 GiB on a message.
const maxArguments = 1000 << 20

// fitsMessage refuses what pgx would fail to send, with an error that looks like the network's.
func fitsMessage(values [][]byte) error {
	var size int64
	for _, value := range values {
		size += int64(len(value))
	}
	if size > maxArguments {
		return fmt.Errorf("the change has %d MiB of names and attributes, and Postgres takes %d MiB at once: make it in parts", size>>20, maxArguments>>20)
	}
	return nil
}

// encode returns an argument in Postgres's binary format, and its type.
func encode(arg any) ([]byte, uint32) {
	switch v := arg.(type) {
	case int64:
		return appendInt(nil, v), pgtype.Int8OID
	case time.Duration:
		return encode(v.Milliseconds())
	case bool:
		if v {
			return []byte{1}, pgtype.BoolOID
		}
		return []byte{0}, pgtype.BoolOID
	case string:
		return append([]byte{}, v...), pgtype.TextOID
	case []byte:
		return append([]byte{}, v...), pgtype.ByteaOID
	case store.Token:
		return v[:], pgtype.UUIDOID
	case []int64:
		return encodeArray(v, pgtype.Int8OID, 8*len(v), appendInt), pgtype.Int8ArrayOID
	case []store.Ino:
		return encodeArray(v, pgtype.Int8OID, 8*len(v), appendInt), pgtype.Int8ArrayOID
	case []store.Token:
		return encodeArray(v, pgtype.UUIDOID, 16*len(v), func(b []byte, t store.Token) []byte { return append(b, t[:]...) }), pgtype.UUIDArrayOID
	case []string:
		return encodeBytesArray(v), pgtype.ByteaArrayOID
	case [][]byte:
		return encodeBytesArray(v), pgtype.ByteaArrayOID
	}
	panic(fmt.Sprintf("postgres: no encoding for %T", arg))
}

func appendInt[T ~int64](b []byte, v T) []byte { return binary.BigEndian.AppendUint64(b, uint64(v)) }

func encodeBytesArray[T string | []byte](items []T) []byte {
	size := 0
	for _, item := range items {
		size += len(item)
	}
	return encodeArray(items, pgtype.ByteaOID, size, func(b []byte, item T) []byte { return append(b, item...) })
}

const arrayHeader = 20

// encodeArray does without pgtype's reflection, which costs more than the rest of a large commit's encoding.
func encodeArray[T any](items []T, element uint32, size int, appendItem func([]byte, T) []byte) []byte {
	b := make([]byte, 0, arrayHeader+4*len(items)+size)
	for _, word := range [...]uint32{1, 0, element, uint32(len(items)), 1} { // dimensions, nulls, type, length, lower bound
		b = binary.BigEndian.AppendUint32(b, word)
	}
	for _, item := range items {
		start := len(b) + 4
		b = appendItem(b[:start], item)
		binary.BigEndian.PutUint32(b[start-4:], uint32(len(b)-start))
	}
	return b
}
