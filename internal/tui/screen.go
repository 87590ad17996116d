package tui

import (
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/term"

	"github.com/rondo/rondo/client"
)

const frameTime = 100 * time.Millisecond

// A screen is the live view. Bubble Tea draws it but is given no input, as it would
// then ask the terminal questions and wait for the replies.
type screen struct {
	thread atomic.Pointer[client.Thread]

	out     *outlet
	palette palette
	program *tea.Program
	footer  atomic.Pointer[string]
	closing atomic.Bool
	done    chan struct{} // closed when the program has ended
	undo    []func()
}

// An outlet is a terminal that can be cut off.
type outlet struct {
	term.File
	cut atomic.Bool
}

func (o *outlet) Write(b []byte) (int, error) {
	if o.cut.Load() {
		return len(b), nil
	}
	return o.File.Write(b)
}

// openScreen takes the terminal. It calls restart to have Ctrl-Z stop the process,
// and when the process goes on after any other stop.
func openScreen(f *os.File, opts FollowOptions, restart func(s *screen, between func())) *screen {
	s := &screen{out: &outlet{File: f}, palette: paletteFor(f), done: make(chan struct{})}
	keys := "Ctrl-C"
	if in := terminal(opts.Input); in != nil && opts.Cancel != nil {
		cancel := sync.OnceFunc(func() {
			s.footer.Store(new(when(!opts.Detach, "cancelling…")))
			go opts.Cancel()
		})
		if stop := readKeys(in, cancel, func() { go restart(s, suspend) }); stop != nil {
			keys, s.undo = "Esc or Ctrl-C", append(s.undo, stop)
		}
	}
	if opts.Detach {
		s.footer.CompareAndSwap(nil, new(keys+" leaves; the thread goes on"))
	} else {
		s.footer.CompareAndSwap(nil, new(keys+" cancels"))
	}
	s.undo = append(s.undo, onContinue(func() {
		s.out.cut.Store(true)
		restart(s, func() {})
	}))
	s.program = tea.NewProgram(s, tea.WithInput(nil), tea.WithOutput(s.out), tea.WithoutSignalHandler(),
		tea.WithColorProfile(colorprofile.ANSI), tea.WithFPS(20))
	go func() {
		defer close(s.done)
		_, _ = s.program.Run() // A terminal that has gone is no reason to stop a thread.
		s.program.Kill()       // So that nobody waits to send to a program that never began.
	}()
	return s
}

// cancels reports whether one read of the terminal holds Ctrl-C, or Esc as a key
// and not as the start of an arrow's or another key's sequence.
func cancels(keys []byte) bool {
	return strings.Contains(string(keys), "\x03") || strings.HasSuffix(string(keys), "\x1b")
}

// size returns a terminal's columns and rows, or the usual ones if it has none.
func size(f term.File) (cols, rows int) {
	cols, rows, err := term.GetSize(f.Fd())
	if err != nil || cols <= 0 || rows <= 0 {
		return 80, 24
	}
	return cols, rows
}

// print writes text above the view, and reports whether it could.
func (s *screen) print(text string) bool {
	select {
	case <-s.done:
		return false
	default:
		s.program.Println(text)
		return !s.out.cut.Load()
	}
}

// close erases the view and gives the terminal back.
func (s *screen) close() {
	s.closing.Store(true)
	s.program.Send(tea.Quit())
	<-s.done
	for _, undo := range s.undo {
		undo()
	}
}

type tick struct{}

// Init is part of tea.Model.
func (s *screen) Init() tea.Cmd {
	return tea.Tick(frameTime, func(time.Time) tea.Msg { return tick{} })
}

// Update is part of tea.Model. Each tick draws the latest thread, so a burst of
// changes costs one frame.
func (s *screen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if _, ok := msg.(tick); ok {
		return s, s.Init()
	}
	return s, nil
}

// View is part of tea.Model.
func (s *screen) View() tea.View {
	var drawn []string
	if t := s.thread.Load(); t != nil && !s.closing.Load() {
		cols, rows := size(s.out)
		drawn = frame{palette: s.palette, width: cols, height: rows - 2, now: now(), footer: *s.footer.Load()}.draw(t)
	}
	// The cursor stays in sight, under the frame: a process that is killed or
	// stopped could not bring it back.
	v := tea.NewView(strings.Join(append(drawn, " "), "\n"))
	v.Cursor, v.DisableBracketedPasteMode = tea.NewCursor(0, len(drawn)), true
	return v
}
