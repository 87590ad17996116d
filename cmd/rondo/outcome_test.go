package main

import (
	"os"
	"strings"
	"testing"
)

func TestAResultThatCannotBePrintedIsAnError(t *testing.T) {
	s := newSandbox(t)
	readOnly, err := os.Open(s.line("run: [role]"))
	s.must(err)
	defer readOnly.Close()
	var stderr strings.Builder
	cmd := s.command("run", "w.yaml")
	cmd.Stdout, cmd.Stderr = readOnly, &stderr
	_ = cmd.Run() // Its exit code is checked below.
	s.equal(cmd.ProcessState.ExitCode(), 1)
	s.contains(stderr.String(), "cannot print the result", "rondo watch "+s.onlyThread())
}
