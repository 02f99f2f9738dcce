package relay

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fsmount/fsmount/internal/pgtest"
)

func TestScannerIgnoresBodiesAndCuts(t *testing.T) {
	const ready = "Z\x00\x00\x00\x05I"
	stream := []byte(ready + "D\x00\x00\x00\x0a" + ready + "1\x00\x00\x00\x04" + ready)
	for size := 1; size <= len(stream); size++ {
		var s scanner
		var count int64
		for chunk := range slices.Chunk(stream, size) {
			count += s.countReady(chunk)
		}
		if count != 2 {
			t.Errorf("in chunks of %d: counted %d, want 2", size, count)
		}
	}
}

func TestRelayDelaysLimitsAndCounts(t *testing.T) {
	r, err := Start(pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	conn, err := pgx.Connect(t.Context(), r.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())

	const least = 50 * time.Millisecond
	echo := func(text string) {
		t.Helper()
		var got string
		start, before := time.Now(), r.RoundTrips()
		if err := conn.QueryRow(t.Context(), "SELECT $1::text", pgx.QueryExecModeExec, text).Scan(&got); err != nil {
			t.Fatal(err)
		}
		if took, trips := time.Since(start), r.RoundTrips()-before; got != text || took < least || trips != 1 {
			t.Errorf("echoed %d of %d bytes in %v and %d round trips, want at least %v and 1", len(got), len(text), took, trips, least)
		}
	}
	r.SetDelay(least)
	echo("delayed")
	r.SetDelay(0)
	r.SetRate(20 << 20)
	echo(strings.Repeat("Z", 1<<20))
}
