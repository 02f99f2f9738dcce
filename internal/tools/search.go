package tools

import (
	"errors"
	"strings"

	"github.com/fsmount/fsmount/namespace"
)

type hit struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Matches int    `json:"matches"`
	Size    string `json:"size"`
	Snippet string `json:"snippet"`
}

func (c *call) searchContent() (string, error) {
	query := c.text("query")
	if strings.TrimSpace(query) == "" {
		return "", refuse("query is blank: give the text to find")
	}
	matches, err := c.ns.Search(c.ctx, query, c.paths["directory"], c.number("limit"))
	if err != nil && !errors.Is(err, namespace.ErrNoNamespace) {
		return "", err
	}
	hits := []hit{}
	for _, m := range matches {
		hits = append(hits, hit{m.Path, m.Line, m.Count, formatSize(m.Size), m.Snippet})
	}
	return asJSON(struct {
		Query string `json:"query"`
		Found int    `json:"matches_found"`
		Files []hit  `json:"files"`
	}{query, len(hits), hits})
}

func (c *call) checkLines() (string, error) {
	wanted := c.args["lines"].([]string)
	presence, err := c.ns.Contains(c.ctx, wanted, c.paths["directory"])
	if errors.Is(err, namespace.ErrNoNamespace) {
		wanted, err = namespace.CleanRecords(wanted)
		presence = namespace.Presence{Found: []string{}, Missing: append([]string{}, wanted...)}
	}
	if err != nil {
		return "", err
	}
	return asJSON(presence)
}
