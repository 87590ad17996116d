package main

import (
	"strings"
	"testing"
)

func TestCheckExplainsHabitsFromOtherTools(t *testing.T) {
	s := newSandbox(t)
	out := s.rondo(2, "check", s.write("habits.yaml", `name: w
inputs:
  tags: string[]
roles: {a: {check: [make], retries: 2, catch: timeout}}
routes: {START: a, a: END}`))
	out.says("{type: array, items: {type: string}}")
	out.says(`write "attempts"`)
	out.says("belongs in the role's routes")

	s.rondo(0, "check", s.write("fail.yaml", `name: w
inputs: {version: string}
roles: {a: {check: [make]}}
routes: {START: a, a: [{if: meta.ok, to: END}, {fail: "{{ inputs.version }} is broken"}]}`)).says(`a "fail" message is kept as it is written`)
}

func TestSlipsWithAnEventNameTheWayOn(t *testing.T) {
	s := newSandbox(t)
	id := s.thread(3, "run", s.write("w.yaml", `name: w
roles: {ci: {event: ci-done, meta: {green: boolean}}}
routes: {START: ci, ci: [{if: meta.green, to: END}, {fail: CI is red.}]}`)).ID
	s.rondo(2, "answer", id, "yes").says(`waits for the event "ci-done"`)
	s.rondo(2, "send", id, "ci-done", `{"green": true}`).says("with --meta")
	s.rondo(1, "send", id, "ci-done", "--meta", `{"green": false}`).says("CI is red; run its last round again with: rondo fork " + id + " --at 0")
	s.rondo(3, "fork", id, "--at", "0").says("waiting for the event ci-done")
	s.rondo(0, "send", id, "ci-done", "--meta", `{"green": true}`).says("keeps the event and does not go on")
}

func TestBisectTestsAKeptGroupOnceAndWhole(t *testing.T) {
	s := newSandbox(t)
	s.write("w.yaml", `name: w
workspace: git
roles:
  a: {check: [touch, a]}
  b: {check: [touch, b]}
  both: {all: [a, b]}
  spoil: {check: [rm, a]}
routes: {START: both, both: spoil, spoil: END}`)
	repo := s.inCheckout("repo")
	id := repo.thread(0, "run", s.path("w.yaml")).ID
	fork := repo.thread(0, "fork", id, "--at", "1", "--with", s.path("w.yaml")).ID
	// The command fails when only one of the two files is there.
	out := repo.rondo(0, "bisect", fork, "--", "sh", "-c", "if test -e a; then test -e b; else test ! -e b; fi")
	s.contains(out.stdout.String(), "(spoil, round 2)")
	s.equal(strings.Count(out.stderr.String(), "testing step 1 "), 1)
}
