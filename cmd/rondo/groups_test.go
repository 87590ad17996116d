package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/schemas"
)

// Both files have a role tidy, each with its own command.
const (
	callerFile = `name: caller
roles:
  a: {workflow: ./child.yaml}
  tidy: {check: [sh, -c, "echo caller >> tidied"]}
routes: {START: a, a: END}
finally: tidy
`
	childFile = `name: child
roles:
  ci: {event: ci-done, meta: {green: boolean}}
  a: {run: [sh, -c, "echo the disk is on fire >&2; exit 1"]}
  tidy: {check: [sh, -c, "echo child >> tidied"]}
routes: {START: ci, ci: a, a: END}
finally: tidy
`
)

func (s *sandbox) wantTidied(want string) {
	s.Helper()
	if got, _ := os.ReadFile(s.path("tidied")); strings.Join(strings.Fields(string(got)), " ") != want {
		s.Errorf("the finally roles wrote %q, want %q", got, want)
	}
}

func TestARunGoesOnWithItsChild(t *testing.T) {
	s := newSandbox(t)
	s.write("child.yaml", childFile)
	run := s.rondo(3, "run", s.write("caller.yaml", callerFile), "--json")
	id, child := run.thread().ID, run.thread().Steps[0].Child
	run.says("rondo send " + child + " ci-done")

	s.rondo(0, "cancel", id)
	s.wantTidied("child caller")
	s.rondo(3, "resume", id)
	s.rondo(1, "send", child, "ci-done", "--meta", `{"green": true}`).says("the disk is on fire")
	s.wantTidied("child caller child caller")

	s.write("child.yaml", strings.Replace(childFile, "exit 1", "echo {}", 1))
	if done := s.rondo(0, "resume", child, "--json").thread(); done.ID != id || done.Status != schemas.Completed {
		t.Errorf("the resume followed thread %s until it was %s", done.ID, done.Status)
	}
}

func TestALateAnswerFiresTheTimeoutFirst(t *testing.T) {
	s := newSandbox(t)
	file := s.write("w.yaml", "name: w\nroles: {boss: {human: true, timeout: 1s}}\nroutes: {START: boss, boss: [{catch: timeout, to: END}, {fail: answered}]}")
	waiting := s.rondo(3, "run", file, "--json").thread()
	testenv.Until(t, "the timeout", func() bool { return time.Now().UnixMilli() > waiting.Steps[0].Due })
	s.rondo(0, "answer", waiting.ID, "yes").says("came after its timeout")
	s.contains(s.text("show", waiting.ID), "→ END (route 1 of boss, caught: timeout)")
}
