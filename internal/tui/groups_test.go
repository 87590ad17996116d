//go:build unix

package tui

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/text"
)

// building is a thread in the middle of an each of 10,000 items.
func building() *client.Thread {
	t := review(0)
	t.Steps = []client.Step{{Number: 1, Role: "build", Kind: client.KindEach, Count: 10_000, Status: client.StepRunning, Attempts: 1}}
	for i := range 500 {
		member := client.Step{Number: i + 2, Role: "build", Group: 1, Index: &i, Status: client.StepDone, Attempts: 1}
		if i == 7 {
			member.Status, member.Error = client.StepFailed, "no such file"
		} else if i >= 498 {
			member.Status = client.StepRunning
		}
		t.Steps = append(t.Steps, member)
	}
	return t
}

func TestAGroupIsOneLineThatOpens(t *testing.T) {
	const progress = "497/10000 done, 2 running, 1 failed"
	if closed := drawn(building(), 100, 24); !strings.Contains(closed, progress) || strings.Contains(closed, "build[") || !strings.Contains(closed, "round 1/") {
		t.Errorf("the closed group is:\n%s", closed)
	}
	open := strings.Join(frame{width: 100, height: 8, open: true}.draw(building()), "\n")
	for _, want := range []string{progress, "build[7]", "no such file", "build[498]", "build[499]"} {
		if !strings.Contains(open, want) {
			t.Errorf("the open group lacks %q:\n%s", want, open)
		}
	}

	t.Setenv("TERM", "xterm")
	keys, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer keys.Close()
	defer tty.Close()
	seen := &text.Tail{Limit: 1 << 20}
	go func() { _, _ = io.Copy(seen, keys) }()
	p := Follow(tty, FollowOptions{Input: tty, Cancel: func() { t.Error("it cancelled") }})
	defer p.Close(nil)
	p.Update(building())
	testenv.Until(t, "the key's hint", func() bool { return strings.Contains(seen.String(), "Enter opens") })
	if _, err := keys.WriteString("\r"); err != nil {
		t.Fatal(err)
	}
	testenv.Until(t, "the members", func() bool { return strings.Contains(seen.String(), "build[499]") })
}
