// Package tui prints all that the rondo command says to people about threads.
//
// Roles, scripts and files are not trusted with the terminal: every text of
// theirs passes through Clean. Colour needs a terminal, and NO_COLOR unset.
package tui

import (
	"bytes"
	"io"
	"sync"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// hintDelay is how long a hint must stand before it is shown. Workers that are
// only starting, or reconnecting, are no news.
const hintDelay = time.Second

// FollowOptions configure Follow.
type FollowOptions struct {
	// Input is the terminal's input, or nil if keys must not be read.
	Input io.Reader
	// Cancel is called once, on a goroutine of its own, when Esc or Ctrl-C is read.
	// From then on Ctrl-C is a signal again.
	Cancel func()
	// Detach says that Cancel only stops the following, and not the thread.
	Detach bool
}

// A Progress shows a thread as it runs: live on a terminal, and as plain lines
// elsewhere and in a background job. It is safe for concurrent use.
type Progress struct {
	w    io.Writer
	opts FollowOptions

	mu      sync.Mutex
	thread  *client.Thread
	screen  *screen // while the view is live
	framed  bool    // whether it ends with a frame
	teller  teller
	hints   map[string]*hint
	partial []byte // a warning whose line has not ended
	closed  bool
}

type hint struct {
	timer *time.Timer
	ripe  bool
}

// Follow returns a Progress that writes to w. It takes the terminal at the first
// Update, and gives it back in Close.
func Follow(w io.Writer, opts FollowOptions) *Progress {
	f := terminal(w)
	return &Progress{w: w, opts: opts, framed: f != nil && foreground(f), teller: teller{since: now()}, hints: map[string]*hint{}}
}

func now() int64 { return time.Now().UnixMilli() }

// Update shows the thread as it now stands.
func (p *Progress) Update(t *client.Thread) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	p.take(t)
	if p.framed && p.screen == nil && t.Status == schemas.Running {
		p.screen = openScreen(terminal(p.w), p.opts, p.restart)
	}
	p.show()
}

func (p *Progress) take(t *client.Thread) {
	if p.thread == nil { // First of all, so that a thread can be resumed whatever befalls this process.
		out := newPage(p.w)
		out.add(out.faint("thread " + line(t.ID) + when(!p.framed, " ("+line(t.Workflow)+")")))
		out.flush(p.w)
	}
	p.thread = t
	standing := map[string]*hint{}
	for _, text := range t.Hints {
		h := p.hints[text]
		if h == nil {
			h = &hint{}
			h.timer = time.AfterFunc(hintDelay, func() { p.ripen(text, h) })
		}
		standing[text] = h
	}
	p.hints = standing
}

func (p *Progress) ripen(text string, h *hint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.hints[text] != h {
		return
	}
	if h.ripe = true; p.framed {
		p.show()
		return
	}
	out := newPage(p.w)
	out.hang("", text)
	out.flush(p.w)
}

func (p *Progress) show() {
	switch {
	case p.screen != nil:
		shown := *p.thread
		shown.Hints = nil
		for _, text := range p.thread.Hints {
			if p.hints[text].ripe {
				shown.Hints = append(shown.Hints, text)
			}
		}
		p.screen.thread.Store(&shown)
	case !p.framed:
		out := newPage(p.w)
		p.teller.tell(out, p.thread, now())
		out.flush(p.w)
	}
}

// restart gives the terminal back, calls between, and takes it afresh if this job
// still has it. After a stop the shell has written there, and set it its own way.
func (p *Progress) restart(old *screen, between func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.screen != old {
		return
	}
	old.close()
	between()
	p.screen, p.teller.since = nil, now()
	if f := terminal(p.w); f != nil && foreground(f) {
		p.screen = openScreen(f, p.opts, p.restart)
	}
	p.framed = p.screen != nil
	p.show()
}

// Write prints warnings, above the live view if there is one.
func (p *Progress) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.partial = append(p.partial, b...)
	if end := bytes.LastIndexByte(p.partial, '\n'); end >= 0 {
		p.warn(string(p.partial[:end]))
		p.partial = bytes.Clone(p.partial[end+1:])
	}
	return len(b), nil
}

func (p *Progress) warn(s string) {
	if s = Clean(s); p.screen == nil || !p.screen.print(s) {
		_, _ = io.WriteString(p.w, s+"\n")
	}
}

// Close gives the terminal back, and leaves the last frame on it. Then it says
// how the thread stopped and what to do next, unless final is nil; if there was no
// Update, it says only that. Later calls do nothing.
func (p *Progress) Close(final *client.Thread) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	p.closed = true
	if p.screen != nil {
		p.screen.close()
		p.screen = nil
	}
	if len(p.partial) > 0 {
		p.warn(string(p.partial))
		p.partial = nil
	}
	if final != nil && p.thread != nil {
		p.take(final)
		p.show()
	}
	for _, h := range p.hints {
		h.timer.Stop()
	}
	out := newPage(p.w)
	if f := terminal(p.w); p.framed && p.thread != nil && f != nil {
		cols, rows := size(f)
		// It scrolls like any other text, so it need not fit a low terminal.
		out.add(frame{palette: out.palette, width: cols, height: max(rows-4, 20), now: now(), final: true}.draw(p.thread)...)
	}
	if final != nil {
		out.ending(final)
	}
	out.flush(p.w)
}
