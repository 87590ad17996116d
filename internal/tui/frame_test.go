package tui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/rondo/rondo/client"
)

func drawn(t *client.Thread, cols, rows int) string {
	var out strings.Builder
	frame{width: cols, height: rows, now: began + 12_000, footer: "Esc or Ctrl-C cancels"}.draw(t).print(&out)
	return out.String()
}

func manyPhases() *client.Thread {
	t := audit(100)
	t.Phases = nil
	for i := range t.Steps {
		t.Steps[i].Phase = fmt.Sprintf("pass %d", i/2)
		if i%2 == 0 {
			t.Phases = append(t.Phases, t.Steps[i].Phase)
		}
	}
	return t
}

func noPhases() *client.Thread {
	t := audit(30)
	t.Phases, t.Hints = nil, []string{`no worker serves role "agent"; start one with: rondo worker --agent SPEC`}
	for i := range t.Steps {
		t.Steps[i].Phase = ""
	}
	return t
}

func TestFrames(t *testing.T) {
	for name, thread := range map[string]*client.Thread{
		"rounds": review(3), "many-rounds": review(41), "script": audit(2), "many-agents": audit(999), "many-phases": manyPhases(), "no-phases": noPhases(),
	} {
		var all []string
		for _, size := range [][2]int{{100, 22}, {40, 10}, {20, 4}} {
			all = append(all, fmt.Sprintf("-- %dx%d --\n", size[0], size[1]), drawn(thread, size[0], size[1]))
		}
		golden(t, "frame-"+name, strings.Join(all, ""))
	}
}

// A frame that wraps or is too high leaves stale lines on the terminal.
func TestFramesFitAnySize(t *testing.T) {
	odd := audit(3)
	odd.Workflow, odd.Steps[1].Label = strings.Repeat("長", 90), strings.Repeat("👨‍👩‍👧❤️é", 30)
	for i, thread := range []*client.Thread{review(1), review(41), audit(0), audit(60), manyPhases(), noPhases(), odd, hostileThread(audit(9))} {
		for _, cols := range []int{1, 2, 7, 20, 41, 80, 200} {
			for _, rows := range []int{-1, 1, 2, 3, 5, 8, 13, 24, 70} {
				got := drawn(thread, cols, rows)
				if n := strings.Count(got, "\n"); n > max(rows, 1) {
					t.Fatalf("thread %d at %dx%d has %d lines", i, cols, rows, n)
				}
				for l := range strings.SplitSeq(got, "\n") {
					if ansi.StringWidth(l) > cols || strings.Contains(l, "\t") {
						t.Fatalf("thread %d at %dx%d has the line %q", i, cols, rows, l)
					}
				}
			}
		}
	}
}

func TestFailuresAndRunningAgentsDoNotHideEachOther(t *testing.T) {
	thread := audit(999)
	for i := range thread.Steps {
		thread.Steps[i].Status = []client.StepStatus{client.StepRunning, client.StepFailed}[i/500]
	}
	if got := drawn(thread, 80, 22); strings.Count(got, "● 模块") < 3 || strings.Count(got, "✗ 模块") < 3 {
		t.Error(got)
	}
}
