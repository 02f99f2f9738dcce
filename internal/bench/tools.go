//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/fsmount/fsmount/internal/tools"
	"github.com/fsmount/fsmount/namespace"
)

// The median times of one operation by three routes, in microseconds.
const (
	directCall metric = "apiUs"
	toolCall   metric = "toolUs"  // from the arguments in JSON to the reply's text, in this process
	stdioCall  metric = "stdioUs" // a round trip to `fsmount mcp`
)

const toolNote, toolLine = "notes/a/b/0.md", "A line of a note, which is about fifty bytes long.\n"

// toolWorkloads time each tool beside the call of the file API that does its work, among 20 notes of 1 kB.
func toolWorkloads() []workload {
	text := strings.Repeat(toolLine, 20)
	type ns = *namespace.Namespace
	type args = map[string]any
	tool := func(label, name string, arguments args, want string, direct func(context.Context, ns) (any, error)) workload {
		return workload{name: "tool-" + label, calls: toolCalls{name, arguments, want, text, direct}.measure}
	}
	return []workload{
		tool("read", "read_file", args{"path": toolNote}, "20\\tA line",
			func(ctx context.Context, n ns) (any, error) { return n.ReadLines(ctx, toolNote, 1, namespace.LastLine) }),
		tool("write", "write_file", args{"path": toolNote, "content": text}, "Wrote 1020 bytes",
			func(ctx context.Context, n ns) (any, error) { return n.WriteText(ctx, toolNote, text) }),
		tool("append", "append_file", args{"path": toolNote, "content": toolLine}, "Appended 51 bytes",
			func(ctx context.Context, n ns) (any, error) { return n.AppendRecords(ctx, toolNote, toolLine, false) }),
		tool("edit", "replace_lines", args{"path": toolNote, "start_line": 5, "end_line": 5, "content": toolLine}, "now 1020 bytes",
			func(ctx context.Context, n ns) (any, error) { return n.ReplaceLines(ctx, toolNote, 5, 5, toolLine) }),
		tool("list", "list_files", args{"directory": "notes/a/b"}, "19.md",
			func(ctx context.Context, n ns) (any, error) { return n.List(ctx, "notes/a/b", 1) }),
		tool("search", "search_content", args{"query": "fifty"}, "17.md",
			func(ctx context.Context, n ns) (any, error) { return n.Search(ctx, "fifty", "", 10) }),
	}
}

type toolCalls struct {
	name      string
	arguments map[string]any
	want      string // part of each reply, as JSON spells it
	text      string // of each note
	direct    func(context.Context, *namespace.Namespace) (any, error)
}

func (c toolCalls) measure(ctx context.Context, v *apiVolume) (_ sample, err error) {
	all := files{}
	for i := range 20 {
		all[fmt.Sprintf("notes/a/b/%d.md", i)] = []byte(c.text)
	}
	set, badSet := tools.New(tools.Options{})
	arguments, badArguments := json.Marshal(c.arguments)
	if err := errors.Join(badSet, badArguments, v.fill(ctx, all)); err != nil {
		return nil, err
	}
	server, err := startToolServer(command(ctx, v.bench.fsmount, "mcp", "bench", "--db", v.fsmountDB()))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, server.stop()) }()
	params := fmt.Sprintf(`{"name":%q,"arguments":%s}`, c.name, arguments)
	return timeCalls([]timedCall{
		{directCall, func(int) error {
			_, err := c.direct(ctx, v.ns)
			return err
		}},
		{toolCall, func(int) error {
			if reply := set.Call(ctx, v.ns, c.name, arguments); reply.Failed {
				return errors.New(reply.Text)
			}
			return nil
		}},
		{stdioCall, func(int) error { return server.ask("tools/call", params, c.want) }},
	}, v.bench.scaled(10), 20)
}

// A toolServer is spoken to in bare lines, so that no client library is timed.
type toolServer struct {
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	lastID int
}

func startToolServer(cmd *exec.Cmd) (*toolServer, error) {
	cmd.Stderr = os.Stderr
	in, badIn := cmd.StdinPipe()
	out, badOut := cmd.StdoutPipe()
	if err := errors.Join(badIn, badOut); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	s := &toolServer{cmd: cmd, in: in, out: bufio.NewReader(out)}
	err := s.ask("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`, "serverInfo")
	if err == nil {
		_, err = fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	if err != nil {
		return nil, errors.Join(err, s.stop())
	}
	return s, nil
}

func (s *toolServer) ask(method, params, want string) error {
	s.lastID++
	if _, err := fmt.Fprintf(s.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", s.lastID, method, params); err != nil {
		return err
	}
	reply, err := s.out.ReadBytes('\n')
	if err == nil && !bytes.Contains(reply, []byte(want)) {
		err = fmt.Errorf("the reply lacks %q: %s", want, tail(reply))
	}
	return err
}

func (s *toolServer) stop() error { return errors.Join(s.in.Close(), s.cmd.Wait()) }
