package tui

import "golang.org/x/sys/unix"

const (
	getTermios, setTermios = unix.TCGETS, unix.TCSETS
	// noKey is _POSIX_VDISABLE.
	noKey = 0
)
