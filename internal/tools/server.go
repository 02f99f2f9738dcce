package tools

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/fsmount/fsmount/namespace"
)

// Resolver finds the namespace of a call, from how the server was started or who
// is calling. Its error goes to the client as an error of the protocol.
type Resolver func(context.Context, *mcp.CallToolRequest) (*namespace.Namespace, error)

// Only is the Resolver of a server for one namespace.
func Only(ns *namespace.Namespace) Resolver {
	return func(context.Context, *mcp.CallToolRequest) (*namespace.Namespace, error) { return ns, nil }
}

// Server returns an MCP server of these tools, for any transport and any number of sessions.
func (s *Set) Server(version string, resolve Resolver) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "fsmount", Version: version}, &mcp.ServerOptions{
		Instructions: s.Instructions(),
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	for _, t := range s.tools {
		server.AddTool(&mcp.Tool{
			Name: s.prefix + t.name, Title: t.title, Description: t.about, InputSchema: schema(t.params),
			Annotations: &mcp.ToolAnnotations{
				ReadOnlyHint: t.effect == reads, DestructiveHint: new(t.effect == destroys),
				IdempotentHint: t.idempotent || t.effect == reads, OpenWorldHint: new(false),
			},
		}, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			ns, err := resolve(ctx, request)
			if err != nil {
				return nil, err
			}
			reply := s.Call(ctx, ns, t.name, request.Params.Arguments)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: reply.Text}}, IsError: reply.Failed}, nil
		})
	}
	return server
}
