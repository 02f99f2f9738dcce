package daemon

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/fsmount/fsmount/internal/exit"
)

// notice is what a daemon tells a peer: first how it stands, and last an outcome.
type notice struct {
	Kind noticeKind

	PID       int
	Dir       string
	Listen    string
	Label     string
	Transient bool
	Behaviour Behaviour

	Failure *exit.Error
	// CutOff says that the mount was still in use when it ended.
	CutOff bool
}

type noticeKind int

const (
	serving noticeKind = iota + 1 // and the peer's share, if it asked for one, is counted
	closing                       // no share is to be had; ended follows
	saved                         // the outcome of a save; the daemon goes on
	ended                         // the outcome of the daemon's whole life
)

// peer is a daemon's end of a conversation.
type peer struct {
	conn net.Conn
	out  *gob.Encoder
	// spoke is done once the peer has sent its byte (errAsked) or has gone.
	spoke context.Context
}

var errAsked = errors.New("the peer is done, and waits for an outcome")

func newPeer(conn net.Conn) *peer {
	spoke, heard := context.WithCancelCause(context.Background())
	go func() {
		_, err := conn.Read(make([]byte, 1))
		if err == nil {
			err = errAsked
		}
		heard(err)
	}()
	return &peer{conn, gob.NewEncoder(conn), spoke}
}

func (p *peer) asked() bool { return errors.Is(context.Cause(p.spoke), errAsked) }

// tell needs no error: spoke reports a peer that has gone.
func (p *peer) tell(n notice) { _ = p.out.Encode(n) }

func (p *peer) hangUp() { _ = p.conn.Close() }

// shares counts the runs that use the mount.
type shares struct {
	mu     sync.Mutex
	count  int
	closed bool
}

func (s *shares) join() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.count++
	}
	return !s.closed
}

// leave reports whether this was the last share and closeIfLast took effect.
func (s *shares) leave(closeIfLast bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count--
	last := closeIfLast && s.count == 0
	s.closed = s.closed || last
	return last
}

func (s *shares) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
}

func (s *shares) open() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.closed
}

func (s *shares) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count == 0
}

func (d *daemon) accept(l listener, attend func(*peer)) {
	if l.UnixListener == nil {
		return
	}
	d.talks.Go(func() {
		for {
			conn, err := l.AcceptUnix()
			switch {
			case err == nil && !l.admits(conn):
				_ = conn.Close()
			case err == nil:
				d.talks.Go(func() { attend(newPeer(conn)) })
			case errors.Is(err, net.ErrClosed):
				return
			default: // out of descriptors, for now
				time.Sleep(longestRetry)
			}
		}
	})
}

func (d *daemon) admit(p *peer) {
	if d.shares.join() {
		d.attendShare(p)
		return
	}
	defer p.hangUp()
	p.tell(notice{Kind: closing})
	d.tellEnd(p)
}

// attendShare talks to a run whose share is counted.
func (d *daemon) attendShare(p *peer) {
	defer p.hangUp()
	if !d.greet(p) {
		return
	}
	last := d.shares.leave(d.Transient)
	if last {
		d.release()
	}
	if p.asked() && (last || !d.tellSaved(p)) {
		d.tellEnd(p)
	}
}

// attendWatcher talks to `fsmount unmount`, which speaks once it has unmounted.
// The mount table, and not its word, decides whether the daemon stops.
func (d *daemon) attendWatcher(p *peer) {
	defer p.hangUp()
	if !d.greet(p) || !p.asked() {
		return
	}
	// If it is still attached, what was unmounted was only a bind mount of it.
	if !d.attached() {
		d.release()
	} else if d.tellSaved(p) {
		return
	}
	d.tellEnd(p)
}

// greet returns true once the peer has spoken or gone, and false once it has
// been told that the daemon has ended.
func (d *daemon) greet(p *peer) bool {
	p.tell(notice{Kind: serving, PID: os.Getpid(), Dir: d.mount.Dir, Listen: d.Listen, Label: d.Label, Transient: d.Transient, Behaviour: d.Behaviour})
	select {
	case <-p.spoke.Done():
		return true
	case <-d.ended:
		d.tellEnd(p)
		return false
	}
}

// tellSaved saves and reports the outcome, unless a failure may only mean that
// the daemon is closing: its end then tells the truth.
func (d *daemon) tellSaved(p *peer) bool {
	ctx, cancel := context.WithTimeout(context.Background(), d.DBTimeout)
	defer cancel()
	err := d.session.Sync(ctx)
	if err != nil && !d.shares.open() {
		return false
	}
	if err != nil {
		err = fmt.Errorf("the workspace could not be saved: %w", err)
	}
	p.tell(notice{Kind: saved, Failure: exit.Explain(err)})
	return true
}

func (d *daemon) tellEnd(p *peer) {
	<-d.ended
	p.tell(notice{Kind: ended, Failure: d.outcome, CutOff: d.wasBusy})
}
