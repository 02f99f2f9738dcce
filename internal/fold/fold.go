// Package fold finds text in UTF-8 whatever its case, quickly, and says where it
// is in the original, whose letters may be longer or shorter than their folded forms.
package fold

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Finder looks for one query. It reuses a buffer, so it is for one goroutine.
type Finder struct {
	query []byte
	// anyLineEnd makes a query that spans lines match with LF or CRLF.
	anyLineEnd   bool
	text, folded []byte
}

// NewFinder returns a Finder for a query that is not empty.
func NewFinder(query string) *Finder {
	f := &Finder{anyLineEnd: bytes.ContainsRune([]byte(query), '\n')}
	f.query = f.fold(nil, []byte(query))
	return f
}

// Reach is the most bytes of text that one hit can take.
func (f *Finder) Reach() int { return utf8.UTFMax * len(f.query) }

// Count returns how many hits there are in text that do not overlap.
func (f *Finder) Count(text []byte) int {
	f.text, f.folded = text, f.fold(f.folded[:0], text)
	return bytes.Count(f.folded, f.query)
}

// First returns where the first hit starts and ends in the text last counted, which had one.
func (f *Finder) First() (start, end int) {
	at := bytes.Index(f.folded, f.query)
	start = f.unfold(0, at)
	return start, f.unfold(start, len(f.query))
}

// LastEnd returns where the last hit ends in the text last counted, or 0.
func (f *Finder) LastEnd() int {
	for end := 0; ; {
		at := bytes.Index(f.folded[end:], f.query)
		if at < 0 {
			return f.unfold(0, end)
		}
		end += at + len(f.query)
	}
}

// unfold returns the offset in the text that is length folded bytes after from.
func (f *Finder) unfold(from, length int) int {
	for length > 0 && from < len(f.text) {
		r, size := utf8.DecodeRune(f.text[from:])
		switch from += size; {
		case f.anyLineEnd && r == '\r' && bytes.HasPrefix(f.text[from:], []byte("\n")):
		case size == 1:
			length--
		default:
			length -= utf8.RuneLen(foldRune(r))
		}
	}
	return from
}

func (f *Finder) fold(buf, text []byte) []byte {
	buf = appendFolded(buf, text)
	if f.anyLineEnd && bytes.Contains(buf, []byte("\r\n")) {
		return bytes.ReplaceAll(buf, []byte("\r\n"), []byte("\n"))
	}
	return buf
}

// foldRune goes by way of upper case, which joins the two small sigmas. The dotless i is a letter of its own.
func foldRune(r rune) rune {
	if r == 'ı' {
		return r
	}
	return unicode.ToLower(unicode.ToUpper(r))
}

// basicPlane is foldRune as a table, with 0 for a character that has no case.
var basicPlane = sync.OnceValue(func() *[1 << 16]uint16 {
	var table [1 << 16]uint16
	for _, cased := range unicode.CaseRanges {
		for r := rune(cased.Lo); r <= rune(min(cased.Hi, 1<<16-1)); r++ {
			table[r] = uint16(foldRune(r))
		}
	}
	return &table
})

// appendFolded leaves the bytes that are not UTF-8 as they are.
func appendFolded(buf, text []byte) []byte {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	buf = slices.Grow(buf, len(text))
	var table *[1 << 16]uint16
	for len(text) > 0 {
		// Eight ASCII bytes at a time: a byte's high bit is set by the first sum from 'A', and by the second past 'Z'.
		for len(text) >= 8 {
			word := binary.LittleEndian.Uint64(text)
			if word&highs != 0 {
				break
			}
			upper := (word + ones*(0x80-'A')) &^ (word + ones*(0x7f-'Z')) & highs
			buf, text = binary.LittleEndian.AppendUint64(buf, word|upper>>2), text[8:]
		}
		if len(text) == 0 {
			break
		}
		if table == nil {
			table = basicPlane()
		}
		r, size := utf8.DecodeRune(text)
		switch {
		case r >= 1<<16:
			buf = utf8.AppendRune(buf, foldRune(r))
		case table[r] != 0:
			buf = utf8.AppendRune(buf, rune(table[r]))
		default:
			buf = append(buf, text[:size]...)
		}
		text = text[size:]
	}
	return buf
}
