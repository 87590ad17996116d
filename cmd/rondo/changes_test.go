//go:build unix

package main

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestAThreadsWorkCanBeReadAndTaken(t *testing.T) {
	s := newSandbox(t)
	s.env = append(s.env, "RONDO_WEB_TOKEN=a-token-for-this-test")
	s.serve() // It is in no clone.
	s.inCheckout("origin")
	s.sh("git clone -q origin repo")
	repo := s.in("repo")
	file := s.line(
		`attempts: 2, run: [sh, -c, "mkdir ~/tried && echo > failed && exit 1; echo 1 > first"]`,
		shell("true"), shell("rm notes; echo second > second"))
	id := repo.thread(0, "run", file, "--workspace", "git", "--json").ID

	for flags, want := range map[string]string{
		"": "first notes second", "--at 0": "", "--at 2": "first", "--step 1": "first", "--step 1 --attempt 1": "failed", "--step 2": "", "--step 3": "notes second",
	} {
		s.equal(flags+": "+repo.sh("rondo changes "+id+" --stat "+flags+" | awk '/[|]/ {print $1}' | xargs"), flags+": "+want)
	}
	s.equal(repo.sh("rondo changes "+id+" | git -C ../origin apply; ls ../origin"), "first\nsecond")
	repo.rondo(2, "changes", id, "--at", "4").says("rounds 0 to 3")
	repo.rondo(2, "changes", id, "--step", "1", "--attempt", "3").says("no attempt 3")

	s.equal(repo.sh("git log --format=%s $(rondo checkout "+id+"); git status -s"), "Step 3: c\nStep 1: a\nFirst")
	s.equal(repo.sh("rondo checkout "+id+" --at 1 --branch early; git ls-tree --name-only early"), "early\n.gitignore\nfirst\nnotes")
	repo.rondo(2, "checkout", id, "--branch", "early").says("--branch")
	s.rondo(2, "checkout", id).says("go to a clone")
	plain := s.thread(0, "run", s.line(shell("true")), "--json").ID
	repo.rondo(2, "changes", plain).says("has no workspace")

	site, _, _ := strings.Cut(s.text("url", "--web"), "/?")
	for query, want := range map[string]string{"step=3": "\n+second\n", "at=1&stat=1": " first | 1 +", "step=0": "counts from 1", "step=1&at=1": "not both"} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, site+"/api/threads/"+id+"/changes?"+query, nil)
		s.must(err)
		req.Header.Set("Authorization", "Bearer a-token-for-this-test")
		resp, err := http.DefaultClient.Do(req)
		s.must(err)
		body, err := io.ReadAll(resp.Body)
		s.must(err)
		s.must(resp.Body.Close())
		s.contains(string(body), want)
	}
}

func TestTakingWorkSaysWhatIsMissingAndHowToApplyIt(t *testing.T) {
	s := newSandbox(t)
	repo := s.inCheckout("repo")
	file := s.line(shell("echo more >> draft"), `run: [sh, -c, "echo 1 > half; test -e ~/mended"]`)
	repo.write("draft", "mine\n")
	id := repo.thread(1, "run", file, "--workspace", "git").ID
	for _, command := range []string{"changes", "checkout"} {
		repo.rondo(0, command, id).says("has not completed (it is failed)", "--step 2")
		s.equal(repo.rondo(0, command, id, "--step", "1").stderr.String(), "")
	}
	repo.rondo(2, "changes", id, "--attempt", "1").says("--step N --attempt 1")

	s.write("mended", "")
	repo.thread(0, "resume", id)
	s.equal(repo.rondo(0, "changes", id).stderr.String(), "")
	_, advice, _ := strings.Cut(repo.rondo(0, "checkout", id).stderr.String(), "with: ")
	s.equal(repo.sh("git merge -q rondo-"+id+" 2>/dev/null || echo refused\n"+advice+"cat draft"), "refused\nmine\nmore")
}
