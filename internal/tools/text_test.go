package tools_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestNotesAsEditorsSaveThem(t *testing.T) {
	f := newFixture(t)
	for form, saved := range map[string]struct{ mark, cr, last string }{
		"plain": {"", "", "\n"}, "crlf": {"", "\r", "\r\n"}, "bom": {"\ufeff", "", "\n"}, "unended": {}, "notepad": {"\ufeff", "\r", ""},
	} {
		for script, words := range map[string][3]string{
			"latin":    {"İstanbul İİİ", "Größe", "GRÖßE"},
			"greek":    {"Σημειώσεις", "οδος", "ΟΔΟΣ"},
			"cyrillic": {"Заметки", "встреча", "ВСТРЕЧА"},
			"japanese": {"議事録\u2028続き", "会議", "会議"},
			"arabic":   {"ملاحظات", "اجتماع", "اجتماع"},
			"hindi":    {"टिप्पणी 👩‍👧", "बैठक", "बैठक"},
		} {
			path, title, word, query := form+"/"+script, words[0], words[1], words[2]
			call := func(format string) string { return fmt.Sprintf(format, path, quoted(title), quoted(query)) }
			head, tail := saved.mark+title+saved.cr+"\n", "end"+saved.last
			f.put(path, head+word+saved.cr+"\n"+tail)

			f.want(call(`read_file {"path":%[1]q}`), "     1\t"+title+saved.cr+"\n     2\t"+word+saved.cr+"\n     3\t"+strings.TrimSuffix(tail, "\n"))
			if got := f.call(call(`search_content {"directory":%[1]q,"query":%[3]s}`)); !strings.Contains(got, `"line": 2,`) {
				t.Errorf("%s: the search gave %s", path, got)
			}
			if got := f.call(call(`check_lines {"directory":%[1]q,"lines":[%[2]s,"end"]}`)); !strings.Contains(got, `"missing": []`) {
				t.Errorf("%s: check_lines gave %s", path, got)
			}
			f.call(call(`replace_lines {"path":%[1]q,"start_line":2,"end_line":2,"content":"edited"}`))
			f.call(call(`append_file {"path":%[1]q,"content":%[2]s,"unique":true}`))
			f.holds(path, head+"edited\n"+tail)
			f.call(call(`append_file {"path":%[1]q,"content":"end\nnew","unique":true}`))
			f.holds(path, head+"edited\n"+strings.TrimSuffix(tail, "\n")+"\nnew\n")
		}
	}
}

func quoted(text string) []byte {
	encoded, _ := json.Marshal(text) // a string always can be
	return encoded
}

func TestBinaryFiles(t *testing.T) {
	f := newFixture(t)
	const utf16 = "\xff\xfeh\x00i\x00\n\x00"
	f.put("utf16", utf16)
	f.put("late", strings.Repeat("hit\n", 5000)+"\x00")
	f.put("latin1", "caf\xe9\nhit\n")
	f.fails(`read_file {"path":"late","end_line":1}`, "binary file of 20001 bytes")
	f.fails(`read_file {"path":"utf16"}`, "UTF-16")
	f.fails(`append_file {"path":"utf16","content":"x"}`, "binary")
	f.fails(`replace_lines {"path":"utf16","start_line":1,"end_line":1}`, "binary")
	f.holds("utf16", utf16)
	f.wantListed(`{}`, "late latin1 utf16")
	f.wantJSON(`search_content {"query":"hit"}`,
		`{"query":"hit","matches_found":1,"files":[{"file":"latin1","line":2,"matches":1,"size":"9B","snippet":"caf\ufffd\nhit\n"}]}`)
	f.want(`read_file {"path":"latin1","end_line":1}`, "     1\tcaf\ufffd")
	f.call(`replace_lines {"path":"latin1","start_line":2,"end_line":2}`)
	f.holds("latin1", "caf\xe9\n")
}

func TestPathsBecomeNFCUnlessTheyExistAsSpelled(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.want(`write_file {"path":"e\u0301/u\u0308","content":"composed"}`, "Wrote 8 bytes to e\u0301/u\u0308")
		f.holds("\u00e9/\u00fc", "composed")
		f.want(`read_file {"path":"e\u0301/u\u0308"}`, "     1\tcomposed")
		f.fails(`read_file {"path":"o\u0308"}`, "\"o\u0308\" not found")

		f.put("e\u0301/u\u0308", "decomposed")
		f.want(`read_file {"path":"e\u0301/u\u0308"}`, "     1\tdecomposed")
		f.want(`read_file {"path":"\u00e9/\u00fc"}`, "     1\tcomposed")
		f.put("back\\slash\t", "odd")
		f.call(`move_file {"src":"back\\slash\t","dst":"e\u0301/o\u0308"}`)
		f.holds("e\u0301/\u00f6", "odd")
		f.wantListed(`{"directory":"e\u0301","pattern":"\u00fc"}`, "e\u0301/u\u0308")
	})
}
