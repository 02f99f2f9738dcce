package httpapi

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/fsmount/fsmount/internal/token"
)

// signer sends each request with the token of whichever fixture it has then.
type signer struct{ atomic.Pointer[fixture] }

func (s *signer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+s.Load().bearer)
	r.Close = true
	return http.DefaultTransport.RoundTrip(r)
}

func TestMCPFollowsTheTokenOfEachRequest(t *testing.T) {
	f, caller := serve(t), &signer{}
	caller.Store(f)
	transport := &mcp.StreamableClientTransport{Endpoint: "http://" + f.address + mcpPath, HTTPClient: &http.Client{Transport: caller}}
	session := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil))
	defer session.Close()
	use := func(tool, want string, arguments object) {
		t.Helper()
		result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments}))
		if got := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(got, want) {
			t.Errorf("%s said %q, want %q", tool, got, want)
		}
	}
	if offered := must(session.ListTools(t.Context(), nil)).Tools; len(offered) != 7 || session.ID() != "" || session.InitializeResult().Instructions == "" {
		t.Errorf("%d tools, session %q, %+v", len(offered), session.ID(), session.InitializeResult())
	}
	use("write_file", "Wrote 4", object{"path": "f", "content": "mine"})
	f.do("GET "+home+"files/f", "").says("mine")

	caller.Store(f.as("other", token.Write))
	use("read_file", "not found", object{"path": "f"})

	reader := f.as("team/a", token.Read)
	reader.do("POST /mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, mcpHeaders...).is(200, "read_file").lacks("write_file")
	caller.Store(reader)
	use("read_file", "mine", object{"path": "f"})
	if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "write_file", Arguments: object{"path": "f", "content": ""}}); err == nil {
		t.Error("a read-only token could call write_file")
	}
	f.do("GET "+home+"files/f", "").says("mine")
	f.as("team*", token.Admin).do("POST /mcp", "{}", mcpHeaders...).is(403, "prefix")
}
