//go:build unix

package workspace

import (
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rondo/rondo/schemas"
)

func TestSetupRunsOnceInEachCopy(t *testing.T) {
	t.Parallel()
	l := newLab(t, "")
	l.start("mine")
	l.useSetup("test -e $LAB/mended; echo run >>cache; echo stray >>notes; echo stray >new")
	_, _, err := l.attempt("x", ":")
	l.fails(err, schemas.OutcomeMisconfigured, "setup", "exit status 1", "fix that command")
	l.sh("", "touch mended")
	l.equal(l.step("x", "cat cache; git status -s; echo 1 >one"), "run")
	l.contains(l.notes, "was undone: notes, new")
	l.equal(l.step("mine", "cat cache; echo 2 >two"), "run")
	l.equal(l.step("x", "cat cache one two"), "run\n1\n2")
}

func TestNothingFromBeforeAPowerCutIsUsed(t *testing.T) {
	defer func(before string) { boot = before }(boot)
	for _, ids := range [][2]string{{"first", "next"}, {"", ""}} {
		boot = bootName(ids[0])
		l := newLab(t, "")
		l.start("mine")
		l.step("x", "echo 1 >one")
		l.sh("x-state", "find . -type f -size +0 ! -name contents ! -name ready -exec sh -c 'rm -f $0; touch $0' {} ';'")
		boot = bootName(ids[1])
		l.equal(l.step("x", "cat old one"), "old\n1")
	}
}

func TestStepsAtOnceHaveACopyEach(t *testing.T) {
	t.Parallel()
	l := newLab(t, "")
	l.start("origin")
	cache, copies := l.cache("empty"), make([]*Copy, 4)
	var all errgroup.Group
	for i := range copies {
		all.Go(func() (err error) {
			copies[i], err = cache.Open(t.Context(), "T", l.files, Setup{})
			return err
		})
	}
	l.must(all.Wait())
	for _, w := range copies {
		l.must(cache.Remove("T"))
		l.equal(l.sh(w.Dir, "mkdir mine; chmod 500 .; cat old"), "old")
		w.Close()
	}
	l.must(cache.Remove("T"))
	l.equal(l.sh("empty-state", "find threads trash -mindepth 1"), "")
}

func TestTheCacheIsBounded(t *testing.T) {
	t.Parallel()
	l := newLab(t, "")
	l.start("origin")
	cache := l.cache("empty")
	busy, err := cache.Open(t.Context(), "busy", l.files, Setup{})
	l.must(err)
	defer busy.Close()
	l.sh(cache.Dir, fmt.Sprintf(`touch -t 200001010000 threads/busy/*/1.lock; mkdir -p kept/old kept/new; touch -t 200001010000 kept/old
		for n in $(seq 10 %d); do mkdir -p threads/$n/key/1 histories/$n; touch -t 20${n}01010000 threads/$n/key/1.lock; done`, 10+maxIdle+1))
	l.equal(l.step("empty", "cat old"), "old")
	if threads := cache.Threads(); len(threads) != maxIdle+2 || !slices.Contains(threads, "busy") || slices.Contains(threads, "11") {
		t.Errorf("the cache has %v", threads)
	}
	if n := len(children(cache.Dir + "/histories")); n != maxHistories {
		t.Errorf("%d histories are cached", n)
	}
	l.equal(l.sh(cache.Dir, "ls kept"), "new")
	l.equal(l.sh(busy.Dir, "git show HEAD:old"), "old")
}

func TestANewThreadGetsNothingOfTheOneWhoseCopyItReuses(t *testing.T) {
	t.Parallel()
	l := newLab(t, fmt.Sprintf("mkdir many; cd many; touch $(seq %d); cd ..", minSpareFiles))
	l.start("mine")
	const inode = "ls -i many/7"
	before := l.step("x", "echo secret | tee cache notes new many/1 >/dev/null; git init -q many; echo secret >many/.git/file;"+inode)
	l.must(l.cache("x").Remove("T"))
	l.equal(l.sh("x-state", "ls threads; grep -rl secret . || :"), "")

	l.sh("mine", "rm many/2; echo 1 >other")
	l.start("mine")
	l.equal(l.step("x", inode), before)
	l.equal(l.step("x", "test ! -e cache; test ! -e many/.git;"+listing), l.sh("mine", listing))
}
