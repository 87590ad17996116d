package tui

import (
	"io"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/rondo/rondo/client"
)

// A liveView is the Bubble Tea model. It draws the last thread that it was sent.
type liveView struct {
	frame  frame
	thread *client.Thread
	keys   map[string]func()

	program *tea.Program
	ended   chan struct{}
}

// open takes the terminal. With no input it reads no keys.
func (v *liveView) open(in io.Reader, out io.Writer) {
	profile := colorprofile.NoTTY
	if wantsColour(out) {
		profile = colorprofile.ANSI
	}
	v.program = tea.NewProgram(v, tea.WithInput(in), tea.WithOutput(out), tea.WithColorProfile(profile), tea.WithoutSignalHandler())
	v.ended = make(chan struct{})
	go func() {
		defer close(v.ended)
		_, _ = v.program.Run() // A terminal that has gone is no reason to stop a thread.
	}()
}

// close erases the view and gives the terminal back.
func (v *liveView) close() {
	v.program.Send((*client.Thread)(nil))
	v.program.Send(tea.Quit())
	<-v.ended
}

// Init is part of tea.Model.
func (v *liveView) Init() tea.Cmd { return nil }

// Update is part of tea.Model.
func (v *liveView) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case *client.Thread:
		v.thread = msg
	case tea.WindowSizeMsg:
		v.frame.width, v.frame.height = msg.Width, msg.Height-2
	case tea.KeyPressMsg:
		if key := msg.String(); key == "enter" || key == "space" {
			v.frame.open = !v.frame.open
		} else if act := v.keys[msg.String()]; act != nil {
			v.keys = nil // Each of them closes the view.
			go act()
		}
	}
	return v, nil
}

// View is part of tea.Model.
func (v *liveView) View() tea.View {
	var rows []string
	if v.frame.now = now(); v.thread != nil && v.frame.width > 0 {
		rows = v.frame.draw(v.thread)
	}
	// The cursor stays in sight, under the frame: a killed process could not bring it back.
	view := tea.NewView(strings.Join(append(rows, " "), "\n"))
	view.Cursor, view.DisableBracketedPasteMode = tea.NewCursor(0, len(rows)), true
	return view
}
