//go:build unix

package tui

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

func enableEscapes(*os.File) bool { return true }

// foreground reports whether this process may read and set the terminal. Job
// control does not govern one that is not its controlling terminal.
func foreground(f *os.File) bool {
	group, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err != nil || group == own
}

// suspend stops this job as Ctrl-Z would, and returns when it goes on. Bubble Tea's
// own would take the terminal again after "bg", which stops the job once more.
func suspend() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	defer signal.Stop(continued)
	_ = unix.Kill(0, unix.SIGTSTP)
	select {
	case <-continued:
	case <-time.After(5 * time.Second): // With no shell to continue it, a job is not stopped.
	}
}
