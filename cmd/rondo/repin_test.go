//go:build unix

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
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
	s.until("a hint", func() bool { return strings.Contains(s.text("show", id), "their `check` differs") })
	s.until("the step to count as waiting, also once a worker has left it", func() bool {
		var services client.Services
		s.rondo(0, "workers", "--json").decode(&services)
		q := services.Queues[0]
		return q.Waiting == 1 && q.Running == 0 && q.OldestMs > 1500
	})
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

func TestRepinSaysWhenThereIsNothingToMove(t *testing.T) {
	s := newSandbox(t)
	s.rondo(0, "repin", s.version("new.yaml", "two", "p"), "--all").says(`no thread is of the workflow "flow"`)
	s.serve()
	id := s.text("start", s.version("old.yaml", "one", "p"))
	s.until("an open step", func() bool { return strings.Contains(s.text("show", id), "no worker serves") })
	s.rondo(0, "repin", "new.yaml", id).says("moved 1 of 1")
	s.rondo(0, "repin", "new.yaml", id).says("has that file already", "moved 0 of 1")
	s.equal(s.rondo(2, "repin", "new.yaml").stderr.String(), "rondo: name the threads to move, or give --all\n")
}
