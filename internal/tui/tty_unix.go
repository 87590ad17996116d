//go:build unix

package tui

import (
	"bytes"
	"errors"
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// prepare readies a terminal for escape sequences, and reports whether it takes them.
func prepare(*os.File) bool { return true }

// foreground reports whether this process may read and set the terminal. Job
// control does not govern one that is not its controlling terminal.
func foreground(f *os.File) bool {
	group, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err != nil || group == own
}

// onContinue calls do when the process first goes on after being stopped.
func onContinue(do func()) (stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGCONT)
	go func() {
		if _, ok := <-signals; ok {
			do()
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}

// suspend stops this job as Ctrl-Z would, and returns when it goes on.
func suspend() {
	continued := make(chan struct{})
	defer onContinue(func() { close(continued) })()
	_ = unix.Kill(0, unix.SIGTSTP)
	select {
	case <-continued:
	case <-time.After(time.Second): // With no shell to continue it, a job is not stopped.
	}
}

// readKeys calls cancel at Esc or Ctrl-C and pause at Ctrl-Z, until stop, which is
// nil if keys cannot be read. The terminal is not made raw, which would spoil the
// line ends of other programs in a pipeline.
func readKeys(in *os.File, cancel, pause func()) (stop func()) {
	fd := int(in.Fd())
	before, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil || !foreground(in) {
		return nil
	}
	woken, wake, err := os.Pipe()
	if err != nil {
		return nil
	}
	set := func(mode *unix.Termios) {
		if foreground(in) { // Otherwise the terminal is the shell's, and setting it would stop us.
			_ = unix.IoctlSetTermios(fd, setTermios, mode)
		}
	}
	mode := *before
	mode.Lflag &^= unix.ICANON | unix.ECHO
	mode.Cc[unix.VMIN], mode.Cc[unix.VTIME], mode.Cc[unix.VINTR] = 1, 0, noKey
	if _, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil {
		mode.Cc[unix.VSUSP] = noKey
	}
	pauseKey := before.Cc[unix.VSUSP]
	set(&mode)
	var reading sync.WaitGroup
	reading.Go(func() {
		keys := make([]byte, 256)
		for readable(fd, int(woken.Fd())) && foreground(in) {
			n, err := in.Read(keys)
			if err != nil {
				break
			}
			if cancels(keys[:n]) {
				defer cancel()
				break
			}
			if pauseKey != noKey && bytes.IndexByte(keys[:n], pauseKey) >= 0 {
				pause()
			}
		}
		mode.Cc[unix.VINTR], mode.Cc[unix.VSUSP] = before.Cc[unix.VINTR], pauseKey
		set(&mode)
	})
	return func() {
		wake.Close()
		reading.Wait()
		woken.Close()
		set(before)
	}
}

// readable waits for input on fd, and reports false if woken comes first. It
// selects because macOS cannot poll a terminal.
func readable(fd, woken int) bool {
	for max(fd, woken) < unix.FD_SETSIZE {
		var ready unix.FdSet
		ready.Set(fd)
		ready.Set(woken)
		if _, err := unix.Select(max(fd, woken)+1, &ready, nil, nil, nil); !errors.Is(err, unix.EINTR) {
			return err == nil && !ready.IsSet(woken)
		}
	}
	return false
}
