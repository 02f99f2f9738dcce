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
	// quietSpell is how long a parent's mount must go without a request to count as idle.
	quietSpell = 3 * time.Second
	// lookAtCopies is how often the other mounts are tried for being idle.
	lookAtCopies = 200 * time.Millisecond
	// longestRetry bounds the pause between attempts at what cannot be waited for.
	longestRetry = 50 * time.Millisecond
)

// awaitStop waits for a reason to stop, and returns until when to go on serving a busy mount.
func (d *daemon) awaitStop() time.Time {
	defer tellSystemd(unitStopping)
	defer d.phase.Store(&phase{mounted: true, notReady: errStopping})
	defer d.shares.close()
	select {
	case <-d.signalled.Done():
		return time.Now().Add(d.DrainTimeout)
	case <-d.server.Done():
		return time.Now()
	case <-d.session.Done():
	case <-d.released:
	}
	return time.Now().Add(min(linger, d.DrainTimeout))
}

// withdraw takes the mount from its users. The directory stays sealed unless the mount
// was ended on purpose, by an unmount or Ctrl-C: only then is no one expected to come looking for it.
func (d *daemon) withdraw(deadline time.Time) error {
	// They are listed while the device number is sure to be ours.
	var binds []mountpoint.Mount
	if d.signalled.Err() != nil && d.attached() {
		binds = d.mount.Binds()
	}
	if err := d.detach(deadline); err != nil || d.wasBusy || d.session.Err() != nil {
		return err
	}
	switch stop := context.Cause(d.signalled); {
	case stop == nil:
		d.giveBack()
	case d.serveCopies(binds, deadline) && errors.Is(stop, errInterrupted):
		d.giveBack()
	}
	return nil
}

// serveCopies goes on for the mounts that unmounting ours neither examines nor removes:
// bind mounts, those in private mount namespaces, and a parent's. It reports whether the
// last of them has gone, which ends the connection.
func (d *daemon) serveCopies(binds []mountpoint.Mount, deadline time.Time) (gone bool) {
	timeUp, slow, look := time.After(time.Until(deadline)), time.After(linger), time.Tick(lookAtCopies)
	for requests, lastCall := d.server.Status().Requests, time.Now(); ; {
		select {
		case <-d.server.Done():
			return true
		case <-d.session.Done():
			return false
		case <-d.hurried.Done():
			return false
		case <-timeUp:
			if d.DrainTimeout > 0 {
				d.log.Warn("stopping while still mounted elsewhere: the processes there lose access")
			}
			return false
		case <-slow:
			d.log.Info("still mounted elsewhere: serving until that ends, or a second signal", zap.Duration("atMost", d.DrainTimeout))
		case <-look:
			if now := d.server.Status().Requests; now != requests {
				requests, lastCall = now, time.Now()
				continue
			}
			// A parent is likely to wait for this process, so its mount is given up once it is quiet.
			if d.place.lent() && time.Since(lastCall) >= quietSpell {
				return false
			}
			d.retireIdle(binds, deadline)
		}
	}
}

func (d *daemon) retireIdle(binds []mountpoint.Mount, deadline time.Time) {
	for _, bind := range binds {
		if !d.connected() || d.hurried.Err() != nil || time.Now().After(deadline) {
			return
		}
		if err := bind.RetireIfIdle(); err != nil {
			d.log.Warn("programs may be able to write underneath a bind mount", zap.Error(err))
		}
	}
}

// detach frees the directory: as soon as it is idle, and at the deadline in any case.
func (d *daemon) detach(deadline time.Time) error {
	patience := time.Until(deadline).Round(longestRetry)
	for pause := time.Millisecond; d.attached(); pause = min(2*pause, longestRetry) {
		if d.session.Err() != nil {
			d.place.markLost()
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
func (d *daemon) attached() bool { return d.connected() && !d.place.lent() && d.mount.Attached() }

func (d *daemon) connected() bool {
	select {
	case <-d.server.Done():
		return false
	default:
		return true
	}
}

// clearAborted removes the mount if its connection ended under it, as `umount -f` of a busy one has it.
func (d *daemon) clearAborted() error {
	if d.place.lent() || !d.mount.Attached() {
		return nil
	}
	return mountpoint.ClearDead(d.mount.Dir)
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
