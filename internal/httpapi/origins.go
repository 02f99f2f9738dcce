package httpapi

import (
	"net/http"
	"slices"
)

// admitOrigin lets the pages of Config.Origins call the API, and reports whether that has answered
// the request, as it does a preflight. A page still needs a token: cookies count for nothing.
func (c *call) admitOrigin() (answered bool) {
	if len(c.Origins) == 0 {
		return false
	}
	header, origin := c.reply.Header(), c.request.Header.Get("Origin")
	header.Set("Vary", "Origin")
	if !slices.Contains(c.Origins, origin) {
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", "ETag, Content-Range, Content-Disposition, Retry-After")
	if c.request.Method != http.MethodOptions {
		return false
	}
	header.Set("Access-Control-Allow-Methods", "GET, HEAD, PUT, POST, DELETE")
	header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, If-Match, If-None-Match, If-Range, Range, Last-Event-ID, Mcp-Protocol-Version, Mcp-Method, Mcp-Name")
	header.Set("Access-Control-Max-Age", "600")
	c.reply.WriteHeader(http.StatusNoContent)
	return true
}
