package tui

import (
	"os"
	"sync"

	"github.com/charmbracelet/x/term"
	"github.com/muesli/cancelreader"
	"golang.org/x/sys/windows"
)

// prepare readies a console for escape sequences, and reports whether it takes them.
func prepare(f *os.File) bool {
	var mode uint32
	handle := windows.Handle(f.Fd())
	return f == os.Stdin || windows.GetConsoleMode(handle, &mode) == nil &&
		windows.SetConsoleMode(handle, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}

// Windows has no job control.
func suspend()                        {}
func foreground(*os.File) bool        { return true }
func onContinue(func()) (stop func()) { return func() {} }

// readKeys calls cancel at Esc or Ctrl-C, until stop, which is nil if keys cannot
// be read.
func readKeys(in *os.File, cancel, _ func()) (stop func()) {
	before, err := term.MakeRaw(in.Fd())
	if err != nil {
		return nil
	}
	reader, err := cancelreader.NewReader(in)
	restore := sync.OnceFunc(func() {
		if err == nil {
			reader.Cancel()
			_ = reader.Close()
		}
		_ = term.Restore(in.Fd(), before)
	})
	if err != nil {
		restore()
		return nil
	}
	go func() {
		defer restore()
		keys := make([]byte, 256)
		for {
			n, err := reader.Read(keys)
			if err != nil {
				return
			}
			if cancels(keys[:n]) {
				cancel()
				return
			}
		}
	}()
	return restore
}
