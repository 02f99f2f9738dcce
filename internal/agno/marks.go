package agno

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"slices"
	"strings"
)

const (
	// markAttribute holds, on a file, the mark of the row that it was last imported from.
	markAttribute = "user.agno.mark"
	// seenAttribute holds, on the root, the marks of rows that have been imported. It outlives
	// their files, so a row that has not changed is not brought again once its file is deleted.
	seenAttribute = "user.agno.seen"
	// mostSeen is what fits in the largest attribute that Linux can read.
	mostSeen = 10_000

	pathDigits, contentDigits, fingerprintBytes = 8, 16, 6
)

// mark identifies a path in Agno with one content.
type mark string

func markOf(path string, content []byte) mark {
	return mark(digest([]byte(path), pathDigits) + digest(content, contentDigits))
}

// readMark is markOf for a file, which may have grown to any size.
func readMark(path string, content io.Reader) (mark, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, content)
	return mark(digest([]byte(path), pathDigits) + hex.EncodeToString(sum.Sum(nil))[:contentDigits]), err
}

func (m mark) isOf(path string) bool {
	return strings.HasPrefix(string(m), digest([]byte(path), pathDigits))
}

// fingerprint is the short form of a mark in seenAttribute.
func (m mark) fingerprint() string {
	sum := sha256.Sum256([]byte(m))
	return string(sum[:fingerprintBytes])
}

func parseSeen(text string) map[string]bool {
	seen := map[string]bool{}
	for fingerprint := range slices.Chunk([]byte(text), fingerprintBytes) {
		seen[string(fingerprint)] = true
	}
	return seen
}

func formatSeen(marks []mark) string {
	var text strings.Builder
	for _, m := range marks[:min(len(marks), mostSeen)] {
		text.WriteString(m.fingerprint())
	}
	return text.String()
}
