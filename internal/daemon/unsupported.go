//go:build !linux

package daemon

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/fsmount/fsmount/internal/status"
)

var errNeedsLinux = errors.New("mounting needs Linux: here, use the file commands, or `fsmount run --db dir:PATH` to work in a plain folder")

// Serve needs Linux.
func Serve(Config, *zap.Logger) error { return errNeedsLinux }

// Start needs Linux.
func Start(Config) error { return errNeedsLinux }

// Detached needs Linux.
func Detached() error { return errNeedsLinux }

// Run needs Linux.
func Run(Config, Job) (int, error) { return 0, errNeedsLinux }

// Unmount needs Linux.
func Unmount(string, bool, func(string)) error { return errNeedsLinux }

// Examine needs Linux.
func Examine(string, time.Duration) (*status.Mount, error) { return nil, errNeedsLinux }

// Flush needs Linux.
func Flush(string) error { return errNeedsLinux }
