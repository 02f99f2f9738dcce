package httpapi

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/fsmount/fsmount/internal/pgtest"
	"github.com/fsmount/fsmount/internal/token"
	"github.com/fsmount/fsmount/internal/tools"
	"github.com/fsmount/fsmount/namespace"
)

// home is the URL of the namespace that most tests work on.
const home = "/v1/namespaces/team%2Fa/"

// fixture is a running server. Every reply that it gets is held to the OpenAPI file.
type fixture struct {
	*Server
	t       *testing.T
	address string
	logs    *observer.ObservedLogs
	// shutDown returns once Serve has.
	shutDown func()
	// bearer goes with each request. It starts as a token to write to home.
	bearer string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sqliteURL(t *testing.T) string { return "sqlite:" + filepath.Join(t.TempDir(), "db") }

func onBoth(t *testing.T, test func(*testing.T, *fixture)) {
	t.Run("sqlite", func(t *testing.T) { test(t, serve(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, serveURL(t, pgtest.URL(t))) })
}

func serve(t *testing.T, changes ...func(*Config)) *fixture {
	return serveURL(t, sqliteURL(t), changes...)
}

func serveURL(t *testing.T, url string, changes ...func(*Config)) *fixture {
	core, logs := observer.New(zap.DebugLevel)
	config := Config{
		DB:    must(namespace.Open(t.Context(), url, namespace.Options{Connections: 5, Timeout: time.Second})),
		Key:   must(token.NewKey(strings.Repeat("s", token.ShortestSecret))),
		Tools: must(tools.New(tools.Options{})), Limits: DefaultLimits, Log: zap.New(core),
	}
	for _, change := range changes {
		change(&config)
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	f := &fixture{Server: New(config), t: t, address: listener.Addr().String(), logs: logs}
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- f.Serve(ctx, listener) }()
	f.shutDown = sync.OnceFunc(func() {
		stop()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		f.shutDown()
		_ = f.DB.Close()
		if text := fmt.Sprint(logs.All()); strings.Contains(text, "eyJ") || strings.Contains(text, "panic") {
			t.Errorf("the log has a token or a panic: %s", text)
		}
	})
	return f.as("team/a", token.Write)
}

// as returns the fixture with another token. A scope that ends in * is a prefix.
func (f *fixture) as(scope string, access token.Access) *fixture {
	grant := token.Grant{Access: access, Expires: time.Now().Add(time.Hour)}
	if prefix, ok := strings.CutSuffix(scope, "*"); ok {
		grant.Prefix = new(must(namespace.ParsePrefix(prefix, namespace.Values{})))
	} else {
		grant.Namespace = namespace.StoredName(scope)
	}
	return f.with(must(f.Key.Sign(grant)))
}

func (f fixture) with(bearer string) *fixture {
	f.bearer = bearer
	return &f
}

func (f *fixture) ns(name string) *namespace.Namespace {
	return f.DB.Namespace(namespace.StoredName(name))
}

func (f *fixture) put(name, path, text string) { must(f.ns(name).WriteText(f.t.Context(), path, text)) }

// exchange is a request that is spelled by hand, so that no client tidies it.
type exchange struct {
	net.Conn
	f       *fixture
	request string
}

// begin sends the head of a request such as "GET /path", with its body's length.
func (f *fixture) begin(request string, length int, headers ...string) *exchange {
	conn := must(net.Dial("tcp", f.address))
	f.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	if f.bearer != "" {
		headers = append(headers, "Authorization: Bearer "+f.bearer)
	}
	if length >= 0 {
		headers = append(headers, fmt.Sprint("Content-Length: ", length))
	}
	e := &exchange{conn, f, request}
	return e.send(request + " HTTP/1.1\r\nHost: test\r\n" + strings.Join(headers, "\r\n") + "\r\n\r\n")
}

func (e *exchange) send(text string) *exchange {
	must(io.WriteString(e, text))
	return e
}

// answer is a reply whose body may be still to come.
type answer struct {
	*http.Response
	*exchange
	text string
}

func (e *exchange) head() *answer {
	method, _, _ := strings.Cut(e.request, " ")
	return &answer{Response: must(http.ReadResponse(bufio.NewReader(e), &http.Request{Method: method})), exchange: e} //nolint:bodyclose // the connection is closed
}

func (a *answer) rest() *answer {
	a.f.t.Helper()
	a.text = string(must(io.ReadAll(a.Body)))
	_ = a.Conn.Close()
	if err := conforms(a); err != nil {
		a.f.t.Errorf("%s: %d %.300s: %v", a.request, a.StatusCode, a.text, err)
	}
	if strings.Contains(a.text, a.f.DB.String()) {
		a.f.t.Errorf("%s names the database: %s", a.request, a.text)
	}
	return a
}

func (f *fixture) do(request, body string, headers ...string) *answer {
	f.t.Helper()
	e := f.begin(request, len(body), headers...).send(body)
	if !strings.Contains(request, "/watch") {
		return e.head().rest()
	}
	a := e.head()
	if a.StatusCode == http.StatusOK {
		a.Body = http.NoBody
	}
	return a.rest()
}

// is checks the status, and that the body has each of the phrases.
func (a *answer) is(status int, phrases ...string) *answer {
	a.f.t.Helper()
	if a.StatusCode != status {
		a.f.t.Errorf("%s: got %d %.300s, want %d", a.request, a.StatusCode, a.text, status)
	}
	for _, phrase := range phrases {
		if !strings.Contains(a.text, phrase) {
			a.f.t.Errorf("%s: %.600s lacks %s", a.request, a.text, phrase)
		}
	}
	return a
}

func (a *answer) says(text string) {
	a.f.t.Helper()
	if a.is(http.StatusOK); strings.TrimSuffix(a.text, "\n") != strings.TrimSuffix(text, "\n") {
		a.f.t.Errorf("%s: got %.300q, want %.300q", a.request, a.text, text)
	}
}

func (a *answer) lacks(phrase string) {
	a.f.t.Helper()
	if strings.Contains(a.text, phrase) {
		a.f.t.Errorf("%s: %.600s has %s", a.request, a.text, phrase)
	}
}

func (f *fixture) await(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("waited in vain for %s", what)
		}
	}
}
