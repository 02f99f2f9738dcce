package httpapi

import (
	"net/http"
	"slices"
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
	case header["If-None-Match"] != nil && (operation != "writeFile" || !slices.Equal(header["If-None-Match"], []string{"*"})):
		return refuse(badRequest, "of the changes only PUT takes If-None-Match, and only as *")
	case header["If-Unmodified-Since"] != nil:
		return refuse(badRequest, "a date cannot tell two versions apart: use If-Match in place of If-Unmodified-Since")
	case header["Content-Range"] != nil || header["Content-Encoding"] != nil && header.Get("Content-Encoding") != "identity":
		return refuse(badRequest, "a body is taken whole and as it is: leave out Content-Range and Content-Encoding")
	}
	return nil
}

// ifMatch returns the test of the If-Match header on the file at c.path.
func (c *call) ifMatch() (func(*namespace.Reader) error, error) {
	if c.request.Header.Get("If-Match") == "*" {
		return c.mustExist, nil
	}
	versions, err := c.wantedVersions()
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

// ifMatchOpen is that test for a file that is open.
func (c *call) ifMatchOpen(f *namespace.File) error {
	versions, err := c.wantedVersions()
	if versions == nil || f.Info.Version != 0 && slices.Contains(versions, f.Info.Version) {
		return err
	}
	return &namespace.VersionError{Expected: versions[0], Actual: f.Info.Version}
}

// wantedVersions returns those in If-Match, and none if any will do.
func (c *call) wantedVersions() (versions []int64, err error) {
	values := c.request.Header.Values("If-Match")
	if len(values) == 0 || values[0] == "*" {
		return nil, nil
	}
	for tag := range strings.SplitSeq(strings.Join(values, ","), ",") {
		version, err := strconv.ParseInt(strings.Trim(tag, "\" \t"), 10, 64)
		if err != nil {
			return nil, refuse(badRequest, `If-Match takes versions as ETag gives them, such as "7", or *`)
		}
		versions = append(versions, version)
	}
	return versions, nil
}
