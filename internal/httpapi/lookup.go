package httpapi

import (
	"encoding/json"
	"slices"

	"github.com/fsmount/fsmount/internal/report"
	"github.com/fsmount/fsmount/namespace"
)

func (c *call) stat() (any, error) {
	info, err := read(c, namespace.FileInfo{}, func(ns *namespace.Namespace) (namespace.FileInfo, error) {
		if c.args.flag("follow") {
			return ns.Stat(c.ctx, c.path)
		}
		return ns.Lstat(c.ctx, c.path)
	})
	return report.FileOf(info), err
}

func (c *call) exists() (any, error) {
	there, err := read(c, false, func(ns *namespace.Namespace) (bool, error) { return ns.Exists(c.ctx, c.path) })
	return map[string]bool{"exists": there}, err
}

func (c *call) list() (any, error) {
	depth := 1
	if c.args.flag("recursive") {
		depth = namespace.AnyDepth
	}
	infos, err := read(c, nil, func(ns *namespace.Namespace) ([]namespace.FileInfo, error) { return ns.ListPath(c.ctx, c.path, depth) })
	if c.args.flag("filesOnly") {
		infos = slices.DeleteFunc(infos, func(info namespace.FileInfo) bool { return !info.Mode.IsRegular() })
	}
	return report.Files(infos), err
}

func (c *call) glob() (any, error) {
	infos, err := read(c, nil, func(ns *namespace.Namespace) ([]namespace.FileInfo, error) {
		return ns.Glob(c.ctx, c.args.Get("pattern"))
	})
	return report.Files(infos), err
}

func (c *call) search() (any, error) {
	const usualLimit = 10
	matches, err := read(c, nil, func(ns *namespace.Namespace) ([]namespace.Match, error) {
		return ns.Search(c.ctx, c.args.Get("query"), c.path, int(c.args.number("limit", usualLimit)))
	})
	return append([]namespace.Match{}, matches...), err
}

func (c *call) contains() (any, error) {
	text, err := c.wholeBody()
	if err != nil {
		return nil, err
	}
	var records []string
	if json.Unmarshal(text, &records) != nil {
		return nil, refuse(badRequest, "the body must be a JSON array of strings")
	}
	clean, err := namespace.CleanRecords(records)
	if err != nil {
		return nil, err
	}
	none := namespace.Presence{Found: []string{}, Missing: append([]string{}, clean...)}
	return read(c, none, func(ns *namespace.Namespace) (namespace.Presence, error) { return ns.Contains(c.ctx, records, c.path) })
}
