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
		"rm .git",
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
	shell(t, "git init -q "+empty+"; printf '#!/bin/sh\necho hook says no >&2; exit 1' >.git/hooks/post-checkout; chmod +x .git/hooks/post-checkout")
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
	if _, err := never.Handle(t.Context(), request(1, isolated)); err == nil || !strings.Contains(err.Error(), "hook says no") {
		t.Errorf("a failing hook: %v", err)
	}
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
