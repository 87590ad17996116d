//go:build unix && !linux

package tui

import "golang.org/x/sys/unix"

const (
	getTermios, setTermios = unix.TIOCGETA, unix.TIOCSETA
	// noKey is _POSIX_VDISABLE.
	noKey = 0xff
)
