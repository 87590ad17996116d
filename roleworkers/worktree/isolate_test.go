//go:build unix

package worktree_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/roleworkers/worktree"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

func shell(t *testing.T, script string) string {
	t.Helper()
	out, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// enterRepo makes a repository the current folder.
func enterRepo(t *testing.T) {
	testenv.Need(t, "git")
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Chdir(t.TempDir())
	shell(t, `git init -qb main; git config user.name test; git config user.email test@example.com
		mkdir sub; echo one >sub/file; echo '*.log' >.gitignore; git add .; git commit -qm first`)
}

func request(step int, options string) *roleworkers.Request {
	return &roleworkers.Request{Step: workflow.Step{Thread: "T", Number: step}, Options: json.RawMessage(options)}
}

const isolated = `{"isolation":"worktree"}`

func call(t *testing.T, req *roleworkers.Request, script string) (roleworkers.Response, error) {
	return worktree.Isolate(program.Role([]string{"sh", "-ec", script})).Handle(t.Context(), req)
}

func wantNoTrace(t *testing.T) {
	t.Helper()
	if got := shell(t, `git branch --format='%(refname:short)'; git worktree list | sed 1d; git status -s --ignored; ls -d .rondo 2>/dev/null || :`); got != "main" {
		t.Errorf("left behind:\n%s", got)
	}
}

func TestAnUntouchedWorktreeIsRemoved(t *testing.T) {
	enterRepo(t)
	shell(t, "echo uncommitted >sub/file; mkdir new")
	res, err := call(t, request(1, `{"isolation":"worktree","cwd":"sub"}`), "cat file; pwd")
	if err != nil || res.Branch != "" || !strings.HasPrefix(res.Content, "one\n") || !strings.HasSuffix(res.Content, "/rondo-T-1/sub\n") {
		t.Errorf("got %+v, %v", res, err)
	}
	if res, err := call(t, request(2, `{"isolation":"worktree","cwd":"new"}`), "pwd"); err != nil || !strings.HasSuffix(res.Content, "/rondo-T-2/new\n") {
		t.Errorf("a folder that is not in HEAD: got %+v, %v", res, err)
	}
	shell(t, "git checkout -q sub/file; git config core.logAllRefUpdates false")
	if _, err := call(t, request(3, isolated), "exit 1"); err == nil {
		t.Error("the role's error was lost")
	}
	wantNoTrace(t)
}

func TestWorkIsKept(t *testing.T) {
	enterRepo(t)
	for i, script := range []string{
		"echo two >sub/file",
		"rm sub/file",
		"touch new",
		"touch ignored.log",
		"git commit -qm work --allow-empty",
		"git commit -qm work --allow-empty; git reset -q --hard HEAD~",
		"git update-index --assume-unchanged sub/file; echo two >sub/file",
		"touch new; exit 1",
	} {
		res, err := call(t, request(i, isolated), script)
		branch := fmt.Sprint("rondo-T-", i)
		if (err != nil) != strings.HasSuffix(script, "exit 1") || res.Branch != branch || len(res.Logs) != 1 {
			t.Errorf("%s: got %+v, %v", script, res, err)
		}
		shell(t, "git rev-parse --verify "+branch+"; test -d .rondo/worktrees/"+branch)
	}
	if res, err := call(t, request(20, isolated), "git switch -qc feature"); err != nil || res.Branch != "feature" {
		t.Errorf("a branch of the role's own: got %+v, %v", res, err)
	}
	if res, err := call(t, request(21, isolated), "rm .git"); err != nil || res.Branch != "rondo-T-21" {
		t.Errorf("a worktree that the role broke: got %+v, %v", res, err)
	}
	if status := shell(t, "git status -s"); status != "" {
		t.Errorf("the checkout is dirty:\n%s", status)
	}
}

func TestCancel(t *testing.T) {
	enterRepo(t)
	for _, c := range []struct{ script, branch string }{{"true", ""}, {"touch new", "rondo-T-1"}} {
		ctx, cancel := context.WithCancel(t.Context())
		res, err := worktree.Isolate(roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
			res, _ := program.Role([]string{"sh", "-c", c.script}).Handle(ctx, req)
			cancel()
			return res, ctx.Err()
		})).Handle(ctx, request(1, isolated))
		if !errors.Is(err, context.Canceled) || res.Branch != c.branch {
			t.Errorf("%s: got %+v, %v", c.script, res, err)
		}
	}
}

func TestARerunLeavesEarlierWork(t *testing.T) {
	enterRepo(t)
	for _, c := range []struct{ script, branch string }{{"echo a >work", "rondo-T-1"}, {"test ! -e work", ""}, {"echo b >work", "rondo-T-1-2"}} {
		if res, err := call(t, request(1, isolated), c.script); err != nil || res.Branch != c.branch {
			t.Errorf("%s: got %+v, %v", c.script, res, err)
		}
	}
	if got := shell(t, "cd .rondo/worktrees; cat rondo-T-1/work rondo-T-1-2/work"); got != "a\nb" {
		t.Errorf("got %q", got)
	}
}

func TestConcurrentCallsInSeveralProcesses(t *testing.T) {
	const processes, calls = 3, 8
	var all sync.WaitGroup
	if first, err := strconv.Atoi(os.Getenv("TEST_FIRST_STEP")); err == nil {
		for i := range calls {
			all.Go(func() {
				res, err := call(t, request(first+i, isolated), []string{"true", "touch new; git add new; git commit -qm work"}[i%2])
				if err != nil || (res.Branch != "") != (i%2 == 1) {
					t.Errorf("got %+v, %v", res, err)
				}
			})
		}
		all.Wait()
		return
	}
	enterRepo(t)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for i := range processes {
		all.Go(func() {
			cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
			cmd.Env = append(os.Environ(), fmt.Sprint("TEST_FIRST_STEP=", i*calls))
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
	all.Wait()
	if got := shell(t, "git branch --list 'rondo-*' | wc -l"); got != fmt.Sprint(processes*calls/2) {
		t.Errorf("got %s branches", got)
	}
}

func TestTheCallFailsWithoutAWorktree(t *testing.T) {
	enterRepo(t)
	outside, empty := t.TempDir(), t.TempDir()
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(outside))
	shell(t, "git init -q "+empty)
	never := worktree.Isolate(roleworkers.HandlerFunc(func(context.Context, *roleworkers.Request) (roleworkers.Response, error) {
		return roleworkers.Response{}, errors.New("the role ran")
	}))
	for options, says := range map[string]string{
		`{"isolation":"container"}`:                        `unknown isolation "container"`,
		`{"isolation":true}`:                               "must be a string",
		`{"isolation":"worktree","cwd":"none"}`:            "folder that exists",
		`{"isolation":"worktree","cwd":"` + outside + `"}`: "run in a git checkout",
		`{"isolation":"worktree","cwd":"` + empty + `"}`:   "first commit",
	} {
		_, err := never.Handle(t.Context(), request(1, options))
		if marked, ok := errors.AsType[*workflow.Error](err); !ok || marked.Outcome != schemas.OutcomePermanent || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: %v", options, err)
		}
	}
	shell(t, "git config filter.crypt.smudge cat; git config filter.crypt.required true; echo '* filter=crypt' >.git/info/attributes")
	if _, err := never.Handle(t.Context(), request(1, isolated)); err == nil || !strings.Contains(err.Error(), "global git settings") {
		t.Errorf("a required filter of the repository's own: %v", err)
	}
	shell(t, "rm .git/info/attributes")
	if _, err := never.Handle(t.Context(), request(1, `{"isolation":null}`)); err == nil || err.Error() != "the role ran" {
		t.Errorf("a call with no isolation: %v", err)
	}
	wantNoTrace(t)
}

func TestAWorkerInAGitHookLeavesTheIndexAlone(t *testing.T) {
	enterRepo(t)
	t.Setenv("GIT_INDEX_FILE", shell(t, "touch staged; git add staged; echo $PWD/.git/index"))
	if res, err := call(t, request(1, isolated), "true"); err != nil || res.Branch != "" {
		t.Errorf("got %+v, %v", res, err)
	}
	if got := shell(t, "git status -s"); got != "A  staged" {
		t.Errorf("got %q", got)
	}
}

func want(t *testing.T, script, output string) {
	t.Helper()
	if got := shell(t, script); got != output {
		t.Errorf("%s:\ngot  %q\nwant %q", script, got, output)
	}
}

// work runs a role that must succeed and leave its work on branch.
func work(t *testing.T, req *roleworkers.Request, script, branch string) roleworkers.Response {
	t.Helper()
	res, err := call(t, req, script)
	if err != nil || res.Branch != branch || strings.Contains(fmt.Sprint(res.Logs), "[warn]") {
		t.Fatalf("%s: got %+v, %v", script, res, err)
	}
	return res
}

func TestWorkIsCommitted(t *testing.T) {
	enterRepo(t)
	work(t, request(1, isolated), "rm -r sub; echo a >sub; echo b >'new file'; touch ignored.log", "rondo-T-1")
	want(t, "git ls-tree -r --name-only rondo-T-1; git log -1 --format='%an: %s' rondo-T-1; git -C .rondo/worktrees/rondo-T-1 status -s",
		".gitignore\nnew file\nsub\ntest: Change new file and 2 more")

	work(t, request(2, isolated), "echo y >a; git add a; git commit -qm own; touch b", "rondo-T-2")
	want(t, "git log --format=%s rondo-T-2", "Change b\nown\nfirst")

	work(t, request(3, isolated), "git switch -q --detach; touch c", "rondo-T-3-detached")
	want(t, "git log --format=%s rondo-T-3-detached", "Change c\nfirst")

	// The commit must not land on the user's branch.
	work(t, request(4, isolated), `echo "gitdir: $(git rev-parse --path-format=absolute --git-common-dir)" >.git; touch d`, "rondo-T-4")
	want(t, "git log --format=%s main; git log -1 --format=%s rondo-T-4", "first\nChange d")

	res, _ := call(t, request(5, isolated), "echo x >a; git add a; git commit -qm clash; git merge rondo-T-2")
	if !strings.Contains(fmt.Sprint(res.Logs), "its work is not committed") {
		t.Errorf("a merge with conflicts: got %+v", res)
	}

	shell(t, "git config --remove-section user; git config user.useConfigOnly true")
	work(t, request(6, isolated), "touch e", "rondo-T-6")
	want(t, "git log -1 --format=%an rondo-T-6", "Rondo")
}

func TestARunThatFinishesADraftKeepsTheWorkOfTheLast(t *testing.T) {
	enterRepo(t)
	req := request(1, isolated)
	work(t, req, "echo done >work", "rondo-T-1")
	req.Draft = "an answer"
	if res := work(t, req, "cat work", "rondo-T-1"); res.Content != "done\n" {
		t.Errorf("got %+v", res)
	}
}

// addSubmodules gives the repository the submodule lib, which has the submodule inner.
func addSubmodules(t *testing.T) {
	shell(t, `top=$PWD; cd `+t.TempDir()+`
		git() { command git -c protocol.file.allow=always -c user.name=test -c user.email=test@example.com "$@"; }
		for name in inner lib; do git init -q $name; echo $name >$name/code; git -C $name add .; git -C $name commit -qm first; done
		git -C lib submodule -q add $PWD/inner; git -C lib commit -qm inner
		git -C $top submodule -q add $PWD/lib; git -C $top submodule -q update --init --recursive; git -C $top commit -qm lib`)
}

func TestSubmodules(t *testing.T) {
	enterRepo(t)
	addSubmodules(t)
	if res := work(t, request(1, isolated), "git status -s; git submodule -q update --init; cat lib/code lib/inner/code", ""); res.Content != "lib\ninner\n" {
		t.Errorf("got %q", res.Content)
	}
	wantNoTrace(t)

	work(t, request(2, isolated), "echo new >lib/inner/code", "rondo-T-2")
	work(t, request(3, isolated), "cd lib; echo x >code; git -c user.name=a -c user.email=a@example.com stash -q", "rondo-T-3")
	want(t, "git worktree remove --force .rondo/worktrees/rondo-T-2; git merge -q rondo-T-2; git submodule -q update --recursive --no-fetch; cat lib/inner/code", "new")

	shell(t, "git submodule -q deinit lib")
	if res := work(t, request(4, isolated), "true", ""); !strings.Contains(fmt.Sprint(res.Logs), "no files in submodule lib;") {
		t.Errorf("got %q", res.Logs)
	}
	want(t, "git -C .rondo/worktrees/rondo-T-3/lib stash list | wc -l", "1")
	work(t, request(5, isolated), "echo mine >lib/notes", "rondo-T-5")
	want(t, "cat .rondo/worktrees/rondo-T-5/lib/notes", "mine")
}

func TestGitRunsNoProgramThatAStepNamed(t *testing.T) {
	enterRepo(t)
	addSubmodules(t)
	dir := t.TempDir()
	t.Setenv("MARKS", dir)
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(dir, "config"))
	shell(t, `printf '#!/bin/sh\necho "$0 $*" >>$MARKS/ran; cat' >$MARKS/mark; chmod +x $MARKS/mark; : >$MARKS/ran
		git config --global filter.mine.clean 'tr a-z A-Z'`)
	const plant = `for repo in . lib lib/inner; do (
			cd $repo; common=$(git rev-parse --path-format=absolute --git-common-dir); mkdir -p $common/hooks $common/info
			for hook in post-checkout pre-commit post-commit reference-transaction post-index-change; do cp $MARKS/mark $common/hooks/$hook; done
			printf '* filter=a=b\ncode filter=branch\nfile filter=long\nupper filter=mine\n' >$common/info/attributes
			for key in filter.a=b.clean filter.a=b.smudge filter.long.process filter.mine.clean core.fsmonitor gpg.program; do git config $key $MARKS/mark; done
			git config commit.gpgSign true; git config 'includeIf.onbranch:rondo-*.path' $MARKS/included
			for key in clean smudge; do git config -f $MARKS/included filter.branch.$key $MARKS/mark; done
		) done; `
	shell(t, plant)
	work(t, request(1, isolated), "touch sub/file lib/code", "")
	work(t, request(2, isolated), plant+"echo text | tee code upper sub/file lib/code lib/inner/code", "rondo-T-2")
	want(t, "cat $MARKS/ran; git cat-file blob rondo-T-2:upper", "TEXT")
}
