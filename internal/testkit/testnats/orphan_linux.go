package testnats

import "syscall"

// attributes sees to it that a child dies with a test that timed out.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
