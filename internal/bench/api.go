//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/fsmount/fsmount/namespace"
)

// apiWorkloads time single calls on files three folders deep, beside bare
// statements on a plain table of the same files. Sizes are the same at every scale.
var apiWorkloads = []workload{
	{name: "api-20", calls: smallCalls{files: 20}.measure},
	{name: "api-200k", calls: smallCalls{files: 200_000}.measure},
	{name: "api-mounted", calls: smallCalls{files: 20, mounted: true}.measure},
	{name: "api-pgbouncer", calls: smallCalls{files: 20, mounted: true}.measure, conditions: conditions{pooled: true}},
	{name: "api-commands", calls: smallCalls{files: 20, commands: true}.measure},
	{name: "api-search", calls: measureSearch},
}

// The median times of calls, in microseconds.
const (
	bareSelect    metric = "selectUs"
	bareUpsert    metric = "upsertUs"
	bareLike      metric = "ilikeUs"
	apiRead       metric = "readUs"
	apiWrite      metric = "writeUs"
	apiAppend     metric = "appendUs"
	apiSearch     metric = "searchUs"
	apiColdSearch metric = "coldSearchUs" // by a client that has nothing cached
)

type smallCalls struct {
	files    int
	mounted  bool // the namespace has a live mount
	commands bool // each call is a run of fsmount
}

func (c smallCalls) measure(ctx context.Context, v *apiVolume) (sample, error) {
	path := func(i int) string { return fmt.Sprintf("notes/%d/%d/%d.md", i/10_000, i/100%100, i) }
	text := func(i int) []byte { return fmt.Appendf(nil, "%-199d\n", i) }
	all := files{}
	for i := range c.files {
		all[path(i)] = text(i)
	}
	if err := v.fill(ctx, all); err != nil {
		return nil, err
	}
	if c.mounted {
		if err := v.mount(ctx); err != nil {
			return nil, err
		}
	}
	// Calls range over all the files, and writes keep the content, so that any read can be checked.
	pick := func(i int) int { return i * 7919 % c.files }
	check := func(i int, got []byte, err error) error {
		if err == nil && !bytes.Equal(got, text(i)) {
			return fmt.Errorf("%s holds %q", path(i), got)
		}
		return err
	}
	const log = "notes/0/0/log"
	var api fileAPI = library{v.ns}
	batches, appended := v.bench.scaled(20), []byte{}
	if c.commands {
		api, batches = commands{v.volume}, v.bench.scaled(3)
	}
	calls := []timedCall{
		{apiRead, func(i int) error {
			got, err := api.read(ctx, path(pick(i)))
			return check(pick(i), got, err)
		}},
		{apiWrite, func(i int) error { return api.write(ctx, "put", path(pick(i)), text(pick(i))) }},
		{apiAppend, func(i int) error {
			appended = append(appended, text(i)...)
			return api.write(ctx, "append", log, text(i))
		}},
	}
	if v.bare != nil {
		calls = append(calls, timedCall{bareSelect, func(i int) error {
			var got []byte
			err := v.bare.QueryRow(ctx, "SELECT content FROM plain WHERE path = $1", path(pick(i))).Scan(&got)
			return check(pick(i), got, err)
		}}, timedCall{bareUpsert, func(i int) error {
			_, err := v.bare.Exec(ctx, "INSERT INTO plain VALUES ($1, $2) ON CONFLICT (path) DO UPDATE SET content = excluded.content",
				path(pick(i)), string(text(pick(i))))
			return err
		}})
	}
	s, err := timeCalls(calls, batches, 20)
	if err != nil {
		return nil, err
	}
	got, err := api.read(ctx, log)
	if err == nil && !bytes.Equal(got, appended) {
		err = fmt.Errorf("%s holds %d bytes that are not the %d appended", log, len(got), len(appended))
	}
	return s, err
}

// measureSearch looks through 20 MB of notes for a phrase that three of them have.
func measureSearch(ctx context.Context, v *apiVolume) (sample, error) {
	const notes, noteSize, query, hits = 2000, 10_000, "quarterly walrus", 3
	texts, err := sources(ctx, notes*2, v.bench.seed)
	if err != nil {
		return nil, err
	}
	text, all := texts.asText(), files{}
	if len(text) < notes*noteSize {
		return nil, fmt.Errorf("the sources of Go have only %d bytes of text", len(text))
	}
	for i := range notes {
		note := strings.ToValidUTF8(text[i*noteSize:][:noteSize], "")
		if (i+1)%(notes/hits) == 0 {
			note += "The Quarterly Walrus\n"
		}
		all[fmt.Sprintf("notes/%d/%d/%d.md", i/500, i/50%10, i)] = []byte(note)
	}
	if err := v.fill(ctx, all); err != nil {
		return nil, err
	}
	check := func(found int, err error) error {
		if err == nil && found != hits {
			return fmt.Errorf("found %d notes, want %d", found, hits)
		}
		return err
	}
	search := func(ns *namespace.Namespace) error {
		matches, err := ns.Search(ctx, query, "", 10)
		return check(len(matches), err)
	}
	calls := []timedCall{
		{apiSearch, func(int) error { return search(v.ns) }},
		{apiColdSearch, func(int) error { return v.withNamespace(ctx, search) }},
	}
	if v.bare != nil {
		calls = append(calls, timedCall{bareLike, func(int) error {
			tag, err := v.bare.Exec(ctx, "SELECT path FROM plain WHERE content ILIKE $1", "%"+query+"%")
			return check(int(tag.RowsAffected()), err)
		}})
	}
	return timeCalls(calls, v.bench.scaled(7), 1)
}
