package tools_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/fsmount/fsmount/internal/pgtest"
	"github.com/fsmount/fsmount/internal/tools"
	"github.com/fsmount/fsmount/namespace"
)

// private is the namespace's name, which no reply may show.
const private = "tenant-7"

// fixture is a client of all nine tools, on a namespace that does not exist yet.
type fixture struct {
	*testing.T
	db     *namespace.DB
	ns     *namespace.Namespace
	client *mcp.ClientSession
}

func newFixture(t *testing.T) fixture {
	return fixtureAt(t, "sqlite:"+filepath.Join(t.TempDir(), "db"))
}

func onBoth(t *testing.T, test func(fixture)) {
	t.Run("sqlite", func(t *testing.T) { test(newFixture(t)) })
	t.Run("postgres", func(t *testing.T) { test(fixtureAt(t, pgtest.URL(t))) })
}

func fixtureAt(t *testing.T, url string) fixture {
	db, err := namespace.Open(t.Context(), url, namespace.Options{})
	must(t, err)
	t.Cleanup(func() { _ = db.Close() }) // one test closes it early
	ns := db.Namespace(namespace.StoredName(private))
	return fixture{t, db, ns, connect(t, tools.Options{Include: tools.Names(), AllowDelete: true}, tools.Only(ns))}
}

func connect(t *testing.T, o tools.Options, resolve tools.Resolver) *mcp.ClientSession {
	set, err := tools.New(o)
	must(t, err)
	near, far := mcp.NewInMemoryTransports()
	_, err = set.Server("test", resolve).Connect(t.Context(), far, nil)
	must(t, err)
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), near, nil)
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// call takes a tool's name, a space, and its arguments in JSON. Any goroutine may use it.
func (f fixture) call(line string) string {
	f.Helper()
	name, arguments, _ := strings.Cut(line, " ")
	result, err := f.client.CallTool(f.Context(), &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	if err != nil {
		f.Errorf("%.200s: %v", line, err)
		return ""
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError != strings.HasPrefix(text, "Error: ") {
		f.Errorf("%.200s: isError is %v for %.200q", line, result.IsError, text)
	}
	if strings.Contains(text, private) || strings.Contains(text, f.db.String()) {
		f.Errorf("%.200s names the namespace or the database: %s", line, text)
	}
	return text
}

func (f fixture) want(line, want string) {
	f.Helper()
	if got := f.call(line); got != want {
		f.Errorf("%.200s\n got %.600q\nwant %.600q", line, got, want)
	}
}

// wantJSON ignores the layout of the reply.
func (f fixture) wantJSON(line, want string) {
	f.Helper()
	got, err := json.Marshal(json.RawMessage(f.call(line)))
	if string(got) != want {
		f.Errorf("%.200s: %v\n got %s\nwant %s", line, err, got, want)
	}
}

func (f fixture) fails(line string, phrases ...string) {
	f.Helper()
	got := f.call(line)
	for _, phrase := range append(phrases, "Error: ") {
		if !strings.Contains(got, phrase) {
			f.Errorf("%.200s: %.300q lacks %q", line, got, phrase)
		}
	}
}

func (f fixture) put(path, text string) {
	f.Helper()
	_, err := f.ns.WriteText(f.Context(), path, text)
	must(f.T, err)
}

func (f fixture) holds(path, want string) {
	f.Helper()
	if got, err := f.ns.Read(f.Context(), path); err != nil || string(got) != want {
		f.Errorf("%q holds %.200q (%v), want %.200q", path, got, err, want)
	}
}

func (f fixture) update(change func(*namespace.Writer) error) {
	f.Helper()
	must(f.T, f.ns.Update(f.Context(), namespace.Hint{}, change))
}

// listed returns the paths that list_files gives, with a slash after each folder.
func (f fixture) listed(arguments string) (paths []string) {
	f.Helper()
	var listing struct{ Files []struct{ Path, Type string } }
	must(f.T, json.Unmarshal([]byte(f.call("list_files "+arguments)), &listing))
	for _, e := range listing.Files {
		paths = append(paths, e.Path+map[string]string{"dir": "/"}[e.Type])
	}
	return paths
}
