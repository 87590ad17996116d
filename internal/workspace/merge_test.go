//go:build unix

package workspace

import (
	"errors"
	"strings"
	"testing"

	"github.com/rondo/rondo/schemas"
)

func TestChangesWithNoPathInCommonNeedNoMerge(t *testing.T) {
	t.Parallel()
	l := newLab(t, "")
	l.start("mine")
	l.accept(l.try("x", "echo a >a"), l.try("mine", "rm old"), l.try("x", "echo c >c; git add c; git commit -qm own"))
	// Its pack builds on commits that each worker makes by itself.
	l.equal(l.step("x", "ls; echo more >>a; git log -1 --format=%s"), "a\nc\nnotes\nown")
	l.equal(l.step("mine", "cat a c"), "a\nmore\nc")
	l.checkout("mine", "work")
	l.equal(l.sh("mine", "git log --first-parent --format=%s main..work"), "Step\nMerge: own\nStep\nStep")
}

func TestMerge(t *testing.T) {
	t.Parallel()
	l := newLab(t, "")
	l.start("mine")
	top, bottom := l.try("x", "(echo top; seq 9) >notes; echo 1 >new"), l.try("x", "echo bottom >>notes")
	same, clash := l.try("x", "echo 1 >new; git add new"), l.try("x", "(echo other; seq 9) >notes; echo 2 >new; echo 1 >fine")
	folder := l.try("x", "mkdir new; echo 1 >new/file")
	l.accept(top)

	for want, c := range map[string]*schemas.Change{"new notes": clash, "new": folder} {
		_, err := l.merge("mine", c)
		if conflict, ok := errors.AsType[*ConflictError](err); !ok || strings.Join(conflict.Paths, " ") != want {
			t.Errorf("want a conflict in %s, got: %v", want, err)
		}
	}
	if merged, err := l.merge("mine", same); merged != nil || err != nil {
		t.Errorf("a change that the files have already: %+v, %v", merged, err)
	}
	merged, err := l.merge("mine", bottom)
	l.must(err)
	l.accept(merged)
	l.must(l.cache("x").Remove("T"))
	l.equal(l.step("x", "sed -n '1p;$p' notes"), "top\nbottom")
}

func TestAChildsChangesAreMergedAsOne(t *testing.T) {
	t.Parallel()
	l := newLab(t, "")
	l.start("mine")
	parent := l.files
	l.step("x", "echo 1 >child")
	l.step("x", "echo 2 >>child")
	child := l.files
	l.files = parent
	l.step("x", "echo 1 >parent")
	merged, err := l.cache("x").Merge(t.Context(), "T", l.files, child)
	l.must(err)
	l.accept(merged)
	l.equal(l.step("mine", "cat child parent"), "1\n2\n1")
}

func TestARoleCanMergeWorkThatWasKeptApart(t *testing.T) {
	t.Parallel()
	l := newLab(t, "")
	l.sh("mine", "echo edit >>notes")
	l.start("mine")
	apart := l.try("x", "echo 1 >>notes")
	apart.Branch = "rondo-T-1"
	l.files.Branches = append(l.files.Branches, apart)
	l.equal(l.step("mine", "tail -1 notes; git merge -q rondo-T-1"), "edit")
	l.equal(l.step("x", "tail -1 notes; git status -s"), "1")
}

func TestCheckoutMovesOnlyItsOwnBranchForward(t *testing.T) {
	t.Parallel()
	l := newLab(t, "")
	l.start("mine")
	l.step("x", "echo 1 >one")
	l.checkout("mine", "work")
	l.checkout("mine", "work")
	l.step("x", "echo 2 >two")
	refused := func(files Files, branch string, advance bool) {
		t.Helper()
		l.fails(Checkout(t.Context(), l.path("mine"), files, branch, advance), schemas.OutcomeMisconfigured, "--branch")
	}
	refused(l.files, "work", false)
	refused(l.files, "main", true)
	refused(l.files, "--force", true)
	refused(l.files, "@{-1}", true)
	l.checkout("mine", "work")
	refused(l.files.First(1), "work", true)
	l.equal(l.sh("mine", "git rev-list --count main..work; git rev-list --count main; git status -s"), "2\n1")
}
