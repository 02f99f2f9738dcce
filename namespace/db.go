package namespace

import (
	"cmp"
	"context"
	"os"
	"time"

	"go.uber.org/zap"

	"github.com/fsmount/fsmount/internal/content"
	"github.com/fsmount/fsmount/internal/session"
	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/internal/volume/dir"
	"github.com/fsmount/fsmount/internal/volume/stored"
	"github.com/fsmount/fsmount/quota"
	"github.com/fsmount/fsmount/store"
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
	// Connections bounds those to Postgres. The default is 4, which is also the least.
	// With more, calls queue for all but two, which are kept for leases and hints.
	Connections int
}

// DB is an open database. It is safe for concurrent use.
type DB struct {
	backend backend
	// sessions is nil unless the backend is a database, as mounts and history need.
	sessions *session.DB
	defaults quota.Limits
}

// backend is a place where namespaces are kept.
type backend interface {
	Volume(name Name) volume.Volume
	String() string
	Close() error
}

// database is the backend of Postgres and SQLite.
type database struct{ sessions *session.DB }

func (d database) Volume(name Name) volume.Volume {
	return stored.Volume{DB: d.sessions, Name: name.stored}
}
func (d database) String() string { return d.sessions.Store.String() }
func (d database) Close() error   { return d.sessions.Store.Close() }

// needDatabase refuses what only Postgres and SQLite can do.
func (db *DB) needDatabase(what string) error {
	if db.sessions == nil {
		return errorOf(ErrUnsupported, "%s is unsupported in %s: it needs a connection to Postgres or SQLite", what, db)
	}
	return nil
}

// Open connects to the database at url, and makes the tables if they are missing.
// The URL is postgres://… or sqlite:PATH, or SQLAlchemy's spelling of either. With
// dir:PATH, each namespace is a plain folder in PATH, as Agno lays them out.
func Open(ctx context.Context, url string, o Options) (*DB, error) {
	defaults := quota.Default.With(o.Defaults)
	if err := defaults.Validate(); err != nil {
		return nil, err
	}
	at, err := locate(url)
	if err != nil {
		return nil, err
	}
	if at.directory != "" {
		return &DB{backend: folders{dir.Base{Path: at.directory, Defaults: defaults}}, defaults: defaults}, nil
	}
	s, err := at.open(ctx, o.Connections)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // only for people to read
	sessions := session.NewDB(s, session.Config{
		Log:      cmp.Or(o.Logger, zap.NewNop()),
		Cache:    content.NewCache(cmp.Or(o.CacheBytes, content.DefaultCacheSize)),
		Author:   store.Author{Writer: host, Label: o.Label},
		Defaults: defaults,
		Patience: cmp.Or(o.Timeout, time.Minute),
		Lanes:    lanes(o.Connections),
	})
	return &DB{backend: database{sessions}, sessions: sessions, defaults: defaults}, nil
}

func lanes(connections int) int {
	if connections <= 4 {
		return 0
	}
	return connections - 2
}

// TrimCache drops all but the most recently used size bytes of cached content.
func (db *DB) TrimCache(size int64) {
	if db.sessions != nil {
		db.sessions.Cache.Trim(size)
	}
}

// Close ends the connections.
func (db *DB) Close() error { return db.backend.Close() }

// String names the database, without any password.
func (db *DB) String() string { return db.backend.String() }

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
	info.Owner = session.Owner(head)
	info.Unclean = head.Lease.Unclean || info.Owner == "" && (!head.Lease.Holder.IsZero() || head.Lease.Members > 0)
	return info
}

// List describes, as last committed, the namespaces whose stored names start with a prefix.
func (db *DB) List(ctx context.Context, storedPrefix string) ([]Info, error) {
	if f, ok := db.backend.(folders); ok {
		return f.list(ctx, storedPrefix)
	}
	if err := db.needDatabase("listing namespaces"); err != nil {
		return nil, err
	}
	heads, err := db.sessions.Store.List(ctx, storedPrefix)
	infos := make([]Info, len(heads))
	for i, head := range heads {
		infos[i] = infoOf(head)
	}
	return infos, err
}

// FleetOptions configure Fleet.
type FleetOptions = session.FleetOptions

// Fleet prepares the mount of many namespaces.
func (db *DB) Fleet(o FleetOptions) (*session.Fleet, error) {
	if err := db.needDatabase("mounting"); err != nil {
		return nil, err
	}
	return db.sessions.NewFleet(o)
}
