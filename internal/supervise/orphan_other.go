//go:build !linux

package supervise

import "syscall"

// endWithParent asks for nothing, since only Linux offers it.
func endWithParent() *syscall.SysProcAttr { return nil }
