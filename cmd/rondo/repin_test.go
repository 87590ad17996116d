//go:build unix

package main

import (
	"fmt"
	"strings"
	"testing"
)

// version writes a file whose role a prints a word, and whose role b prints its request.
func (s *sandbox) version(name, word, prompt string) string {
	s.write(name, fmt.Sprintf(`
name: flow
roles:
  a: {check: [sh, -c, 'test ! -e broken && echo %s']}
  b: {run: [cat], prompt: %s}
routes:
  START: a
  a: [{if: meta.ok, to: b}, {fail: It is broken.}]
  b: END`, word, prompt))
	return name
}

func TestAThreadOnServicesRunsWhatItPinned(t *testing.T) {
	s := newSandbox(t)
	s.serve()
	s.spawn("worker", s.version("worker.yaml", "one", "the-workers-prompt"))
	s.contains(s.text("watch", s.text("start", s.version("same.yaml", "one", "the-pinned-prompt"))), "the-pinned-prompt")

	id := s.text("start", s.version("other.yaml", "two", "other"))
	s.until("a hint", func() bool { return strings.Contains(s.text("show", id), "differ in check") })
	s.equal(s.text("repin", "worker.yaml", "--all"), id)
	thread := s.thread(0, "watch", id)
	s.equal(thread.Messages[1].Content, "one\n")
	s.contains(thread.Result.Text, "the-workers-prompt")
	s.contains(s.text("events", id), "thread_repinned")
	s.rondo(0, "replay", id)
	s.rondo(2, "repin", "other.yaml", id).says("has completed")
}

func TestResumeMendsARunAndAForkKeepsToThePin(t *testing.T) {
	s := newSandbox(t)
	id := s.thread(3, "run", s.version("w.yaml", "one", "first"), "--max-rounds", "1").ID
	s.version("w.yaml", "two", "second")
	s.rondo(2, "fork", id, "--at", "0").says("differs in check")
	s.version("w.yaml", "one", "second")
	s.contains(s.text("fork", id, "--max-rounds", "5"), `"first"`)

	s.version("w.yaml", "two", "second")
	s.contains(s.text("resume", id, "--max-rounds", "5"), `"second"`)
	s.contains(s.text("events", id), "thread_repinned")
	s.equal(s.thread(0, "fork", id, "--at", "0").Messages[1].Content, "two\n")
}

func TestRepinRefusesAFileThatCannotGoOn(t *testing.T) {
	s := newSandbox(t)
	id := s.thread(3, "run", s.version("w.yaml", "one", "first"), "--max-rounds", "1").ID
	s.write("gone.yaml", "{name: flow, roles: {b: {run: [cat]}}, routes: {START: b, b: END}}")
	s.rondo(2, "repin", "gone.yaml", id).says("no route on from the last result")
	s.write("renamed.yaml", "{name: other, roles: {a: {run: [cat]}}, routes: {START: a, a: END}}")
	s.rondo(2, "repin", "renamed.yaml", id).says(`names "other"`)
	s.rondo(2, "repin", "w.yaml").says("--all")
}
