package httpapi

import (
	"slices"
	"time"

	"github.com/fsmount/fsmount/internal/report"
	"github.com/fsmount/fsmount/internal/token"
	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

func (c *call) describeToken() (any, error) {
	return struct {
		token.Claims
		Expires time.Time `json:"expires"`
	}{c.grant.Claims(), c.grant.Expires.UTC()}, nil
}

func (c *call) listNamespaces() (_ any, err error) {
	var wanted namespace.Prefix
	if c.args.Has("prefix") {
		if wanted, err = namespace.ParsePrefix(c.args.Get("prefix"), namespace.Values{}); err != nil {
			return nil, err
		}
	}
	start := c.grant.Namespace.Stored()
	if c.grant.Prefix != nil {
		start = c.grant.Prefix.Stored()
	}
	if len(wanted.Stored()) > len(start) {
		start = wanted.Stored()
	}
	infos, err := c.DB.List(c.ctx, start)
	infos = slices.DeleteFunc(infos, func(info namespace.Info) bool { return !c.grant.Covers(info.Name) || !wanted.Covers(info.Name) })
	return report.Namespaces(infos), err
}

func (c *call) usage() (any, error) {
	return read(c, report.Usage{Limits: c.ns.DefaultLimits()}, func(ns *namespace.Namespace) (report.Usage, error) {
		usage, limits, err := ns.Usage(c.ctx)
		return report.Usage{Usage: usage, Limits: limits}, err
	})
}

func (c *call) limits() (any, error) {
	info, err := c.ns.Info(c.ctx)
	return report.LimitsOf(info), err
}

func (c *call) setLimits() (_ any, err error) {
	var info namespace.Info
	wanted := quota.Limits{MaxBytes: c.args.number("maxBytes", 0), MaxFileBytes: c.args.number("maxFileBytes", 0), MaxFiles: c.args.number("maxFiles", 0)}
	switch {
	case c.args.Has("historySeconds"):
		info, err = c.ns.SetHistory(c.ctx, time.Duration(c.args.number("historySeconds", 0))*time.Second, wanted)
	case wanted == quota.Limits{}:
		err = refuse(badRequest, "give at least one of the parameters maxBytes, maxFileBytes, maxFiles and historySeconds")
	default:
		info, err = c.ns.SetLimits(c.ctx, wanted)
	}
	return report.LimitsOf(info), err
}

// relatives are the forks that may still hold some content. Those outside the token's scope are only counted.
type relatives struct {
	Forks      []namespace.Name `json:"forks"`
	OtherForks int              `json:"otherForks"`
}

func (c *call) relatives(forks []namespace.Name) relatives {
	named := slices.DeleteFunc(append([]namespace.Name{}, forks...), func(name namespace.Name) bool { return !c.grant.Covers(name) })
	return relatives{named, len(forks) - len(named)}
}

func (c *call) drop() (any, error) {
	forks, err := c.ns.Drop(c.ctx, c.args.flag("force"))
	return struct {
		Name namespace.Name `json:"name"`
		relatives
	}{c.ns.Name(), c.relatives(forks)}, err
}
