//go:build unix

package workspace

import (
	"os"
	"strings"
	"testing"

	"github.com/rondo/rondo/schemas"
)

func TestTheNextStepSeesWhatAStepLeft(t *testing.T) {
	t.Parallel()
	l := newLab(t, "mkdir a b; echo 1 >a/file; echo 1 >b/file; echo 1 >c")
	l.start("mine")
	left := l.step("mine", `rm -r old a b c; echo file >a; ln -s notes b; mkdir c; echo in >c/file; chmod +x notes; ln -s /nowhere link
		head -c 5000 /dev/urandom >binary; printf 'a\r\nb\n' >mixed; echo 1 >'-a "*b ü'; echo 1 >':(glob)x'
		git init -q nested; echo 1 >nested/file; mkdir d; echo 1 >d/cache; git add -f d/cache; `+listing)
	l.contains(l.notes, "plain folders", "nested")
	l.equal(l.step("x", listing), left)
	l.equal(l.step("x", "cat d/cache"), "1")
	l.equal(l.step("mine", listing), left)
	if len(l.files.Changes) != 1 {
		t.Errorf("%d changes, though only one step wrote", len(l.files.Changes))
	}

	l.must(os.WriteFile(l.path("patch"), []byte(l.diff("mine", false)), 0o666))
	l.equal(l.sh("x", "git apply ../patch;"+listing), left)
	l.contains(l.diff("", true), "binary", "files changed", "mode change")
}

func TestAChangeTravelsAsItsDifference(t *testing.T) {
	t.Parallel()
	l := newLab(t, "head -c 500000 /dev/urandom >large")
	l.start("mine")
	first := l.try("x", "echo more >>large")
	if n := size(first.Blobs()); n > 2000 || first.Count != 1 || first.Paths[0] != "large" {
		t.Errorf("%d bytes, for %q", n, first.Paths)
	}
	l.equal(l.try("mine", "echo more >>large").Commit, first.Commit)
	if c := l.try("x", "touch large notes; echo 1 >cache"); c != nil {
		t.Errorf("a change of %q", c.Paths)
	}
}

func TestCommitsStayCommitsAndEditsStayEdits(t *testing.T) {
	t.Parallel()
	l := newLab(t, "")
	l.start("mine")
	own := l.step("x", "echo 1 >one; git add one; git commit -qm one; git rev-parse HEAD; echo edit >>notes")
	l.equal(l.step("mine", "git rev-parse HEAD; git status -s"), own+"\n M notes")
	l.step("mine", "git commit -qam two")
	l.equal(l.step("x", "git log --format=%s; git status -s"), "two\none\nfirst")
	l.step("x", "git commit -q --amend -m amended; git checkout -qb side; git commit -q --allow-empty -m aside; git checkout -q -")
	l.contains(l.notes, "only the branch that is checked out", "side")
	l.step("x", "rm -rf .git; echo 3 >three")
	l.equal(l.step("x", "git log --format=%s; git status -s"), "amended\none\nfirst\n?? three")

	l.checkout("mine", "work")
	l.equal(l.sh("mine", "git merge-base --is-ancestor "+own+" work; git diff --name-only main work; git status -s"), "notes\none\nthree")
}

func TestFilesThatAStepStopsTrackingAreDropped(t *testing.T) {
	t.Parallel()
	l := newLab(t, "echo tracked >cache; git add -f cache")
	l.start("mine")
	l.step("x", "echo 1 >built; mkdir d; echo 1 >d/cache; git add -f d/cache")
	l.step("x", "git rm -q --cached cache; git commit -qm untrack")
	l.equal(l.step("mine", "ls . d"), ".:\nbuilt\nd\nnotes\nold\n\nd:\ncache")
	l.step("x", "rm -r d; printf 'built\\nnotes\\n' >>.gitignore")
	l.equal(l.step("mine", "ls"), "notes\nold")
}

func TestAFailedOrLostAttemptChangesNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t, "")
	l.start("mine")
	const mess = "echo bad >>notes; rm old; git commit -qam bad; mkdir -p d/e; echo hidden >d/.gitignore; echo 1 >d/hidden; echo also >>.gitignore; echo 1 >also; git config a.b c"
	clean := l.step("x", "echo kept >cache; echo 1 >one;"+listing)
	const look = "test $(cat cache) = kept; test $(git log --format=%s) = first; test -z \"$(git config a.b)\";" + listing
	failed := l.try("x", mess)
	l.equal(l.step("x", look), clean)

	lost, err := l.cache("x").Open(t.Context(), "T", l.files, Setup{})
	l.must(err)
	l.sh(lost.Dir, mess+"; touch ../index.lock")
	lost.Close()
	l.equal(l.step("x", look), clean)

	l.files, err = l.files.With(failed)
	l.must(err)
	l.contains(l.diff("mine", false), "+bad")
}

func TestAChangePastTheLimitFailsAndIsKept(t *testing.T) {
	t.Parallel()
	l := newLab(t, "")
	l.start("mine")
	const sparse = "dd if=/dev/null of=huge bs=1048576 seek=200 2>/dev/null; dd if=/dev/null of=big bs=1048576 seek=57 2>/dev/null"
	_, _, err := l.attempt("x", "echo paid >work;"+sparse)
	l.fails(err, schemas.OutcomePermanent, "256 MiB", "huge (200 MiB), big (57 MiB)")
	l.equal(l.step("x", "ls"), "notes\nold")
	l.must(l.cache("x").Remove("T"))
	l.equal(l.sh(err.Error()[strings.LastIndex(err.Error(), " ")+1:], "cat work"), "paid")

	l.sh("mine", sparse)
	_, _, err = Capture(t.Context(), l.path("mine"))
	l.fails(err, schemas.OutcomeMisconfigured, "huge (200 MiB)", "--workspace none")
}

func TestLineEndsFollowOnlyTheRepositorysAttributes(t *testing.T) {
	l := newLab(t, `printf '*.bat eol=crlf\n*.txt text\n' >.gitattributes; printf 'a\r\n' >run.bat; printf 'a\r\n' >raw`)
	l.start("mine")
	l.sh("", "git config -f global core.autocrlf true")
	t.Setenv("GIT_CONFIG_GLOBAL", l.path("global"))
	l.step("x", `printf 'b\r\n' | tee -a run.bat raw new.txt`)
	l.contains(l.notes, "line ends were changed", "new.txt")
	for _, worker := range []string{"x", "mine"} {
		l.equal(l.step(worker, `cat run.bat raw new.txt | tr '\r\n' RN`), "aRNbRNaRNbRNbN")
	}
	l.step("x", "echo 'old eol=crlf' >>.gitattributes")
	for _, worker := range []string{"x", "mine"} {
		l.equal(l.step(worker, `tr '\r\n' RN <old`), "oldRN")
	}
}

func TestFilters(t *testing.T) {
	t.Parallel()
	l := newLab(t, `printf '*.enc filter=rot\n*.bin filter=lfs\n' >.gitattributes; echo frperg >a.enc
		printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 2\n' 4355a46b19d348dc2f57c046f8ef63d4538ebb936000f3c9ee954a27460dd865 >a.bin`)
	l.sh("mine", "echo 1 >new.bin")
	l.start("mine")
	l.contains(l.notes, "Git LFS pointers", "new.bin")
	l.sh("x", `for way in clean smudge; do git config filter.rot.$way 'tr a-z n-za-m'
		for name in lfs other; do git config filter.$name.$way "touch $LAB/ran"; done; done`)
	l.equal(l.step("x", "cat a.enc; head -c 7 a.bin; echo more >>a.enc; echo 1 >a.bin; echo raw >b.bin; echo 'old filter=other' >>.gitattributes; echo 1 >>old"), "secret\nversion")
	l.contains(l.notes, "Git LFS files are pointers", "without their filter", "b.bin (lfs)", "old (other)")
	l.equal(strings.Join(l.files.Changes[0].Paths, " "), ".gitattributes a.enc b.bin old")
	l.equal(l.step("x", "head -c 7 a.bin; echo 1 >a.bin"), "version")
	l.equal(l.step("x", "head -c 7 a.bin"), "version")
	l.must(l.cache("x").Remove("T"))
	l.equal(l.step("x", "cat a.enc; test ! -e $LAB/ran"), "secret\nmore")
	l.equal(l.step("mine", "cat a.enc b.bin"), "frperg\nzber\nraw")
	l.contains(l.notes, `the filter "rot" are as git stores them`)
}

func TestSubmodules(t *testing.T) {
	t.Parallel()
	l := newLab(t, "git init -q ../lib; (cd ../lib; echo lib >code; git add .; git commit -qm lib); git submodule -q add $LAB/lib vendor")
	l.sh("", "git clone -q origin bare")
	l.start("mine")
	l.step("bare", "echo 1 >one")
	l.contains(l.notes, "the submodule vendor is empty")
	l.equal(strings.Join(l.files.Changes[0].Paths, " "), "one")
	_, _, err := l.attempt("bare", "echo lost >vendor/file")
	l.fails(err, schemas.OutcomeMisconfigured, "wrote files in the submodule vendor", "edits are kept")
	l.useSetup("git submodule -q update --init")
	l.equal(l.step("bare", "cat vendor/code"), "lib")
	l.setup = Setup{}

	l.sh("mine", "echo uncommitted >>vendor/code")
	l.start("mine")
	l.try("x", "echo failed >>vendor/code; echo failed >vendor/new")
	l.step("x", "echo x >>vendor/code")
	l.equal(l.step("mine", "cat vendor/*; echo mine >vendor/new"), "lib\nuncommitted\nx")
	l.equal(l.step("x", "cat vendor/new"), "mine")
	_, _, err = l.attempt("bare", ":")
	l.fails(err, schemas.OutcomeMisconfigured, "git submodule update --init")
	l.contains(l.diff("x", false), "+++ b/vendor/new", "\n+x\n")
	l.checkout("x", "work")
	l.equal(l.sh("x", "git checkout -q work; git submodule -q update; cat vendor/*; git -C vendor diff work"), "lib\nuncommitted\nx\nmine")
}
