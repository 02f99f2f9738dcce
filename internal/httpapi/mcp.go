package httpapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/fsmount/fsmount/internal/token"
	"github.com/fsmount/fsmount/namespace"
)

// callKey finds the call in the context that the MCP library hands back.
type callKey struct{}

// newMCP returns a handler that has no sessions, so that nothing but a request's own token can choose its namespace.
func (s *Server) newMCP() http.Handler {
	resolve := func(ctx context.Context, _ *mcp.CallToolRequest) (*namespace.Namespace, error) {
		if c, ok := ctx.Value(callKey{}).(*call); ok {
			return c.ns, nil
		}
		return nil, errors.New("the call has no token")
	}
	writing, reading := s.Tools.Server(s.Version, resolve), s.Tools.ReadOnly().Server(s.Version, resolve)
	return mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		if r.Context().Value(callKey{}).(*call).grant.Access.Includes(token.Write) {
			return writing
		}
		return reading
	}, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, PropagateRequestCancellation: true, MaxRequestBodyBytes: maxText,
		// That would refuse a proxy on the same host, and a page that rebinds a name has no token.
		DisableLocalhostProtection: true,
	})
}

func (c *call) serveMCP() (any, error) {
	message, err := c.wholeBody()
	if err != nil {
		return nil, err
	}
	request := c.request.WithContext(context.WithValue(c.ctx, callKey{}, c))
	request.Body = io.NopCloser(bytes.NewReader(message))
	c.mcp.ServeHTTP(&c.reply, request)
	return c.reply.streamed(nil)
}
