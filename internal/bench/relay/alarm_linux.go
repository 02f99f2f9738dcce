package relay

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// An alarm sleeps on a kernel timer. time.Sleep would round a short wait up to
// a millisecond, which is half of the delay being simulated.
type alarm struct {
	*os.File
	fd int
}

func newAlarm() (alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return alarm{}, err
	}
	return alarm{os.NewFile(uintptr(fd), "timerfd"), fd}, nil
}

func (a alarm) sleepUntil(due time.Time) error {
	wait := time.Until(due)
	if wait <= 0 {
		return nil
	}
	if err := unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}, nil); err != nil {
		return err
	}
	var expiries [8]byte
	_, err := a.Read(expiries[:])
	return err
}
