//go:build !linux

package pgtest

import "syscall"

// endWithParent does nothing, since only Linux offers it.
func endWithParent(*syscall.SysProcAttr) {}
