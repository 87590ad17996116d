//go:build unix

package workspace

import (
	"errors"
	"os"
	"testing"

	"github.com/rondo/rondo/schemas"
)

func TestTheFirstFilesAreTheStartersAndItsRepositoryIsUntouched(t *testing.T) {
	l := newLab(t, "head -c 200000 /dev/urandom >large")
	l.sh("mine", `echo committed >>notes; git commit -qam unpushed; echo staged >staged; git add staged; rm old
		mkdir -p deep/er; echo new >deep/er/new; echo ignored >cache; echo forced >deep/cache; git add -f deep/cache`)
	const everything = `find . -type f -exec cksum {} + | sort`
	before := l.sh("mine", everything)
	l.start("mine/deep")
	l.equal(l.sh("mine", everything), before)
	if n := size(l.files.Base.Blobs()); n > 2000 {
		t.Errorf("%d bytes travel, though the remote has the large file", n)
	}
	l.equal(l.step("x", "cd ..;"+listing), l.sh("mine", listing))
	l.equal(l.step("x", "cat cache er/new; test ! -e ../cache; git log --format=%s; git status -s; git rev-parse main"),
		"forced\nnew\nunpushed\nfirst\n D ../old\n?? ./\n?? ../staged\n"+l.files.Base.Head)
	l.equal(l.sh("x", "git status -s; git for-each-ref refs/heads | wc -l | tr -d ' '"), "1")

	head, _, err := CaptureHead(t.Context(), l.path("mine"))
	l.must(err)
	l.equal(head.Commit, l.files.Base.Head)
}

func TestAWorkerFetchesTheBaseFromItsOwnRemotes(t *testing.T) {
	l := newLab(t, "")
	l.sh("origin", "echo later >later; git add .; git commit -qm later")
	l.sh("mine", "git pull -q")
	l.start("mine")

	_, _, err := l.attempt("empty", ":")
	l.fails(err, schemas.OutcomeMisconfigured, l.files.Base.Head[:12], "in a clone of the thread's repository")
	l.sh("x", "git remote set-url origin $LAB/gone")
	_, _, err = l.attempt("x", ":")
	l.fails(err, schemas.OutcomeMisconfigured, l.files.Base.Head, "cannot fetch", "push that commit")

	refs := l.sh("x", "git remote set-url origin $LAB/origin; git for-each-ref")
	l.equal(l.step("x", "cat later; git remote"), "later\norigin")
	l.equal(l.sh("x", "git for-each-ref; git status -s"), refs)
}

func TestEachKindOfRepositoryTravels(t *testing.T) {
	const second = "cd origin; git config uploadpack.allowFilter true; echo 2 >two; git add .; git commit -qm second; cd ..;"
	for name, c := range map[string]struct{ script, worker string }{
		"no remote":         {"git clone -q origin start; git -C start remote remove origin", "empty"},
		"no commit":         {"git init -q start", "empty"},
		"SHA-256":           {"git init -q --object-format=sha256 start; cd start; echo 1 >one; git add .; git commit -qm one", "x"},
		"shallow":           {second + "git clone -q --depth 1 file://$LAB/origin start; git -C start remote remove origin", "empty"},
		"a shallow worker":  {second + "git clone -q origin start; git clone -q --depth 1 file://$LAB/origin w", "w"},
		"a partial worker":  {second + "git clone -q origin start; git clone -q -n --filter=blob:none file://$LAB/origin w", "w"},
		"a linked worktree": {"git -C mine worktree add -q --detach ../start", "x"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t, "")
			l.sh("", c.script+"; echo new >$LAB/start/new")
			l.start("start")
			l.equal(l.step(c.worker, listing+"; git log >/dev/null; echo more >>new"), l.sh("start", listing))
			l.checkout("start", "done")
			l.equal(l.sh("start", "git rev-list --objects done >/dev/null; git show done:new"), "new\nmore")
		})
	}
}

func TestGitThatIsMissingOrOld(t *testing.T) {
	l := newLab(t, "")
	l.start("mine")
	l.sh("", "mkdir bin empty")
	t.Setenv("PATH", l.path("bin"))
	if _, _, err := Capture(t.Context(), l.path("empty")); !errors.Is(err, ErrNoCheckout) {
		t.Errorf("outside a checkout: %v", err)
	}
	_, _, err := l.attempt("x", ":")
	l.fails(err, schemas.OutcomeMisconfigured, "git is not installed", "2.38")
	l.must(os.WriteFile(l.path("bin/git"), []byte("#!/bin/sh\necho git version 2.34.1\n"), 0o777))
	_, _, err = Capture(t.Context(), l.path("mine"))
	l.fails(err, schemas.OutcomeMisconfigured, "2.34.1", "install git 2.38 or later")
}
