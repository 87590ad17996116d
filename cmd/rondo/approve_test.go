package main

import (
	"os"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testenv"
)

// Each of the three judges sends the work back once.
func TestApproveExample(t *testing.T) {
	testenv.Need(t, "make")
	s := newSandbox(t)
	example, err := os.ReadFile("../../examples/approve/approve.yaml")
	s.must(err)
	s.rondo(0, "check", s.write("approve.yaml", string(example)))
	s.write("approve.yaml", strings.ReplaceAll(string(example), "agent: claude", "agent: exec:role approve=5"))
	s.write("Makefile", "test:\n\t@test -e tried || { touch tried; echo 1 test failed; exit 1; }\n")

	th := s.thread(3, "run", "approve.yaml", "Add a flag")
	first := "coder tests coder tests reviewer coder tests reviewer"
	s.equal(chain(th), first)
	s.contains(th.Messages[2].Content, "1 test failed")
	s.thread(3, "answer", th.ID, "Rename it", "--meta", `{"approved": false}`)
	th = s.thread(0, "answer", th.ID, "Ship it", "--meta", `{"approved": true}`)
	s.equal(chain(th), first+" owner coder tests reviewer owner")
	s.equal(th.Result, "Ship it")
}
