//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/fsmount/fsmount/namespace"
)

// An apiVolume is a volume that is not mounted, reached through the file API.
type apiVolume struct {
	*volume
	ns *namespace.Namespace
	// bare is pgx on the same route to the same database; nil for SQLite.
	bare *pgx.Conn
}

func (v *volume) measureCalls(ctx context.Context, w workload) (s sample, err error) {
	if err := v.unmount(); err != nil {
		return nil, err
	}
	api := &apiVolume{volume: v}
	if v.target.usesPostgres {
		config, err := pgx.ParseConfig(v.url)
		if err != nil {
			return nil, err
		}
		if v.pooled { // the default needs prepared statements
			config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
		}
		if api.bare, err = pgx.ConnectConfig(ctx, config); err != nil {
			return nil, err
		}
		defer api.bare.Close(ctx)
	}
	err = v.withNamespace(ctx, func(ns *namespace.Namespace) (err error) {
		api.ns = ns
		s, err = w.calls(ctx, api)
		return err
	})
	return s, err
}

func (v *volume) withNamespace(ctx context.Context, use func(*namespace.Namespace) error) error {
	db, err := namespace.Open(ctx, v.fsmountDB(), namespace.Options{})
	if err != nil {
		return err
	}
	return errors.Join(use(db.Namespace(namespace.StoredName("bench"))), db.Close())
}

// fill puts the same files in the namespace and in the table "plain".
func (v *apiVolume) fill(ctx context.Context, all files) error {
	paths := slices.Sorted(maps.Keys(all))
	// Another client writes them, so that the one that is timed starts with nothing cached.
	err := v.withNamespace(ctx, func(ns *namespace.Namespace) (err error) {
		for some := range slices.Chunk(paths, 10_000) {
			err = errors.Join(err, ns.Update(ctx, namespace.Hint{}, func(w *namespace.Writer) (err error) {
				for i := 0; i < len(some) && err == nil; i++ {
					err = w.Put(some[i], namespace.Bytes(all[some[i]]))
				}
				return err
			}))
		}
		return err
	})
	if err != nil || v.bare == nil {
		return err
	}
	if _, err := v.bare.Exec(ctx, "CREATE TABLE plain (path text PRIMARY KEY, content text NOT NULL)"); err != nil {
		return err
	}
	rows := pgx.CopyFromSlice(len(paths), func(i int) ([]any, error) { return []any{paths[i], string(all[paths[i]])}, nil })
	if _, err := v.bare.CopyFrom(ctx, pgx.Identifier{"plain"}, []string{"path", "content"}, rows); err != nil {
		return err
	}
	if len(paths) > 1000 { // or autovacuum would do it during the timing
		_, err = v.bare.Exec(ctx, "VACUUM ANALYZE")
	}
	return err
}

// asText joins the files that are text.
func (f files) asText() string {
	var text strings.Builder
	for _, path := range slices.Sorted(maps.Keys(f)) {
		if utf8.Valid(f[path]) && !namespace.IsBinary(f[path]) {
			text.Write(f[path])
		}
	}
	return text.String()
}

// A timedCall is made again and again, with a rising number.
type timedCall struct {
	metric
	call func(i int) error
}

// timeCalls has the calls take turns, a batch at a time, so that all meet the
// same conditions. It returns their medians, leaving out a first batch of each.
func timeCalls(calls []timedCall, batches, size int) (sample, error) {
	times, start := map[metric][]float64{}, time.Now()
	for batch := range batches + 1 {
		for _, c := range calls {
			for i := range size {
				began := time.Now()
				if err := c.call(batch*size + i); err != nil {
					return nil, fmt.Errorf("%s: %w", c.metric, err)
				}
				times[c.metric] = append(times[c.metric], 1000*milliseconds(time.Since(began)))
			}
		}
	}
	s := sample{elapsed: milliseconds(time.Since(start))}
	for m, values := range times {
		s[m] = median(values[size:])
	}
	return s, nil
}

// A fileAPI is a way to make the small calls. The verb of a write is "put" or "append".
type fileAPI interface {
	read(ctx context.Context, path string) ([]byte, error)
	write(ctx context.Context, verb, path string, data []byte) error
}

type library struct{ ns *namespace.Namespace }

func (l library) read(ctx context.Context, path string) ([]byte, error) { return l.ns.Read(ctx, path) }

func (l library) write(ctx context.Context, verb, path string, data []byte) (err error) {
	if verb == "append" {
		_, err = l.ns.Append(ctx, path, data)
	} else {
		_, err = l.ns.Write(ctx, path, data)
	}
	return err
}

type commands struct{ *volume }

func (c commands) read(ctx context.Context, path string) ([]byte, error) {
	return command(ctx, c.bench.fsmount, "cat", "bench", path, "--db", c.fsmountDB()).Output()
}

func (c commands) write(ctx context.Context, verb, path string, data []byte) error {
	cmd := command(ctx, c.bench.fsmount, verb, "bench", path, "--db", c.fsmountDB())
	cmd.Stdin = bytes.NewReader(data)
	_, err := capture(cmd, verb)
	return err
}
