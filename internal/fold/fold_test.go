package fold

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The letters include those that fold to more bytes and to fewer, and the neighbours of A and Z.
var letters = []string{"a", "A", "Z", "z", "@", "[", "k", "\u212a", "İ", "i", "Ⱥ", "ⱥ", "Σ", "ς", "研", "𐐀", "𐐨", "\xff", "abcdEFGH"}

func textOf(t *rapid.T, least, most int) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(letters), least, most).Draw(t, "text"), "")
}

// folded returns the folded characters of text, and where each starts.
func folded(text string) (runes []rune, offsets []int) {
	for at, r := range text {
		runes, offsets = append(runes, foldRune(r)), append(offsets, at)
	}
	return runes, append(offsets, len(text))
}

func TestFinderAgreesWithASearchByCharacter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		query := textOf(t, 1, 2)
		text := textOf(t, 0, 30) + query + textOf(t, 0, 30)
		wanted, _ := folded(query)
		runes, offsets := folded(text)
		var hits [][2]int
		for i := 0; i+len(wanted) <= len(runes); i++ {
			if slices.Equal(runes[i:i+len(wanted)], wanted) {
				hits = append(hits, [2]int{offsets[i], offsets[i+len(wanted)]})
				i += len(wanted) - 1
			}
		}
		f := NewFinder(query)
		count := f.Count([]byte(text))
		start, end := f.First()
		if count != len(hits) || [2]int{start, end} != hits[0] || f.LastEnd() != hits[len(hits)-1][1] {
			t.Fatalf("%d hits, the first at %d to %d and the last to %d; want %v", count, start, end, f.LastEnd(), hits)
		}
	})
}
