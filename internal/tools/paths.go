package tools

import (
	"errors"
	"path"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/fsmount/fsmount/namespace"
)

func (c *call) resolvePaths(params []param) (err error) {
	c.paths = map[string]string{}
	for _, p := range params {
		if p.kind != filePath && p.kind != folderPath {
			continue
		}
		spelled := c.text(p.name)
		if c.paths[p.name], err = c.resolve(spelled); err != nil {
			return err
		}
		if p.kind == filePath && (c.paths[p.name] == "" || strings.HasSuffix(spelled, "/")) {
			return refuse("%s is %q, and must end in a name, as notes/plans.md does", p.name, spelled)
		}
	}
	return nil
}

// resolve converts each name in a path to NFC unless it exists as spelled, since
// a program on a mount can make any name. An ordinary path costs no look-up.
func (c *call) resolve(spelled string) (string, error) {
	clean, err := namespace.CleanPath(spelled)
	if err != nil || isOrdinary(clean) {
		return clean, err
	}
	var resolved string
	for name := range strings.SplitSeq(clean, "/") {
		if !isOrdinary(name) {
			_, err := c.ns.Lstat(c.ctx, path.Join(resolved, name))
			switch {
			case err == nil:
			case !isAbsent(err):
				return "", err
			case strings.ContainsFunc(name, isForbidden):
				return "", refuse(`%q has a backslash or a control character: leave those out, and put "/" between folders`, spelled)
			default:
				name = norm.NFC.String(name)
			}
		}
		resolved = path.Join(resolved, name)
	}
	return resolved, nil
}

func isOrdinary(name string) bool {
	return !strings.ContainsFunc(name, isForbidden) && norm.NFC.IsNormalString(name)
}

func isForbidden(r rune) bool { return r == '\\' || unicode.IsControl(r) }

// isAbsent reports whether err means that nothing is at a path.
func isAbsent(err error) bool {
	return errors.Is(err, namespace.ErrNotFound) || errors.Is(err, namespace.ErrNotDir)
}

// spelling returns a resolved path as the model gave it.
func (c *call) spelling(resolved string) string {
	for name, p := range c.paths {
		if p == resolved {
			return c.text(name)
		}
	}
	return resolved
}
