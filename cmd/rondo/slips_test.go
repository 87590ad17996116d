package main

import (
	"testing"
	"time"
)

func TestACommandThatWillNotDoWhatWasMeantSaysSo(t *testing.T) {
	s := newSandbox(t)
	file := s.line("run: [role, say]")
	s.rondo(0, "start", file, "--workspace", "git").says("in no git checkout")

	s.rondo(0, "register", file)
	s.rondo(0, "start", "lien").says(`did you mean "line"?`)
	s.rondo(0, "limit", "cluade", "off").says(`this applies to the pool "cluade"; did you mean "claude"?`)

	late := s.thread(0, "start", file, "--deadline", "1ms")
	s.until("the deadline", func() bool { return time.Now().UnixMilli() > late.Limits.DeadlineAt })
	s.rondo(0, "cancel", late.ID)
	s.rondo(0, "resume", late.ID).says("has passed", "--deadline")
	s.rondo(0, "cancel", late.ID)
	s.equal(s.rondo(0, "resume", late.ID, "--deadline", "1h").stderr.String(), "")
}
