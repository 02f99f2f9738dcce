package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// report prints a result: value under --json, and otherwise rows, in aligned columns.
func (a *app) report(value any, rows ...[]string) error {
	if a.json {
		encoder := json.NewEncoder(a.stdout)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(cell)
		}
		if _, err := fmt.Fprintln(table, strings.Join(cells, "\t")); err != nil {
			return err
		}
	}
	return table.Flush()
}

// withHeader puts a header over rows, unless there are none.
func withHeader(rows [][]string, header ...string) [][]string {
	if len(rows) == 0 {
		return nil
	}
	return append([][]string{header}, rows...)
}

// warn prints a message, which may have several lines, to stderr.
func (a *app) warn(message string) {
	// A URL typed in the wrong place comes back in the complaint about it.
	message = regexp.MustCompile(`(://[^\s:/@]*:)\S*@`).ReplaceAllString(message, "${1}xxxxx@")
	message = regexp.MustCompile(`(?i)(password=)[^\s&"]+`).ReplaceAllString(message, "${1}xxxxx")
	prefix := "fsmount: "
	for line := range strings.Lines(message) {
		fmt.Fprintln(a.stderr, prefix+printable(strings.Trim(line, "\t\n")))
		prefix = "  "
	}
}

// printable escapes control characters and bytes that are not UTF-8, so that
// stored text cannot drive a terminal or forge a line.
func printable(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if unicode.IsControl(r) || r == utf8.RuneError && size == 1 {
			piece = strings.Trim(strconv.Quote(piece), `"`)
		}
		b.WriteString(piece)
		text = text[size:]
	}
	return b.String()
}

func formatBytes(n int64) string { return humanize.IBytes(uint64(n)) }

func formatCount(n int64) string { return strconv.FormatInt(n, 10) }

func formatTime(t time.Time) string { return t.Local().Format(time.RFC3339) }
