package mcp

import (
	"fmt"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/tui"
)

const (
	// heartbeat keeps a quiet agent from running into the timeout of those clients
	// that count it from the last progress.
	heartbeat = 15 * time.Second
	// burst is how many lines of one change are sent; the first and the last stay.
	burst = 50
)

// A progress sends the lines that "rondo run" would print, as notifications.
type progress struct {
	notify func(*sdk.ProgressNotificationParams)
	lines  *tui.Progress

	mu     sync.Mutex
	thread string
	status string
	beat   *time.Timer
	closed bool
}

func startProgress(notify func(*sdk.ProgressNotificationParams)) *progress {
	p := &progress{notify: notify}
	p.lines = tui.Follow(p, tui.FollowOptions{})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.beat = time.AfterFunc(heartbeat, func() { p.send("") })
	return p
}

func (p *progress) update(t *client.Thread) {
	p.mu.Lock()
	p.thread, p.status = t.ID, statusLine(t)
	p.mu.Unlock()
	p.lines.Update(t)
}

// Write takes whole lines.
func (p *progress) Write(b []byte) (int, error) {
	lines := strings.FieldsFunc(string(b), func(r rune) bool { return r == '\n' })
	if over := len(lines) - burst; over > 1 {
		lines = append([]string{lines[0], fmt.Sprintf("(%d more lines)", over)}, lines[over+1:]...)
	}
	for _, line := range lines {
		p.send(line)
	}
	return len(b), nil
}

// send sends a line, or with none, the status line.
func (p *progress) send(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	if line == "" {
		line = p.status
	}
	p.notify(&sdk.ProgressNotificationParams{
		Message: text.Head(line, maxLine),
		Meta:    sdk.Meta{"rondo/thread": p.thread, "rondo/status": p.status}, // For the Pi extension.
	})
	p.beat.Reset(heartbeat)
}

func (p *progress) close() {
	p.lines.Close(nil)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.beat.Stop()
}

func statusLine(t *client.Thread) string {
	parts := []string{text.Head(t.Workflow, 60)}
	if len(t.Phases) > 0 {
		parts = append(parts, text.Head(t.Phases[len(t.Phases)-1], 60))
	}
	steps := map[client.StepStatus]int{}
	for i := range t.Steps {
		steps[t.Steps[i].Status]++
	}
	for _, status := range []client.StepStatus{client.StepDone, client.StepFailed, client.StepRunning, client.StepQueued, client.StepWaiting} {
		if steps[status] > 0 {
			parts = append(parts, fmt.Sprint(steps[status], " ", status))
		}
	}
	if t.Usage.CostUSD > 0 {
		parts = append(parts, fmt.Sprintf("$%.2f", t.Usage.CostUSD))
	}
	return strings.Join(strings.Fields(tui.Clean(strings.Join(parts, " · "))), " ")
}
