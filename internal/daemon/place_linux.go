package daemon

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"go.uber.org/zap"

	"github.com/fsmount/fsmount/internal/mountpoint"
)

// place is what a daemon mounts on, from before the mount until after it.
type place struct {
	// bare is nil for a descriptor that a parent has mounted.
	bare *mountpoint.Bare
	// sealedNow says that the directory was writable when this daemon came.
	sealedNow bool
}

func (p place) lent() bool { return p.bare == nil }

func (p place) markLost() {
	if !p.lent() {
		p.bare.MarkLost()
	}
}

func (p place) keptSealed() bool { return !p.lent() && p.bare.IsSealed() }

// giveBack lifts the seal, unless a successor already relies on it.
func (d *daemon) giveBack() {
	if _, err := mountpoint.At(d.Dir); err != nil && !d.place.lent() {
		d.place.bare.Unseal()
	}
}

// prepare checks Dir and seals it. The seal comes before the mount because a
// daemon that is killed has no chance to set it.
func (d *daemon) prepare() (leave func(), err error) {
	if fd, ok := mountpoint.Descriptor(d.Dir); ok {
		return func() {}, d.checkLent(fd)
	}
	if err := errors.Join(mountpoint.CheckOwner(d.UID, d.GID), d.makeDir()); err != nil {
		return nil, err
	}
	if err := mountpoint.Check(d.Dir); err != nil {
		return nil, err
	}
	bare, err := mountpoint.OpenBare(d.Dir)
	if err != nil {
		return nil, err
	}
	bare.ForgetLoss()
	d.place.bare = &bare
	if d.place.sealedNow, err = bare.Seal(); err != nil {
		d.log.Warn("cannot make the directory read-only: while nothing is mounted, programs can write into it", zap.String("dir", d.Dir), zap.Error(err))
	}
	return func() {
		if d.server == nil && d.place.sealedNow {
			d.giveBack()
		}
		bare.Close()
		if d.OwnDir {
			// With the folder gone, not even root can write into it unnoticed.
			_ = syscall.Rmdir(d.Dir) // it stays if it is in use again
		}
	}, nil
}

func (d *daemon) makeDir() error {
	if !d.OwnDir && !d.MakeDir {
		return nil
	}
	// A dead mount resolves, whereas MkdirAll would fail to examine it.
	if _, err := mountpoint.Resolve(d.Dir); !errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err := os.MkdirAll(d.Dir, 0o755); err != nil {
		return fmt.Errorf("make the workspace's directory: %w", err)
	}
	return nil
}

// checkLent looks at a mount whose options a parent has chosen.
func (d *daemon) checkLent(fd int) error {
	if err := mountpoint.CheckDescriptor(fd); err != nil {
		return err
	}
	missing, known := mountpoint.MissingGuards(fd)
	switch {
	case !known:
		d.log.Info("the parent's mount cannot be examined from here", zap.Strings("mustHave", mountpoint.Guards))
	case len(missing) > 0 && d.AllowOther:
		return fmt.Errorf("%w on %s: the parent mounted it without %s, so it is not safe for other users: add that to its options",
			mountpoint.ErrUnusable, d.Dir, strings.Join(missing, ","))
	case len(missing) > 0:
		d.log.Warn("the parent's mount lacks options that enforce modes and disarm setuid and device files", zap.Strings("missing", missing))
	}
	return nil
}
