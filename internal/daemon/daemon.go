// Package daemon is the life of a process that serves one mount: it takes the
// namespace, mounts, waits for a reason to stop, unmounts, saves and frees the
// lease. It also holds the other end of each conversation with such a process.
//
// A daemon listens on two Unix sockets. Connecting to the one in the state
// folder takes a share in the mount, as `fsmount run` does; the kernel ends the
// share of a process that is killed. The other, which is found from the mount
// itself, only reports how the daemon ended, for `fsmount unmount`. It talks to
// root and the daemon's own user, since a pod's workload can reach it too.
//
// On both the daemon sends gob-encoded notices, and its peer at most one byte.
package daemon

import (
	"errors"
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

// Command is the hidden subcommand under which this program must call Detached.
const Command = "daemon"

// ErrPaused means that a mount answers, but cannot be sure of its lease for now.
var ErrPaused = errors.New("the lease cannot be confirmed, so changes wait: check the database")

// Config describes a mount.
type Config struct {
	Database string // the URL
	// Namespace is the name's stored form.
	Namespace string
	// All mounts every namespace that starts with Prefix instead, and lets each go when it has been Idle.
	All    bool
	Prefix string
	Idle   time.Duration
	// StateDir is absolute, and exists.
	StateDir string
	// Dir is the mount point. For Run it may be empty: a folder in StateDir is then used.
	// For Serve it may be /dev/fd/N, a connection that a parent has mounted.
	Dir string
	// MakeDir creates Dir if it is missing.
	MakeDir bool
	// Listen is the address for probes and metrics, if any.
	Listen string

	Label      string
	CacheBytes int64
	// Defaults are for a new namespace and Limits are set; zero fields are left alone.
	Defaults, Limits quota.Limits

	Takeover bool
	Wait     time.Duration
	ReadOnly bool
	// At is the REF of a past moment to show, which needs ReadOnly.
	At string
	Behaviour
	DBTimeout, DrainTimeout time.Duration

	LogLevel zapcore.Level
	// DisabledCapabilities are FUSE capabilities to do without, for tests.
	DisabledCapabilities uint64
	// ProfileDir, if set, receives CPU and heap profiles.
	ProfileDir string
}

// Behaviour is the settings of a mount that its users can notice.
type Behaviour struct {
	UID, GID                      uint32
	AllowOther, SyncClose, Shared bool
}

// Job is what Run does in a workspace.
type Job struct {
	// Command is a program and its arguments.
	Command []string
	// SetLimits stores Config.Limits, for a mount that was already there.
	SetLimits func() error
	// Prepare, if set, is called once the workspace is mounted, before Command.
	Prepare func() error
	// Warn tells the user something that is not a failure.
	Warn func(message string)
}

func (c *Config) name() namespace.Name { return namespace.StoredName(c.Namespace) }

// subject says, for logs and process lists, what is mounted.
func (c *Config) subject() string {
	if c.All {
		return c.Prefix + "*"
	}
	return c.name().String()
}
