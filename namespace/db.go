package namespace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/fsmount/fsmount/internal/content"
	"github.com/fsmount/fsmount/internal/session"
	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
	"github.com/fsmount/fsmount/store/postgres"
	"github.com/fsmount/fsmount/store/sqlite"
)

// Options configure a DB. The zero value is fine.
type Options struct {
	Logger *zap.Logger
	// Defaults are the limits of new namespaces; those left zero are quota.Default's.
	Defaults quota.Limits
	// Label is recorded with each commit, beside the host's name.
	Label string
	// CacheBytes bounds the content kept in memory. The default is 64 MiB.
	CacheBytes int64
	// Timeout is how long a call waits out an outage of the database. The default is a minute.
	Timeout time.Duration
}

// DB is an open database. It is safe for concurrent use.
type DB struct {
	sessions *session.DB
}

// Open connects to the database at url, and makes the tables if they are missing.
// The URL is postgres://… or sqlite:PATH, or SQLAlchemy's spelling of either.
func Open(ctx context.Context, url string, o Options) (*DB, error) {
	defaults := quota.Default.With(o.Defaults)
	if err := defaults.Validate(); err != nil {
		return nil, err
	}
	s, err := openStore(ctx, url)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // only for people to read
	return &DB{session.NewDB(s, session.Config{
		Log:      cmp.Or(o.Logger, zap.NewNop()),
		Cache:    content.NewCache(cmp.Or(o.CacheBytes, content.DefaultCacheSize)),
		Author:   store.Author{Writer: host, Label: o.Label},
		Defaults: defaults,
		Patience: cmp.Or(o.Timeout, time.Minute),
	})}, nil
}

func openStore(ctx context.Context, url string) (store.Store, error) {
	scheme, rest, _ := strings.Cut(url, ":")
	dialect, _, _ := strings.Cut(strings.ToLower(scheme), "+") // SQLAlchemy names its driver after a plus
	switch {
	case (dialect == "postgres" || dialect == "postgresql") && strings.HasPrefix(rest, "//"):
		s, err := postgres.Open(ctx, "postgres:"+rest)
		if errors.Is(err, postgres.ErrBadURL) {
			err = fmt.Errorf("%w: %w", ErrBadURL, err)
		}
		return s, err
	case dialect == "sqlite":
		// As in SQLAlchemy, three slashes start a relative path and four an absolute one.
		path, slashed := strings.CutPrefix(rest, "///")
		if path == "" || path == ":memory:" || !slashed && strings.HasPrefix(path, "//") {
			return nil, fmt.Errorf("%w: SQLite needs a file, as in sqlite:PATH", ErrBadURL)
		}
		path, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		return sqlite.Open(ctx, path)
	}
	// The URL is not quoted, since it may hold a password.
	return nil, fmt.Errorf("%w: it must start with postgres:// or sqlite:", ErrBadURL)
}

// Close ends the connections.
func (db *DB) Close() error { return db.sessions.Store.Close() }

// String names the database, without any password.
func (db *DB) String() string { return db.sessions.Store.String() }

// Key identifies the database's address in a form that can be a file's name.
func (db *DB) Key() string {
	sum := sha256.Sum256([]byte(db.String()))
	return hex.EncodeToString(sum[:6])
}

// Info describes a namespace.
type Info struct {
	Name    Name
	Usage   quota.Usage
	Limits  quota.Limits
	History time.Duration
	Changed time.Time
	// Owner describes the mount that has the namespace, if any does.
	Owner string
	// Unclean says that the last owner was killed or cut off, and may have left a journal.
	Unclean bool
}

func infoOf(head store.Head) Info {
	info := Info{Name: StoredName(head.Name), Usage: head.Usage, Limits: head.Limits, History: head.History, Changed: head.Changed}
	if session.IsLive(head) {
		info.Owner = head.Lease.Owner
	}
	info.Unclean = head.Lease.Unclean || info.Owner == "" && !head.Lease.Holder.IsZero()
	return info
}

// List describes, as last committed, the namespaces whose stored names start with a prefix.
func (db *DB) List(ctx context.Context, storedPrefix string) ([]Info, error) {
	heads, err := db.sessions.Store.List(ctx, storedPrefix)
	infos := make([]Info, len(heads))
	for i, head := range heads {
		infos[i] = infoOf(head)
	}
	return infos, err
}
