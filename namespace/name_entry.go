package namespace

import (
	"fmt"
	"strings"

	"github.com/fsmount/fsmount/internal/tree"
)

var (
	toEntry   = strings.NewReplacer("%", "%25", "/", "%2f")
	fromEntry = strings.NewReplacer("%25", "%", "%2f", "/", "%2F", "/")
)

// Entry returns the name of n's directory in a mount of all that starts with p:
// the rest of n, with a slash as %2f and a percent sign as %25. Some rests cannot name one.
func (p Prefix) Entry(n Name) (entry string, ok bool) {
	rest, ok := strings.CutPrefix(n.String(), p.String())
	entry = toEntry.Replace(rest)
	return entry, ok && entry != "" && entry != "." && entry != ".." && len(entry) <= tree.MaxName
}

// NameOf is the inverse of Entry. It takes any spelling that ParseName does.
func (p Prefix) NameOf(entry string) (Name, error) {
	n, err := ParseName(p.String()+fromEntry.Replace(entry), Values{})
	if err == nil && (!strings.HasPrefix(n.stored, p.Stored()) || n.stored == p.Stored()) {
		return Name{}, badName(entry, fmt.Errorf("it must go on from %q", p))
	}
	return n, err
}
