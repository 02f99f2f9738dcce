package daemon

import (
	"context"
	"errors"
	"syscall"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/fsmount/fsmount/internal/mountpoint"
)

const (
	// linger is how long a busy mount is served when its users should have gone
	// already: long enough to finish exiting, or to be told that it is lost.
	linger = time.Second
	// hurriedSave is how long saving may go on after a second signal.
	hurriedSave = 3 * time.Second
	// longestRetry bounds the pause between attempts at what cannot be waited for.
	longestRetry = 50 * time.Millisecond
)

// awaitStop waits for a reason to stop, and returns how long to go on serving a busy mount.
func (d *daemon) awaitStop() time.Duration {
	defer d.shares.close()
	select {
	case <-d.signalled.Done():
		return d.DrainTimeout
	case <-d.server.Done():
		return 0
	case <-d.session.Done():
	case <-d.released:
	}
	return min(linger, d.DrainTimeout)
}

// detach frees the directory: as soon as it is idle, and after patience in any case.
func (d *daemon) detach(patience time.Duration, bare mountpoint.Bare) error {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; d.attached(); pause = min(2*pause, longestRetry) {
		if d.session.Err() != nil {
			bare.MarkLost()
			if soon := time.Now().Add(linger); soon.Before(deadline) {
				deadline = soon
			}
		}
		force := d.hurried.Err() != nil || !time.Now().Before(deadline)
		// A run's command may be about to start, or have left the directory for a while.
		if force || d.shares.idle() {
			if err := mountpoint.Detach(d.mount.Dir, false); err == nil {
				return nil
			} else if !errors.Is(err, syscall.EBUSY) || force {
				return d.cutOff()
			}
		}
		if pause == time.Millisecond && patience > linger {
			d.log.Info("the mount is in use: serving until it is idle, or a second signal", zap.Duration("atMost", patience))
		}
		time.Sleep(pause)
	}
	return nil
}

func (d *daemon) cutOff() error {
	if !d.attached() {
		return nil
	}
	d.wasBusy = true
	d.log.Warn("unmounting while in use: the processes that remain lose access", zap.String("dir", d.mount.Dir))
	if err := mountpoint.Detach(d.mount.Dir, true); err != nil && d.attached() {
		return err
	}
	return nil
}

// attached keeps a daemon from unmounting a successor in the same directory.
// Only an open connection is sure that its device number has not been reused.
func (d *daemon) attached() bool {
	select {
	case <-d.server.Done():
		return false
	default:
		return d.mount.Attached()
	}
}

// close stops serving, saves, and frees the lease.
func (d *daemon) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), d.DBTimeout)
	defer cancel()
	defer context.AfterFunc(d.hurried, func() { time.AfterFunc(hurriedSave, cancel) })()
	var serving errgroup.Group
	if d.server != nil {
		serving.Go(d.server.Close)
		// Calls that are still waiting for the database end with the session.
		select {
		case <-d.server.Done():
		case <-ctx.Done():
		}
	}
	lost := d.session.Err()
	saving := d.session.Close(ctx)
	if errors.Is(saving, lost) {
		lost = nil
	}
	return errors.Join(lost, saving, serving.Wait())
}
