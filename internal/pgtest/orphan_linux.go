package pgtest

import "syscall"

// endWithParent ends a server if a test binary dies without cleaning up.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGQUIT }
