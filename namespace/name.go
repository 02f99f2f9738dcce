package namespace

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"
)

// ErrBadName matches the refusal of a name, a template, a value for one, or a prefix.
var ErrBadName = errors.New("bad namespace name")

// Agno's limits on a name, in characters before encoding.
const (
	maxNameLength    = 512
	maxNameSegments  = 16
	maxSegmentLength = 128
)

// Name identifies a namespace. Names can be compared with ==. The zero Name is invalid.
type Name struct{ stored string }

// ParseName fills a template such as "assistant/{user_id}", or takes a plain
// name, and normalises it as Agno does. A placeholder with no value is an error.
func ParseName(template string, v Values) (Name, error) {
	t, err := ParseTemplate(template)
	if err != nil {
		return Name{}, err
	}
	if t, err = t.Bind(v); err != nil {
		return Name{}, err
	}
	return t.Name()
}

// StoredName is the inverse of Name.Stored. It neither checks nor normalises,
// since normalising a second time would give another name.
func StoredName(stored string) Name { return Name{stored} }

// Stored returns the percent-encoded form that the database holds.
func (n Name) Stored() string { return n.stored }

// IsZero reports whether n is the invalid zero Name.
func (n Name) IsZero() bool { return n.stored == "" }

// String returns the name decoded, in a spelling that ParseName turns back into n.
func (n Name) String() string {
	decoded, err := url.PathUnescape(n.stored)
	if err != nil {
		return n.stored
	}
	if !strings.ContainsFunc(decoded, unicode.IsMark) || n.isSpelled(decoded) {
		return decoded
	}
	// Lowercasing can leave a letter and a mark that would compose, or pass the
	// length limit, when typed in again. The capital has neither trouble.
	runes := []rune(decoded)
	for i := range len(runes) - 1 {
		if unicode.IsMark(runes[i+1]) {
			runes[i] = unicode.ToUpper(runes[i])
		}
	}
	if capitals := string(runes); n.isSpelled(capitals) {
		return capitals
	}
	return decoded
}

// MarshalText returns String, so that JSON shows names as people type them.
func (n Name) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

// UnmarshalText parses a plain name.
func (n *Name) UnmarshalText(text []byte) (err error) {
	*n, err = ParseName(string(text), Values{})
	return err
}

func (n Name) isSpelled(text string) bool {
	clean, err := cleanName(text)
	return err == nil && encodeName(clean) == n.stored
}

// cleanName applies Agno's rules for a path.
func cleanName(text string) (string, error) {
	if !utf8.ValidString(text) {
		return "", errors.New("it must be UTF-8")
	}
	text = norm.NFC.String(text)
	if strings.ContainsFunc(text, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }) {
		return "", errors.New("it may not hold a backslash or a control character")
	}
	segments := strings.FieldsFunc(text, func(r rune) bool { return r == '/' })
	clean := strings.Join(segments, "/")
	switch {
	case clean == "":
		return "", errors.New("it may not be empty")
	case strings.HasSuffix(text, "/"):
		return "", errors.New("it may not end in a slash")
	case utf8.RuneCountInString(clean) > maxNameLength:
		return "", fmt.Errorf("it may have at most %d characters", maxNameLength)
	case len(segments) > maxNameSegments:
		return "", fmt.Errorf("it may have at most %d segments", maxNameSegments)
	}
	for _, segment := range segments {
		if segment == "." || segment == ".." {
			return "", fmt.Errorf("no segment may be %q", segment)
		}
		if utf8.RuneCountInString(segment) > maxSegmentLength {
			return "", fmt.Errorf("a segment may have at most %d characters", maxSegmentLength)
		}
	}
	return clean, nil
}

// encodeName lowercases a clean name and percent-encodes it. The url package
// spares other bytes than Agno does, and writes capital hex.
func encodeName(clean string) string {
	var b strings.Builder
	for _, c := range []byte(cases.Lower(language.Und).String(clean)) {
		if 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || strings.IndexByte(".-_~/@+", c) >= 0 {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02x", c)
		}
	}
	return b.String()
}

func badName(text string, cause error) error {
	return fmt.Errorf("%w %.80q: %w", ErrBadName, text, cause)
}

// Prefix selects namespaces by whole segments: "team" covers "team" and
// "team/notes" but not "teammate", and "team/" covers only what is below "team".
// The zero Prefix covers every namespace.
type Prefix struct {
	base      Name
	onlyBelow bool
}

// ParsePrefix normalises a prefix, which may be a template, as ParseName does a
// name. It refuses an empty one, so that an unset variable never selects everything.
func ParsePrefix(template string, v Values) (Prefix, error) {
	base, err := ParseName(strings.TrimRight(template, "/"), v)
	if err != nil {
		return Prefix{}, err
	}
	return Prefix{base, strings.HasSuffix(template, "/")}, nil
}

// Covers reports whether p selects n.
func (p Prefix) Covers(n Name) bool {
	return p.base.IsZero() || n == p.base && !p.onlyBelow || strings.HasPrefix(n.stored, p.base.stored+"/")
}

// Stored returns bytes with which the stored form of every covered name starts.
// So may other names: filter a listing with Covers.
func (p Prefix) Stored() string { return p.withSlash(p.base.stored) }

// String returns a spelling that ParsePrefix turns back into p.
func (p Prefix) String() string { return p.withSlash(p.base.String()) }

func (p Prefix) withSlash(base string) string {
	if p.onlyBelow {
		return base + "/"
	}
	return base
}
