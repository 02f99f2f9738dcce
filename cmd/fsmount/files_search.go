package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fsmount/fsmount/namespace"
)

func searchCommand(a *app) *cobra.Command {
	limit := int64(10)
	cmd := a.fileCommand(&cobra.Command{
		Use:   "search NS QUERY [DIR]",
		Short: "Find text in files",
		Long: `Find QUERY, literally and whatever its case, in the text files under DIR or the root.
It shows the first hit in each file, in path order. Binary files are skipped.`,
		Example: "  fsmount search notes 'release date'\n  fsmount search notes todo archive --limit 100 --json",
	}, []string{"QUERY", "[DIR]"}, func(c fileCall) error {
		matches, err := c.ns.Search(c.ctx, c.args[0], c.args[1], int(limit))
		if err != nil {
			return err
		}
		var rows [][]string
		for _, m := range matches {
			rows = append(rows, []string{fmt.Sprintf("%s:%d: %s", m.Path, m.Line, strings.Join(strings.Fields(m.Snippet), " "))})
		}
		if !a.json && len(matches) > 0 && int64(len(matches)) == limit {
			defer a.warn("there may be more: raise --limit to see them")
		}
		return a.report(append([]namespace.Match{}, matches...), rows...)
	})
	parsedFlag(cmd.Flags(), &limit, "limit", parseNumber, "show the first `N` files (default 10)")
	return cmd
}

// mostRecordBytes bounds the input of contains.
const mostRecordBytes = 8 << 20

func containsCommand(a *app) *cobra.Command {
	return a.fileCommand(&cobra.Command{
		Use:   "contains NS [DIR]",
		Short: "Say which lines of stdin are lines of some file",
		Long: `Look for each line of stdin, up to 200, as a whole line of the text files under DIR
or the root. Case counts, and line ends do not.`,
		Example: "  fsmount contains notes seen < urls.txt\n  fsmount contains notes --json < urls.txt | jq -r '.missing[]'",
	}, []string{"[DIR]"}, func(c fileCall) error {
		input, err := io.ReadAll(io.LimitReader(c.stdin(), mostRecordBytes+1))
		if err != nil {
			return err
		}
		if len(input) > mostRecordBytes {
			return fmt.Errorf("%w: at most %s can be looked up at once: divide the input", namespace.ErrBadRecord, formatBytes(mostRecordBytes))
		}
		// One more than is allowed is enough to be refused.
		records := strings.SplitN(strings.TrimSuffix(string(input), "\n"), "\n", namespace.MaxRecords+1)
		presence, err := c.ns.Contains(c.ctx, records, c.args[0])
		if err != nil {
			return err
		}
		return a.report(presence, slices.Concat(labelled("found", presence.Found), labelled("missing", presence.Missing))...)
	})
}

func labelled(label string, records []string) (rows [][]string) {
	for _, record := range records {
		rows = append(rows, []string{label, record})
	}
	return rows
}
