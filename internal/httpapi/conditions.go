package httpapi

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/fsmount/fsmount/namespace"
)

func (c *call) setETag(info namespace.FileInfo) {
	if info.Version != 0 {
		c.reply.Header().Set("ETag", `"`+strconv.FormatInt(info.Version, 10)+`"`)
	}
}

// refuseIdleConditions keeps a change from going ahead with its condition ignored.
func (c *call) refuseIdleConditions() error {
	header, operation := c.request.Header, c.route.operation
	switch {
	case c.route.method == http.MethodGet || c.route.method == http.MethodHead:
	case header["If-Match"] != nil && c.route.pattern != file && operation != "replaceLines":
		return refuse(badRequest, "this route does not take If-Match")
	case header["If-None-Match"] != nil && (operation != "writeFile" || header.Get("If-None-Match") != "*"):
		return refuse(badRequest, "of the changes only PUT takes If-None-Match, and only as *")
	case header["Content-Range"] != nil || header["Content-Encoding"] != nil && header.Get("Content-Encoding") != "identity":
		return refuse(badRequest, "a body is taken whole and as it is: leave out Content-Range and Content-Encoding")
	}
	return nil
}

// ifMatch returns the test of the If-Match header on the file at c.path.
func (c *call) ifMatch() (func(*namespace.Reader) error, error) {
	values := c.request.Header.Values("If-Match")
	if len(values) == 0 {
		return func(*namespace.Reader) error { return nil }, nil
	}
	if len(values) == 1 && values[0] == "*" {
		return c.mustExist, nil
	}
	versions, err := parseVersions(values)
	return func(r *namespace.Reader) (err error) {
		for _, version := range versions {
			if err = r.CheckVersion(c.path, version); err == nil {
				break
			}
		}
		return err
	}, err
}

func (c *call) mustExist(r *namespace.Reader) error {
	there, err := r.Exists(c.path)
	if err == nil && !there {
		return refuse(conflict, "If-Match is *, but the file does not exist")
	}
	return err
}

func parseVersions(values []string) (versions []int64, err error) {
	for tag := range strings.SplitSeq(strings.Join(values, ","), ",") {
		version, err := strconv.ParseInt(strings.Trim(tag, "\" \t"), 10, 64)
		if err != nil {
			return nil, refuse(badRequest, `If-Match takes versions as ETag gives them, such as "7", or *`)
		}
		versions = append(versions, version)
	}
	return versions, nil
}
