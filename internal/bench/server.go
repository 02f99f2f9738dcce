//go:build linux

package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fsmount/fsmount/internal/bench/relay"
	"github.com/fsmount/fsmount/internal/pgtest"
)

// A server is the Postgres that the targets take turns on.
type server struct {
	url     string
	cluster *pgtest.Cluster // nil for a server that the user named
	conn    *pgx.Conn
	delay   time.Duration // what a relay must add to its own cost to reach --rtt
	// Measured round trips of an empty query.
	direct, relayed time.Duration
}

// startServer returns a server to close, even with an error.
func startServer(ctx context.Context, url string, rtt time.Duration) (s *server, err error) {
	s = &server{url: url}
	if url == "" {
		if s.cluster, err = pgtest.NewCluster(); err != nil {
			return s, err
		}
		s.url = s.cluster.URL()
	}
	if s.conn, err = pgx.Connect(ctx, s.url); err != nil {
		return s, err
	}
	if s.cluster != nil {
		if err := s.breakIn(ctx); err != nil {
			return s, err
		}
	}
	if s.direct, err = ping(ctx, s.url); err != nil || rtt == 0 {
		return s, err
	}
	return s, s.calibrate(ctx, rtt)
}

// breakIn leaves a new server with WAL files to reuse, as one in service has. Otherwise whichever target came first would pay for making them.
func (s *server) breakIn(ctx context.Context) error {
	_, err := s.conn.Exec(ctx, "SELECT count(pg_logical_emit_message(false, 'bench', repeat('x', 1 << 20))) FROM generate_series(1, 400); CHECKPOINT")
	return err
}

// calibrate takes the relay's own cost off its delay, and measures the result.
func (s *server) calibrate(ctx context.Context, rtt time.Duration) error {
	r, err := relay.Start(s.url)
	if err != nil {
		return err
	}
	defer r.Close()
	r.SetDelay(rtt)
	uncorrected, err := ping(ctx, r.URL)
	if err != nil {
		return err
	}
	s.delay = rtt - max(0, uncorrected-s.direct-rtt)
	r.SetDelay(s.delay)
	s.relayed, err = ping(ctx, r.URL)
	return err
}

// ping measures the median round trip.
func ping(ctx context.Context, url string) (time.Duration, error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	trips := make([]time.Duration, 101)
	for i := range trips {
		start := time.Now()
		if err := conn.Ping(ctx); err != nil {
			return 0, err
		}
		trips[i] = time.Since(start)
	}
	slices.Sort(trips)
	return trips[len(trips)/2], nil
}

// walBytes is how much WAL the whole server has ever written.
func (s *server) walBytes(ctx context.Context) (n float64, err error) {
	err = s.conn.QueryRow(ctx, "SELECT (pg_current_wal_insert_lsn() - '0/0')::float8").Scan(&n)
	return n, err
}

func (s *server) close() error {
	var err error
	if s.conn != nil {
		err = s.conn.Close(context.Background())
	}
	if s.cluster != nil {
		err = errors.Join(err, s.cluster.Close())
	}
	return err
}
