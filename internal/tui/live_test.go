//go:build unix

package tui

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/text"
)

func TestNoWarningIsLostToTheLiveView(t *testing.T) {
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
	p.Update(audit(999))
	testenv.Until(t, "a frame", func() bool { return strings.Contains(seen.String(), "cancels") })
	var writers sync.WaitGroup
	for i := range 20 {
		writers.Go(func() { fmt.Fprintf(p, "warning<%d>\n", i) })
		if p.Update(audit(i)); i == 15 {
			p.Close(audit(1))
		}
	}
	writers.Wait()
	fmt.Fprintln(tty, "the end")
	testenv.Until(t, "the end", func() bool { return strings.Contains(seen.String(), "the end") })
	for i := range 20 {
		if n := strings.Count(seen.String(), fmt.Sprintf("warning<%d>", i)); n != 1 {
			t.Errorf("warning %d came %d times", i, n)
		}
	}
}
