//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
)

// shellAgent runs each prompt of a script as a shell command, and notes it in $HOME/ran.
const shellAgent = `exec:sh -c 'p=$(role prompt); echo "$p" >> ~/ran; sh -c "$p"'`

// machine returns the sandbox as seen from a folder, with a state folder of its own.
func (s *sandbox) machine(folder string) *sandbox {
	m := s.in(folder)
	m.env = append(slices.Clip(s.env), "XDG_STATE_HOME="+s.path(folder+"-state"))
	return m
}

// ran returns the commands that shellAgent has run since the last call, in order.
func (s *sandbox) ran() []string {
	return slices.Sorted(strings.SplitSeq(s.sh("touch ~/ran; cat ~/ran; rm ~/ran"), "\n"))
}

func shell(command string) string { return fmt.Sprintf("check: [sh, -c, %q]", command) }

func words(t *client.Thread) []string { return strings.Fields(t.Result.Text) }

func TestAWorkspaceGoesThroughRetryForkAndExport(t *testing.T) {
	s := newSandbox(t)
	repo := s.inCheckout("repo")
	repo.write("sub/draft", "untracked\n")
	file := s.line(
		`attempts: 2, run: [sh, -c, "echo try >> draft; mkdir ~/tried && exit 1; true"]`,
		shell("echo b >> draft; cat draft; test -e cache && echo cached; echo > cache"))
	run := repo.in("sub").rondo(0, "run", file, "--workspace", "git", "--json")
	thread := run.thread()
	s.equal(words(thread), "[untracked try b]")
	s.equal(fmt.Sprint(thread.Workspace, *thread.Steps[1].Changes), "true {1 [sub/draft] false}")
	s.equal(repo.sh("git status --porcelain; cat sub/draft"), "?? sub/\nuntracked")
	s.contains(s.text("show", thread.ID), "files changed sub/draft", "step 2 (b) changed sub/draft", "rondo checkout "+thread.ID)
	s.equal(s.sh("find .local/state/rondo -name draft"), "")

	fork := s.thread(0, "fork", thread.ID, "--at", "1")
	s.equal(words(fork), "[untracked try b]")
	s.equal(fork.Steps[0].Changes.Paths, "[sub/draft]")
	s.text("replay", "--all")

	// A paused thread keeps its copy until it is removed.
	paused := repo.thread(3, "run", file, "--workspace", "git", "--max-rounds", "1").ID
	s.contains(s.sh("find .local/state/rondo -name draft"), paused)
	s.text("cancel", paused)
	s.text("rm", paused)
	s.equal(s.sh("find .local/state/rondo -name draft"), "")

	// The copy needs nothing of its parent, its checkout or its machine.
	s.text("rm", thread.ID)
	export := s.write("export.jsonl", s.rondo(0, "export", fork.ID).stdout.String())
	far := s.machine("far")
	far.env = append(far.env, "RONDO_DATA="+s.path("far-data"))
	far.text("import", export)
	s.equal(words(far.thread(0, "fork", fork.ID, "--at", "1", "--with", file)), "[untracked try b]")
}

func TestAFaultOfTheWorkspaceStopsTheThreadUntilItIsMended(t *testing.T) {
	s := newSandbox(t)
	file := s.write("w.yaml", `{name: w, workspace: {setup: [sh, -c, "cat ~/needed > cache"]},
		roles: {a: {check: [cat, cache]}}, routes: {START: a, a: END}}`)
	repo := s.in("repo")
	thread := repo.thread(1, "run", file)
	s.contains(thread.Error, "checkout", "--workspace none")

	s.inCheckout("repo")
	s.contains(repo.thread(1, "resume", thread.ID).Error, "setup", "needed")
	s.write("needed", "ready")
	thread = repo.thread(0, "resume", thread.ID)
	s.equal(fmt.Sprint(thread.Result, " ", thread.Steps[0].Attempts, thread.Steps[0].Changes), "ready 1 <nil>")
}

func TestCallsThatRunAtOnceAreMergedOrConflict(t *testing.T) {
	s := newSandbox(t)
	repo := s.inCheckout("repo")
	const first, apart, clash = "sed -i s/^1$/one/ notes", "sed -i s/^20$/twenty/ notes", "sed -i s/^1$/uno/ notes"
	script := func(last string) string {
		return s.script(fmt.Sprintf(`const all = await parallel([%q, %q, %q, 'cat notes > seen'].map(p => () => agent(p)))
			await agent('echo > aside', {isolation: 'worktree'})
			return [cwd, all.map(r => r === null), await agent(%q), await agent('pwd', {cwd: '..'})].join(' ')`, first, apart, clash, last))
	}
	// One at a time, so that they finish in order. Each has the files of the moment when it was made.
	thread := repo.thread(0, "run", script("ls; head -qn1 notes seen; tail -n1 notes"), "--agent", shellAgent, "--workspace", "git", "--concurrency", "1")
	s.equal(words(thread), "[. false,false,true,false notes seen one 1 twenty]")
	s.contains(thread.Steps[2].Error, "notes", "rondo changes "+thread.ID+" --step 3")
	s.contains(thread.Steps[6].Error, "leads out of the thread's files")
	s.equal(fmt.Sprint(thread.Steps[1].Attempts, thread.Steps[2].Changes.Discarded, thread.Steps[4].Branch), "1 truerondo-"+thread.ID+"-5")
	s.contains(repo.text("changes", thread.ID, "--step", "3"), "+uno")
	s.equal(len(s.ran()), 6)

	// Only the call that failed and the one that differs run again.
	fork := repo.thread(0, "fork", thread.ID, "--with", script("tail -n1 notes"))
	s.equal(s.ran(), []string{clash, "tail -n1 notes"})
	s.equal(words(fork), "[. false,false,false,false twenty]") // It began from the newest files, so it has no conflict.
	s.equal(repo.sh("git ls-tree --name-only $(rondo checkout "+fork.ID+" --step 5) aside"), "aside")
}

func TestAForkRunsACallAgainWhoseFilesDiffer(t *testing.T) {
	s := newSandbox(t)
	repo := s.inCheckout("repo")
	script := func(first string) string {
		return s.script(fmt.Sprintf("await agent(%q); return await agent('cat new')", first))
	}
	thread := repo.thread(0, "run", script("echo a > new"), "--agent", shellAgent, "--workspace", "git")
	s.ran()
	s.equal(words(repo.thread(0, "fork", thread.ID, "--with", script("echo b > new"))), "[b]")
	s.equal(s.ran(), []string{"cat new", "echo b > new"})
	s.equal(words(repo.thread(0, "fork", thread.ID, "--with", script("echo a >new"))), "[a]")
	s.equal(s.ran(), []string{"echo a >new"})
}

func TestMembersAndChildrenShareOneWorkspace(t *testing.T) {
	s := newSandbox(t)
	repo := s.inCheckout("repo")
	s.write("child.yaml", `{name: child, inputs: {n: integer}, routes: {START: edit, edit: END}, roles: {
		edit: {check: [sh, -c, "test -e planned && sed -i \"${N}s/$/-child/\" notes"], env: {N: "{{ inputs.n }}"}}}}`)
	file := s.write("w.yaml", `{name: w, workspace: git, routes: {START: plan, plan: kids, kids: both, both: read, read: END}, roles: {
		plan: {check: [touch, planned]},
		kids: {each: "[1, 20, 1 + 1]", concurrency: 1, workflow: ./child.yaml, with: {n: item}},
		a: {check: [sed, -i, 10s/$/-a/, notes]},
		b: {check: [sed, -i, 10s/$/-b/, notes]},
		both: {all: [a, b]},
		read: {check: [grep, "-", notes]}}}`)
	// Lines 1 and 2 are too close to merge, and so are a and b. A resume runs only the loser, on the newest files.
	thread := repo.thread(1, "run", file)
	s.contains(thread.Error, "1 of 3 items failed", "notes")
	s.contains(repo.thread(1, "resume", thread.ID).Error, "1 of 2 members failed", "notes")
	got := strings.Replace(fmt.Sprint(words(repo.thread(0, "resume", thread.ID))), "-b-a", "-a-b", 1)
	s.equal(got, "[1-child 2-child 10-a-b 20-child]")
	s.text("replay", thread.ID)

	// A child's export needs nothing of its caller, and agrees with the caller's.
	child := thread.Steps[2].Child
	alone, whole := s.write("child.jsonl", s.text("export", child)), s.write("all.jsonl", s.text("export", thread.ID))
	s.text("import", alone)
	far := s.machine("far")
	far.env = append(far.env, "RONDO_DATA="+s.path("far-data"))
	far.text("import", alone)
	s.contains(far.text("changes", child), "+1-child")
	s.equal(far.thread(0, "fork", child, "--at", "0", "--with", s.path("child.yaml")).Steps[0].Changes.Paths, "[notes]")
	far.text("import", whole)

	fork := repo.thread(1, "fork", thread.ID, "--at", "2")
	s.text("rm", thread.ID)
	s.equal(strings.Count(repo.text("changes", fork.ID, "--at", "2"), "-child"), 3)
}

func TestOnlyAWorkerThatOptsInGetsAThreadsFiles(t *testing.T) {
	s := newSandbox(t)
	repo := s.inCheckout("repo")
	s.serve()
	file := s.line(shell("echo a > new"), shell("cat new; head -n1 notes"))
	plain := s.machine("plain")
	worker := plain.spawn("worker", file, "--agent", shellAgent)
	worker.awaitReady()

	// Nobody asked for a script's workspace, so this worker plays it in its own folder.
	script := s.script("return cwd + await agent('touch here')")
	s.equal(s.thread(0, "watch", repo.text("start", script)).Result, ".")
	s.equal(s.thread(0, "watch", s.text("start", script)).Result, s.dir)
	s.equal(plain.sh("ls"), "here")

	id := repo.text("start", file, "--workspace", "git")
	s.until("a hint", func() bool {
		return strings.Contains(fmt.Sprint(s.thread(0, "show", id).Hints), "--workspace git") && strings.Contains(worker.stderr.String(), "--workspace git")
	})
	s.machine("empty").spawn("worker", file, "--workspace", "git")
	s.equal(words(s.thread(0, "watch", id)), "[a 1]")
	s.equal(plain.sh("ls; ls ../empty"), "here")
	s.until("its copy to be cleared away", func() bool { return s.sh("find empty-state -name new 2>/dev/null || true") == "" })
}

func TestAStartOverHTTPTakesTheFirstWorkersHead(t *testing.T) {
	s := newSandbox(t)
	s.env = append(s.env, "RONDO_WEB_TOKEN=a-token-for-this-test")
	s.inCheckout("server").serve()
	repo := s.inCheckout("repo")
	repo.sh("echo committed > notes; git -c user.name=Test -c user.email=test@example.com commit -qam Second; echo edited > notes")
	file := s.line(shell("cat notes"))
	repo.spawn("worker", file, "--workspace", "git")
	source, err := os.ReadFile(file)
	s.must(err)
	site, _, _ := strings.Cut(s.text("url", "--web"), "/?")
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, site+"/api/threads", strings.NewReader(fmt.Sprintf(`{"file": %q, "workspace": "git"}`, source)))
	s.must(err)
	req.Header = http.Header{"Authorization": {"Bearer a-token-for-this-test"}, "Content-Type": {"application/json"}}
	resp, err := http.DefaultClient.Do(req)
	s.must(err)
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusCreated {
		t.Fatalf("%s: %s", resp.Status, body)
	}
	thread := s.thread(0, "watch", s.onlyThread())
	s.equal(fmt.Sprint(words(thread), thread.Steps[0].Attempts), "[committed] 1")
}
