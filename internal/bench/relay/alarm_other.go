//go:build !linux

package relay

import "time"

// An alarm is a plain sleep where there is no timerfd.
type alarm struct{}

func newAlarm() (alarm, error) { return alarm{}, nil }

func (alarm) Close() error { return nil }

func (alarm) sleepUntil(due time.Time) error {
	time.Sleep(time.Until(due))
	return nil
}
