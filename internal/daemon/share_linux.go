package daemon

import (
	"errors"
	"os"
	"os/exec"
	"time"

	"github.com/fsmount/fsmount/internal/exit"
)

// share keeps a mount in place until it is given up, or this process dies.
type share struct {
	*line
	mount notice
	// process is the daemon, if this process started it.
	process *exec.Cmd
}

// join takes a share in the slot's mount, starting a daemon if there is none.
func join(c Config, at slot) (*share, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, longestRetry) {
		// The lock comes first: with it, a daemon that does not listen is not starting either.
		lock, err := at.tryLock()
		if err != nil {
			return nil, err
		}
		l := at.dial()
		if l == nil && lock != nil {
			s, err := startTransient(c, at, lock)
			_ = lock.Close()
			if err == nil || exit.Explain(err).Code != exit.Owned {
				return s, err
			}
			// The owner may be a `mount` that has only just started here.
			if l = at.dial(); l == nil {
				return nil, err
			}
		} else if lock != nil {
			_ = lock.Close()
		}
		if l != nil {
			if s, err := enter(l, c); s != nil || err != nil {
				return s, err
			}
		}
		time.Sleep(pause)
	}
}

func startTransient(c Config, at slot, lock *os.File) (*share, error) {
	o := order{Config: c, Transient: true, OwnDir: c.Dir == ""}
	if o.OwnDir {
		o.Dir = at.dir()
	}
	return spawn(o, lock)
}

// enter returns neither a share nor an error if the daemon has ended meanwhile.
func enter(l *line, c Config) (*share, error) {
	n, err := l.greeting()
	if err == nil && n.Kind == serving {
		return &share{line: l, mount: n}, nil
	}
	defer l.hangUp()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, exit.Errorf(exit.Owned, "%s is mounted by a daemon that does not answer: resume or kill it (`fsmount namespaces` names it)", c.name())
	}
	if err == nil {
		_, _ = l.next() // its end; how it went is for its own users to hear
	}
	return nil, nil
}
