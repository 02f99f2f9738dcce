package tools_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

func TestChanges(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.want(`write_file {"path":"/d//a.md","content":"é\ntwo"}`, "Wrote 6 bytes to /d//a.md")
		f.fails(`write_file {"path":"/d/a.md","content":"x","overwrite":false}`, `"/d/a.md"`, "exists", "overwrite")
		f.want(`append_file {"path":"d/a.md","content":"3\r\n\n4"}`, "Appended 4 bytes to d/a.md (now 11 bytes)")
		f.want(`append_file {"path":"d/a.md","content":"3\n5\n5","unique":true}`, "Appended 2 bytes to d/a.md (now 13 bytes)")
		f.want(`append_file {"path":"d/a.md","content":"two","unique":true}`,
			"Nothing new to append to d/a.md (still 13 bytes): every line is already there")
		f.want(`replace_lines {"path":"d/a.md","start_line":2,"end_line":3,"content":"x\n\ny\n"}`, "Replaced lines 2-3 in d/a.md (now 12 bytes)")
		f.want(`replace_lines {"path":"d/a.md","start_line":5,"end_line":99}`, "Removed lines 5-99 in d/a.md (now 8 bytes)")
		f.holds("d/a.md", "é\nx\n\ny\n")

		f.put("b", "unended")
		f.want(`append_file {"path":"b","content":"z","unique":true}`, "Appended 3 bytes to b (now 10 bytes)")
		f.fails(`move_file {"src":"b","dst":"d/a.md"}`, `"d/a.md"`, "overwrite")
		f.fails(`move_file {"src":"none","dst":"d/a.md","overwrite":true}`, `"none" not found`)
		f.want(`move_file {"src":"b","dst":"d/a.md","overwrite":true}`, "Moved b to d/a.md")
		f.want(`move_file {"src":"d","dst":"archive/d"}`, "Moved d to archive/d")
		f.fails(`delete_file {"path":"archive/d"}`, "not empty")
		f.holds("archive/d/a.md", "unended\nz\n")
		f.want(`delete_file {"path":"archive/d/a.md"}`, "Deleted archive/d/a.md")
		f.fails(`delete_file {"path":"archive/d/a.md"}`, "not found")
		f.want(`delete_file {"path":"archive/d"}`, "Deleted archive/d")
	})
}

func TestMistakesChangeNothing(t *testing.T) {
	f := newFixture(t)
	f.put("d/a", "one\ntwo\n")
	f.update(func(w *namespace.Writer) error { return w.Symlink("../outside", "out") })
	for line, phrase := range map[string]string{
		`write_file {"path":"d/a"}`:                                "content is missing",
		`write_file {"path":"d/a","content":null}`:                 "content is missing",
		`write_file {"path":"d/a","content":1}`:                    "type string",
		`write_file {"path":"d/a","content":"\u0000"}`:             "NUL",
		`write_file {"path":"d/a","content":"","overwrite":"nay"}`: "type boolean",
		`write_file {"path":"d/a","content":"","namespace":"b"}`:   `no parameter "namespace"`,
		`write_file {"path":"../a","content":""}`:                  `".."`,
		`write_file {"path":"","content":""}`:                      "end in a name",
		`write_file {"path":"new/","content":""}`:                  "end in a name",
		`write_file {"path":"new\\a","content":""}`:                "backslash",
		`write_file {"path":"new\na","content":""}`:                "control character",
		`write_file {"path":"d","content":""}`:                     "is a folder",
		`write_file {"path":"d/a/b","content":""}`:                 "a file stands",
		`write_file {"path":"out","content":""}`:                   "leads out",
		`write_file []`:                                            "JSON object",
		`append_file {"path":"d/a","content":"a\rb"}`:              "CR",
		`replace_lines {"path":"d/a","start_line":0,"end_line":1}`: "numbered from 1",
		`replace_lines {"path":"d/a","start_line":2,"end_line":1}`: "before the start",
		`replace_lines {"path":"d/a","start_line":3,"end_line":3}`: "has 2 lines",
		`replace_lines {"path":"no","start_line":0,"end_line":3}`:  "not found",
		`move_file {"src":"d","dst":"d/e"}`:                        "into itself",
		`delete_file {"path":"/"}`:                                 "end in a name",
		`read_file {"path":"d"}`:                                   "is a folder",
		`read_file {"path":"d/a","start_line":1.5}`:                "type integer",
		`list_files {"pattern":"["}`:                               "not closed",
		`list_files {"pattern":"**/*.md"}`:                         "slash",
		`list_files {"recursive":true,"max_depth":-1}`:             "0 or more",
		`search_content {"query":" "}`:                             "blank",
		`check_lines {"lines":"a"}`:                                "array of strings",
		`check_lines {"lines":["a\nb"]}`:                           "LF",
	} {
		f.fails(line, phrase)
	}
	f.fails(`write_file {"path":"`+strings.Repeat("n", 256)+`","content":""}`, "255")
	f.fails(`list_files {"pattern":"`+strings.Repeat("*", 5000)+`"}`, "4095")
	f.holds("d/a", "one\ntwo\n")
	f.wantListed(`{"recursive":true}`, "d/ d/a out")
}

func TestQuotaErrorsSayWhatToDo(t *testing.T) {
	f := newFixture(t)
	_, err := f.ns.SetLimits(f.Context(), quota.Limits{MaxBytes: 15, MaxFileBytes: 10, MaxFiles: 2})
	must(t, err)
	f.want(`write_file {"path":"a","content":"123456789\n"}`, "Wrote 10 bytes to a")
	f.fails(`write_file {"path":"a","content":"12345678901"}`, "11 bytes", "is 10", "Split")
	f.fails(`append_file {"path":"a","content":"x"}`, "12 bytes", "is 10", "Split")
	f.fails(`replace_lines {"path":"a","start_line":1,"end_line":1,"content":"1234567890"}`, "11 bytes", "Split")
	f.fails(`write_file {"path":"b","content":"123456"}`, "16 bytes", "is 15", "delete_file", "tell the user")
	f.want(`append_file {"path":"b","content":"1234"}`, "Appended 5 bytes to b (now 5 bytes)")
	f.fails(`write_file {"path":"c","content":""}`, "3 files", "is 2")
	f.holds("a", "123456789\n")
}

func TestConcurrentEditsAreAtomic(t *testing.T) {
	onBoth(t, func(f fixture) {
		const writers = 8
		f.put("lines", strings.Repeat("-\n", writers))
		var group sync.WaitGroup
		var creators atomic.Int32
		for i := 1; i <= writers; i++ {
			group.Go(func() {
				f.call(fmt.Sprintf(`replace_lines {"path":"lines","start_line":%d,"end_line":%[1]d,"content":"%[1]d"}`, i))
				f.call(`append_file {"path":"seen","content":"once","unique":true}`)
				if f.call(`write_file {"path":"lock","content":"","overwrite":false}`) == "Wrote 0 bytes to lock" {
					creators.Add(1)
				}
			})
		}
		group.Wait()
		f.holds("lines", "1\n2\n3\n4\n5\n6\n7\n8\n")
		f.holds("seen", "once\n")
		if creators.Load() != 1 {
			f.Errorf("%d calls created one file", creators.Load())
		}
	})
}

func TestOnlyAWriteCreatesTheNamespace(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.fails(`read_file {"path":"a"}`, `"a" not found`)
		f.fails(`delete_file {"path":"a"}`, `"a" not found`)
		f.want(`append_file {"path":"a","content":"\n"}`, "Appended 0 bytes to a (now 0 bytes)")
		f.wantJSON(`list_files {}`,
			`{"directory":".","pattern":null,"recursive":false,"files":[],"usage":{"files":0,"bytes_used":0,"bytes_limit":536870912}}`)
		f.wantJSON(`search_content {"query":"a"}`, `{"query":"a","matches_found":0,"files":[]}`)
		f.wantJSON(`check_lines {"lines":["a\r\n",""]}`, `{"found":[],"missing":["a"]}`)
		if _, err := f.ns.Info(f.Context()); !errors.Is(err, namespace.ErrNotFound) {
			f.Errorf("the namespace was created: %v", err)
		}
	})
}

func TestAFailedStoreIsNotAnEmptyOne(t *testing.T) {
	f := newFixture(t)
	f.put("a", "x")
	must(t, f.db.Close())
	for _, line := range []string{`list_files {}`, `read_file {"path":"a"}`, `search_content {"query":"x"}`, `write_file {"path":"a","content":""}`} {
		f.fails(line, "the store", "the user")
	}
}
