package main

import (
	"testing"

	"github.com/rondo/rondo/internal/conformance"
	"github.com/rondo/rondo/internal/testkit/testenv"
)

func TestConformancePassesAWorker(t *testing.T) {
	python := testenv.Need(t, "python3")
	s := newSandbox(t)
	s.write("echo.py", "import json, sys\nlast = json.load(sys.stdin.buffer)['messages'][-1]\nprint(json.dumps({'content': last['content'], 'meta': last['meta']}))\n")
	s.env = append(s.env, "RONDO_CREDS=of-another-bus.creds")
	s.contains(s.text("conformance", "--rule", "envelope", "--",
		"rondo", "worker", "--workflow", conformance.Workflow, "--role", conformance.Role, "--", python, "echo.py",
	), "connect, consumer, reply, envelope", "passes")
}

func TestConformanceFailsACommandThatExits(t *testing.T) {
	s := newSandbox(t)
	var report conformance.Report
	s.rondo(1, "conformance", "--level", "minimal", "--json", "--", "rondo", "--no-such-flag").decode(&report)
	s.equal(report.With(conformance.Broken), []string{"connect"})
	s.contains(report.Rules[0].Seen, "exited with code 2")
	s.contains(report.Rules[0].Output, "--no-such-flag")
}

func TestConformanceRefusesBadUsage(t *testing.T) {
	s := newSandbox(t)
	s.rondo(2, "conformance").says("COMMAND")
	s.rondo(2, "conformance", "--level", "most", "--", "rondo").says("minimal or full")
	s.rondo(2, "conformance", "--rule", "hint", "--", "rondo").says("cancel")
	s.rondo(2, "conformance", "--data", "d", "--", "rondo").says("scratch buses")
}
