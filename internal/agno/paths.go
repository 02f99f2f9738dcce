package agno

import (
	"crypto/sha256"
	"encoding/hex"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/namespace"
)

// nameAttribute holds the original of a name that was shortened.
const nameAttribute = "user.agno.name"

var aliasForm = regexp.MustCompile(`(?s)^(.*)~[0-9a-f]{12}(\.[^.]+)?$`)

// digest returns the first n hex digits of text's SHA-256.
func digest(text []byte, n int) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:n/2])
}

// aliases returns the name that stands in for one that a folder cannot have, and
// a second for a file whose namesake folder has taken the first.
func aliases(name string) []string {
	return []string{withDigest(name, name), withDigest(name, name+"/")}
}

// withDigest puts the digest of text before a name's extension, shortening the name to fit.
func withDigest(name, text string) string {
	const longestExtension = 16
	extension := path.Ext(name)
	if len(extension) < 2 || len(extension) > longestExtension || extension == name || strings.Contains(extension, "\x00") {
		extension = ""
	}
	stem := strings.ReplaceAll(strings.TrimSuffix(name, extension), "\x00", "")
	tail := "~" + digest([]byte(text), 12) + extension
	if room := volume.MaxName - len(tail); len(stem) > room {
		for room > 0 && !utf8.RuneStart(stem[room]) {
			room--
		}
		stem = stem[:room]
	}
	return stem + tail
}

// unalias returns the name that name stands in for, or else name. remembered is
// its nameAttribute. The digest is the proof, so a file that was renamed keeps its new name.
func unalias(name, remembered string) string {
	parts := aliasForm.FindStringSubmatch(name)
	switch {
	case parts == nil:
	case slices.Contains(aliases(parts[1]+parts[2]), name):
		return parts[1] + parts[2]
	case slices.Contains(aliases(remembered), name):
		return remembered
	}
	return name
}

func isImpossible(name string) bool {
	clean, err := namespace.CleanPath(name)
	return err != nil || clean == ""
}

// localPaths gives each of a namespace's rows a path that a directory can hold.
func localPaths(rows []row) {
	folders, taken := map[string]bool{}, map[string]bool{}
	for _, r := range rows {
		for i := range len(r.path) {
			if r.path[i] == '/' {
				folders[r.path[:i]] = true
			}
		}
		for name := range strings.SplitSeq(r.path, "/") {
			for _, alias := range aliases(name) {
				taken[alias] = true
			}
		}
	}
	for i := range rows {
		names := strings.Split(rows[i].path, "/")
		for j, name := range names {
			isAlsoFolder := j == len(names)-1 && folders[rows[i].path]
			// A name that reads as an alias gets one too, so that no two rows meet.
			isUnusable := isImpossible(name) || taken[name] || unalias(name, "") != name
			if isAlsoFolder && isUnusable {
				names[j] = aliases(name)[1]
			} else if isAlsoFolder || isUnusable {
				names[j] = aliases(name)[0]
			}
		}
		rows[i].local = strings.Join(names, "/")
	}
}

// originals returns Agno's path for each path of a walk from the root.
func originals(infos []namespace.FileInfo) map[string]string {
	paths := make(map[string]string, len(infos))
	for _, info := range infos {
		folder, name := path.Split(info.Path)
		if folder != "" {
			folder = paths[strings.TrimSuffix(folder, "/")] + "/"
		}
		paths[info.Path] = folder + unalias(name, info.Xattrs[nameAttribute])
	}
	return paths
}
