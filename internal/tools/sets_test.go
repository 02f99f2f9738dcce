package tools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/fsmount/fsmount/internal/tools"
	"github.com/fsmount/fsmount/namespace"
)

func TestOnlyOfferedToolsAreListedCalledOrMentioned(t *testing.T) {
	f := newFixture(t)
	for want, o := range map[string]tools.Options{
		"append_file list_files move_file read_file replace_lines search_content write_file":             {},
		"append_file delete_file list_files move_file read_file replace_lines search_content write_file": {AllowDelete: true},

		"list_files read_file search_content": {ReadOnly: true},
		"check_lines read_file":               {ReadOnly: true, Include: []string{"read_file", "check_lines"}},
		"list_files read_file":                {ReadOnly: true, Exclude: []string{"search_content"}},
		"my_write_file":                       {Include: []string{"write_file"}, Prefix: "my"},
		"my-move_file":                        {Include: []string{"move_file"}, Prefix: "my-"},
	} {
		client := connect(t, o, tools.Only(f.ns))
		list, err := client.ListTools(t.Context(), nil)
		must(t, err)
		var names []string
		told := client.InitializeResult().Instructions
		for _, tool := range list.Tools {
			names, told = append(names, tool.Name), told+tool.Description
		}
		if slices.Sort(names); strings.Join(names, " ") != want {
			t.Errorf("%+v offers %s, want %s", o, names, want)
		}
		if o.ReadOnly != strings.Contains(told, "cannot change") || o.Prefix != "" && !strings.Contains(told, want) {
			t.Errorf("%+v has the instructions %s", o, told)
		}
		for _, name := range tools.Names() {
			if _, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: name}); (err == nil) != slices.Contains(names, name) {
				t.Errorf("%+v: calling %s: %v", o, name, err)
			}
			if strings.Contains(told, name) && !strings.Contains(want, name) {
				t.Errorf("%+v speaks of %s", o, name)
			}
		}
	}
}

func TestParametersAreAgnos(t *testing.T) {
	want := map[string]string{
		"read_file":      "reads end_line:integer path:string start_line:integer [path]",
		"write_file":     "destroys content:string overwrite:boolean=true path:string [path content]",
		"append_file":    "adds content:string path:string unique:boolean=false [path content]",
		"replace_lines":  `destroys content:string="" end_line:integer path:string start_line:integer [path start_line end_line]`,
		"list_files":     `reads directory:string="." max_depth:integer=3 pattern:string recursive:boolean=false []`,
		"search_content": `reads directory:string="." limit:integer=10 query:string [query]`,
		"move_file":      "destroys dst:string overwrite:boolean=false src:string [src dst]",
		"delete_file":    "destroys path:string [path]",
		"check_lines":    `reads directory:string="." lines:array [lines]`,
	}
	got := map[string]string{}
	for tool, err := range newFixture(t).client.Tools(t.Context(), nil) {
		must(t, err)
		var schema struct {
			Required   []string
			Properties map[string]struct {
				Type    string
				Default json.RawMessage
			}
		}
		encoded, err := json.Marshal(tool.InputSchema)
		must(t, err)
		must(t, json.Unmarshal(encoded, &schema))
		hints := [2]bool{tool.Annotations.ReadOnlyHint, *tool.Annotations.DestructiveHint}
		line := map[[2]bool]string{{true, false}: "reads", {false, false}: "adds", {false, true}: "destroys"}[hints]
		for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
			p := schema.Properties[name]
			line += strings.TrimSuffix(fmt.Sprintf(" %s:%s=%s", name, p.Type, p.Default), "=")
		}
		got[tool.Name] = fmt.Sprint(line, " ", schema.Required)
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestTheNamespaceIsResolvedOnEachCall(t *testing.T) {
	f := newFixture(t)
	handles := make(chan *namespace.Namespace, 3)
	handles <- f.ns
	handles <- f.db.Namespace(namespace.StoredName("other"))
	handles <- f.ns.ReadOnly()
	f.client = connect(t, tools.Options{}, func(context.Context, *mcp.CallToolRequest) (*namespace.Namespace, error) { return <-handles, nil })
	f.want(`write_file {"path":"a","content":"x"}`, "Wrote 1 bytes to a")
	f.fails(`read_file {"path":"a"}`, "not found")
	f.fails(`write_file {"path":"a","content":"y"}`, "only for reading")
}
