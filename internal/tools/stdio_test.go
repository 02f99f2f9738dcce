package tools

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type transcript struct{ strings.Builder }

func (*transcript) Close() error { return nil }

func TestACancelledCallIsNotAnswered(t *testing.T) {
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
		`"io.modelcontextprotocol/clientInfo":{"name":"test","version":"1"},"io.modelcontextprotocol/clientCapabilities":{}}`
	server, begun := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil), make(chan struct{})
	server.AddTool(&mcp.Tool{Name: "wait", InputSchema: schema(nil)}, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		close(begun)
		<-ctx.Done()
		return &mcp.CallToolResult{}, nil
	})
	input, client := io.Pipe()
	go func() {
		defer client.Close()
		_, _ = io.WriteString(client, `{"jsonrpc":"2.0","id":"cancelled","method":"tools/call","params":{"name":"wait",`+meta+"}}\n")
		select {
		case <-begun:
		case <-t.Context().Done():
		}
		_, _ = io.WriteString(client, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"cancelled"}}`+"\n"+
			`{"jsonrpc":"2.0","id":"next","method":"tools/list","params":{`+meta+"}}\n")
	}()
	var output transcript
	ctx, cancel := context.WithTimeout(t.Context(), 4*lastReplies)
	defer cancel()
	err := server.Run(ctx, finishing{&mcp.IOTransport{Reader: input, Writer: &output}})
	if said := output.String(); err != nil || strings.Contains(said, `"cancelled"`) || !strings.Contains(said, `"next"`) {
		t.Errorf("the server said %q, and ended with %v", said, err)
	}
}
