package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// maxMessage leaves room for a file at the default limit, escaped.
	maxMessage = 128 << 20
	// lastReplies is how long the calls in progress get once the input has ended.
	lastReplies = 5 * time.Second
)

// ServeStdio serves one client until it closes the standard input, or ctx ends.
func ServeStdio(ctx context.Context, server *mcp.Server) error {
	err := server.Run(ctx, finishing{&mcp.StdioTransport{MaxLineLength: maxMessage}})
	if err == nil || ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("the MCP session broke off: %w: it takes JSON-RPC messages of up to %d MiB, one a line", err, maxMessage>>20)
}

// finishing holds back the end of the input until each request has its reply.
// The SDK would cancel them, and so drop a write that was piped in.
type finishing struct{ mcp.Transport }

func (f finishing) Connect(ctx context.Context) (mcp.Connection, error) {
	conn, err := f.Transport.Connect(ctx)
	return &finishingConn{Connection: conn, replied: make(chan struct{}, 1)}, err
}

type finishingConn struct {
	mcp.Connection
	unanswered atomic.Int64
	replied    chan struct{}
	// shookHands says that the client's protocol is older than 2026-07-28, which has no "initialize".
	shookHands atomic.Bool
	cancelled  sync.Map // by jsonrpc.ID
}

// DropResponse is how the SDK says that a call was cancelled, which the newer protocol forbids
// answering. Its own connection cannot tell, since a wrapper hides the version from it.
func (c *finishingConn) DropResponse(id jsonrpc.ID) {
	if !c.shookHands.Load() {
		c.cancelled.Store(id, true)
	}
}

func (c *finishingConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := c.Connection.Read(ctx)
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
		c.unanswered.Add(1)
		if request.Method == "initialize" {
			c.shookHands.Store(true)
		}
	}
	if errors.Is(err, io.EOF) {
		ctx, cancel := context.WithTimeout(ctx, lastReplies)
		defer cancel()
		for c.unanswered.Load() > 0 && ctx.Err() == nil {
			select {
			case <-c.replied:
			case <-ctx.Done():
			}
		}
	}
	return message, err
}

func (c *finishingConn) Write(ctx context.Context, message jsonrpc.Message) error {
	if response, ok := message.(*jsonrpc.Response); ok {
		defer c.answered()
		if _, cancelled := c.cancelled.LoadAndDelete(response.ID); cancelled {
			return nil
		}
	}
	return c.Connection.Write(ctx, message)
}

func (c *finishingConn) answered() {
	c.unanswered.Add(-1)
	select {
	case c.replied <- struct{}{}:
	default:
	}
}
