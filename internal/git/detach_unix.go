//go:build unix

package git

import (
	"os/exec"
	"syscall"
)

// detach takes git off the terminal: Ctrl-C must not cut a recording short, and ssh must
// not wait for a password. A cancel stops git's children too, and lets it remove its locks.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	endWithParent(cmd.SysProcAttr)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
}
