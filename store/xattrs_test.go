package store

import (
	"slices"
	"testing"
)

func pairs(x Xattrs) (all []string) {
	for name, value := range x.All() {
		all = append(all, name+"="+value)
	}
	return all
}

func TestXattrs(t *testing.T) {
	x := Xattrs("").With("a", "old").With("ab", "").With("\xff", "\x00a\x00").With("a", "new")
	if got, want := pairs(x), []string{"ab=", "\xff=\x00a\x00", "a=new"}; !slices.Equal(got, want) || x.Size() != 10 {
		t.Errorf("got %q of size %d, want %q", got, x.Size(), want)
	}
	if value, found := x.Get("ab"); value != "" || !found {
		t.Errorf("an empty value gave %q, %v", value, found)
	}
	if _, found := x.Without("a").Get("a"); found {
		t.Error("a removed attribute is there")
	}
	if x.Without("none") != x || x.Without("a").Without("ab").Without("\xff") != "" {
		t.Error("Without left something behind, or took too much")
	}
}

func TestXattrsStoredForm(t *testing.T) {
	if got := Xattrs("").With("user.a", "xy"); got != "user.a\x00\x00\x00\x00\x02xy" {
		t.Errorf("got %q", got)
	}
}

func TestXattrsCutShort(t *testing.T) {
	first := Xattrs("").With("a", "1")
	whole := first.With("b", "22")
	for end := len(first); end < len(whole); end++ {
		if got := pairs(whole[:end]); got[0] != "a=1" {
			t.Errorf("cut at %d: got %q", end, got)
		}
	}
}
