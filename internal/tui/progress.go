// Package tui prints all that the rondo command says to people about threads.
//
// Roles, scripts and files are not trusted with the terminal: every text of
// theirs passes through Clean. Colour needs a terminal, and NO_COLOR unset.
package tui

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

const (
	refreshEvery = 100 * time.Millisecond
	// hintDelay hides the hints about workers that are only starting or reconnecting.
	hintDelay = time.Second
	// servicesStartUp hides them for longer at first, since services may have been started with the thread.
	servicesStartUp = 4 * time.Second
)

// FollowOptions configure Follow.
type FollowOptions struct {
	// Input is the terminal's input, or nil if keys must not be read.
	Input io.Reader
	// Cancel, which Input needs, is called on a goroutine of its own when Esc or
	// Ctrl-C is read. From then on Ctrl-C is a signal again.
	Cancel func()
	// Detach says that Cancel only stops the following, and not the thread.
	Detach bool
}

// A Progress shows a thread as it runs: live on a terminal, and as plain lines
// elsewhere and in a background job. It is safe for concurrent use.
type Progress struct {
	w     io.Writer
	opts  FollowOptions
	began time.Time

	mu        sync.Mutex
	thread    *client.Thread
	hintSince map[string]time.Time
	live      *liveView // nil unless it has the terminal
	plain     plainLines
	// hidden is set after a cancel key, and while Ctrl-Z is stopping the process.
	hidden, closed bool
}

// Follow returns a Progress that writes to w. It takes the terminal at the first
// Update, and gives it back in Close.
func Follow(w io.Writer, opts FollowOptions) *Progress {
	return &Progress{w: w, opts: opts, began: time.Now(), plain: plainLines{since: now()}}
}

// Update shows the thread as it now stands.
func (p *Progress) Update(t *client.Thread) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	if p.thread == nil {
		// The ID comes first, so that the thread can be resumed if this process dies.
		page{faint("thread " + line(t.ID) + when(!inForeground(p.w), " ("+line(t.Workflow)+")"))}.print(p.w)
		time.AfterFunc(refreshEvery, p.refresh)
	}
	since := map[string]time.Time{}
	for _, hint := range t.Hints {
		since[hint] = cmp.Or(p.hintSince[hint], time.Now())
	}
	p.thread, p.hintSince = t, since
	if p.live == nil { // Otherwise it waits for refresh, so that a burst costs one frame.
		p.show()
	}
}

// refresh shows what changes with no Update: the clock, hints, and whether this
// job has the terminal.
func (p *Progress) refresh() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.show()
		time.AfterFunc(refreshEvery, p.refresh)
	}
}

func (p *Progress) show() {
	t := *p.thread
	t.Hints = slices.DeleteFunc(slices.Clone(t.Hints), func(hint string) bool { return time.Since(p.hintSince[hint]) < hintDelay })
	if p.opts.Detach && time.Since(p.began) < servicesStartUp {
		t.Hints = nil
	}
	switch {
	case p.hidden:
	case !inForeground(p.w):
		p.closeLive()
		p.plain.next(&t, now()).print(p.w)
	case p.live != nil:
		p.live.program.Send(&t)
	case t.Status == schemas.Running:
		footer := when(p.opts.Input != nil, "Esc or ") + "Ctrl-C " + cmp.Or(when(p.opts.Detach, "leaves; the thread goes on"), "cancels")
		p.live = &liveView{thread: &t, frame: frame{footer: footer, keys: p.opts.Input != nil}, keys: map[string]func(){"esc": p.cancel, "ctrl+c": p.cancel, "ctrl+z": p.suspend}}
		p.live.open(p.opts.Input, p.w)
	}
}

func (p *Progress) closeLive() {
	if p.live != nil {
		p.live.close()
		p.live, p.plain = nil, plainLines{since: now()}
	}
}

func (p *Progress) setHidden(hidden bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeLive()
	p.hidden = hidden
}

func (p *Progress) cancel() {
	p.setHidden(true)
	if !p.opts.Detach {
		page{faint("cancelling…")}.print(p.w)
	}
	p.opts.Cancel()
}

func (p *Progress) suspend() {
	p.setHidden(true)
	suspend()
	p.setHidden(false)
}

// Write prints a warning of whole lines, above the live view if there is one.
func (p *Progress) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if warning := Clean(strings.TrimSuffix(string(b), "\n")); p.live != nil {
		p.live.program.Println(warning)
	} else {
		page{warning}.print(p.w)
	}
	return len(b), nil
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
	p.closeLive()
	var out page
	switch t := cmp.Or(final, p.thread); {
	case p.thread == nil:
	case inForeground(p.w):
		cols, rows := size(p.w)
		// It scrolls like any other text, so it need not fit a low terminal.
		out = frame{width: cols, height: max(rows-4, 20), now: now(), final: true}.draw(t)
	default:
		stopped := *t
		stopped.Hints = nil
		out = p.plain.next(&stopped, now())
	}
	if final != nil {
		out.ending(final)
	}
	out.print(p.w)
}
