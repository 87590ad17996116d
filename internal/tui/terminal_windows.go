package tui

import (
	"os"

	"golang.org/x/sys/windows"
)

// enableEscapes reports whether the console takes escape sequences, once told to.
func enableEscapes(f *os.File) bool {
	var mode uint32
	handle := windows.Handle(f.Fd())
	return windows.GetConsoleMode(handle, &mode) == nil &&
		windows.SetConsoleMode(handle, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}

// Windows has no job control.
func suspend()                 {}
func foreground(*os.File) bool { return true }
