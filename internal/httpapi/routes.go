package httpapi

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/fsmount/fsmount/internal/token"
)

const (
	namespaces  = "/v1/namespaces/"
	inNamespace = namespaces + "{name}/"
	file        = inNamespace + "files/{path}"
	mcpPath     = "/mcp"
)

// open is the access of a route that needs no token.
const open token.Access = "none"

// route is one operation of docs/openapi.yaml.
type route struct {
	method, pattern, operation string
	access                     token.Access
	// params are its query parameters.
	params []param
	// handle returns the value to send as JSON. With nil, it has replied itself or there is no content.
	handle func(*call) (any, error)
}

func routes() []route {
	const get, head, put, post, remove = http.MethodGet, http.MethodHead, http.MethodPut, http.MethodPost, http.MethodDelete
	const read, write, admin = token.Read, token.Write, token.Admin
	type params = []param
	at, missingOK, path, folder := ref("at"), flag("missingOk"), text("path").needed(), text("path")
	between, snapshot := params{ref("from").needed(), ref("to")}, ref("snapshot").needed()
	return []route{
		{get, file, "readFile", read, params{at, text("lines")}, (*call).readFile},
		{head, file, "headFile", read, params{at, text("lines")}, (*call).readFile},
		{put, file, "writeFile", write, nil, (*call).writeFile},
		{remove, file, "removeFile", write, params{flag("recursive"), missingOK}, (*call).removeFile},
		{post, inNamespace + "append", "append", write, params{path, flag("line")}, (*call).appendBytes},
		{post, inNamespace + "append-records", "appendRecords", write, params{path, flag("unique")}, (*call).appendRecords},
		{post, inNamespace + "replace-lines", "replaceLines", write, params{path, number("start").needed(), number("end").needed()}, (*call).replaceLines},
		{post, inNamespace + "move", "move", write, params{text("from").needed(), text("to").needed(), flag("overwrite")}, (*call).move},
		{post, inNamespace + "mkdir", "mkdir", write, params{path}, (*call).mkdir},
		{post, inNamespace + "flush", "flush", read, nil, (*call).flush},

		{get, inNamespace + "stat", "stat", read, params{path, flag("follow"), at}, (*call).stat},
		{get, inNamespace + "exists", "exists", read, params{path, at}, (*call).exists},
		{get, inNamespace + "list", "list", read, params{folder, flag("recursive"), flag("filesOnly"), missingOK, at}, (*call).list},
		{get, inNamespace + "glob", "glob", read, params{text("pattern").needed(), missingOK, at}, (*call).glob},
		{get, inNamespace + "search", "search", read, params{text("query").needed(), folder, number("limit"), missingOK, at}, (*call).search},
		{post, inNamespace + "contains", "contains", read, params{folder, missingOK, at}, (*call).contains},

		{get, "/v1/token", "getToken", read, nil, (*call).describeToken},
		{get, "/v1/namespaces", "listNamespaces", read, params{text("prefix")}, (*call).listNamespaces},
		{get, inNamespace + "usage", "getUsage", read, params{missingOK}, (*call).usage},
		{get, inNamespace + "limits", "getLimits", read, nil, (*call).limits},
		{post, inNamespace + "limits", "setLimits", admin, params{limit("maxBytes"), limit("maxFileBytes"), limit("maxFiles"), seconds("historySeconds")}, (*call).setLimits},
		{post, inNamespace + "drop", "drop", admin, params{flag("force")}, (*call).drop},

		{get, inNamespace + "snapshots", "listSnapshots", read, nil, (*call).listSnapshots},
		{post, inNamespace + "snapshots", "snapshot", write, params{snapshot, at}, (*call).snapshot},
		{remove, inNamespace + "snapshots", "deleteSnapshot", admin, params{snapshot}, (*call).deleteSnapshot},
		{post, inNamespace + "fork", "fork", write, params{text("to").needed(), at}, (*call).fork},
		{get, inNamespace + "diff", "diff", read, between, (*call).diff},
		{get, inNamespace + "patch", "patch", read, between, (*call).patch},
		{get, inNamespace + "log", "log", read, params{folder, count("limit")}, (*call).log},
		{post, inNamespace + "restore", "restore", write, params{ref("ref").needed(), paths("path")}, (*call).restore},
		{post, inNamespace + "purge", "purge", admin, params{paths("path").needed()}, (*call).purge},
		{get, inNamespace + "watch", "watch", read, params{count("since")}, (*call).watch},
		{get, inNamespace + "archive", "archive", read, params{text("format"), at}, (*call).archive},

		{post, mcpPath, "mcp", read, nil, (*call).serveMCP},
		{get, "/healthz", "healthz", open, nil, (*call).probe},
		{get, "/readyz", "readyz", open, nil, (*call).probe},
		{get, "/metrics", "metrics", open, nil, (*call).probe},
		{get, "/openapi.yaml", "openapi", open, nil, (*call).describeAPI},
	}
}

// target is a URL's path as a route's pattern, and the values in it.
type target struct{ pattern, name, path string }

// targetOf divides a path before it unescapes it, and resolves nothing. A ServeMux
// would redirect a path with ".." or "//" in it, to another file or namespace.
func targetOf(u *url.URL) target {
	// EscapedPath forgets which slashes were escaped if any other character should have been.
	raw := u.RawPath
	if raw == "" {
		raw = u.EscapedPath()
	}
	rest, ok := strings.CutPrefix(raw, namespaces)
	if !ok {
		return target{pattern: raw}
	}
	name, rest, _ := strings.Cut(rest, "/")
	t := target{pattern: inNamespace + rest}
	// net/http has refused a path with a bad escape.
	t.name, _ = url.PathUnescape(name)
	if path, ok := strings.CutPrefix(rest, "files/"); ok {
		t.pattern = file
		t.path, _ = url.PathUnescape(path)
	}
	return t
}

// findRoute sets c.route.
func (c *call) findRoute(pattern string) error {
	var allowed []string
	for _, r := range c.routes {
		if r.pattern != pattern {
			continue
		}
		// Some load balancers probe with HEAD.
		if r.method == c.request.Method || r.access == open && c.request.Method == http.MethodHead {
			c.route = r
			return nil
		}
		allowed = append(allowed, r.method)
	}
	if len(allowed) == 0 {
		return refuse(noRoute, "there is no such route: /openapi.yaml lists them, and a slash in a namespace's name is written %%2F")
	}
	methods := strings.Join(allowed, ", ")
	c.reply.Header().Set("Allow", methods)
	return refuse(badMethod, "this route takes only %s", methods)
}
