//go:build unix

package workspace

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/internal/git"
	"github.com/rondo/rondo/schemas"
)

func TestWhatAStepWritesInGitsFolderDoesNotRun(t *testing.T) {
	t.Parallel()
	l := newLab(t, "")
	l.start("mine")
	l.step("x", `printf '#!/bin/sh\ntouch %s/ran\n' $LAB >mark; chmod +x mark; git add mark; git commit -qm mark; mkdir .git/hooks
		for hook in post-checkout pre-commit reference-transaction post-index-change; do cp mark .git/hooks/$hook; done
		for key in core.fsmonitor filter.f.clean filter.f.smudge diff.f.textconv merge.f.driver; do git config $key $PWD/mark; done
		echo '* filter=f diff=f merge=f' >.gitattributes`)
	for _, worker := range []string{"x", "mine"} {
		l.step(worker, "echo 1 >>notes; git commit -qam more")
	}
	l.diff("mine", false)
	l.checkout("mine", "work")
	l.sh("", "test ! -e ran")
}

func TestFieldsFromTheBusNameNothingOutside(t *testing.T) {
	t.Parallel()
	l := newLab(t, "mkdir sub; echo 1 >sub/file")
	l.start("mine/sub")
	good := *l.files.Base
	for _, spoil := range []func(*schemas.Base){
		func(b *schemas.Base) { b.Dir = "../.." },
		func(b *schemas.Base) { b.Dir = l.dir },
		func(b *schemas.Base) { b.Dir = ".git/hooks" },
		func(b *schemas.Base) { b.Needs = []string{"--upload-pack=false"} },
		func(b *schemas.Base) { b.Commit = "HEAD" },
		func(b *schemas.Base) { b.Modules = []schemas.Module{{Path: "../mine", Commit: b.Head}} },
	} {
		*l.files.Base = good
		spoil(l.files.Base)
		_, _, err := l.attempt("x", ":")
		l.fails(err, schemas.OutcomeMisconfigured, "damaged")
	}
	*l.files.Base = good
	l.step("x", "cd ..; rm -r sub; ln -s $LAB sub")
	_, _, err := l.attempt("x", ":")
	l.fails(err, schemas.OutcomeMisconfigured, "no longer a folder")
}

// FuzzRecordedChange applies two changes whose trees no git command would make. The first
// has a link, and the second a file. Each is refused, or written inside the copy.
func FuzzRecordedChange(f *testing.F) {
	for _, seed := range [][3]string{
		{"link", "OUTSIDE", "plain/file"},
		{"link", "OUTSIDE", "link/file"},
		{"link", ".git", "link/config"},
		{"link", "..", "../file"},
		{".git", "OUTSIDE", ".GIT/config"},
		{".gitmodules", "OUTSIDE/file", "git~1/config"},
	} {
		f.Add(seed[0], seed[1], seed[2], false)
	}
	f.Add("link", "OUTSIDE", "link/module", true)
	f.Add("link", "OUTSIDE", "module", true)
	l := newLab(f, "")
	l.start("mine")
	l.sh("", "mkdir outside")
	f.Fuzz(func(t *testing.T, link, target, file string, submodule bool) {
		l := &lab{TB: t, dir: l.dir, files: l.files}
		r := git.Repo{Dir: l.path("mine")}
		object := func(kind, content string) string {
			id, err := r.Feed(t.Context(), content, "hash-object", "--literally", "-w", "-t", kind, "--stdin")
			l.must(err)
			return id
		}
		entry := func(path, mode, id string) string {
			names := strings.Split(path, "/")
			for i := min(len(names)-1, 4); ; i-- {
				raw, _ := hex.DecodeString(id)
				line := mode + " " + names[i] + "\x00" + string(raw)
				if i == 0 {
					return line
				}
				mode, id = "40000", object("tree", line)
			}
		}
		// Whatever the target is, it leads no further than the lab.
		if strings.HasPrefix(target, "/") || strings.Count(target+file+link, "..") > 3 {
			return
		}
		linked := entry(link, "120000", object("blob", strings.Replace(target, "OUTSIDE", l.path("outside"), 1)))
		written := entry(file, "100755", object("blob", "MARK"))
		if submodule {
			written = entry(file, git.Gitlink, l.files.Base.Head)
		}
		cache, parent := Cache{Dir: t.TempDir(), Folder: l.path("x")}, l.files.Base.Commit
		for _, tree := range []string{linked, written} {
			commit := object("commit", "tree "+object("tree", tree)+"\nparent "+parent+"\nauthor a <a@b> 0 +0000\ncommitter a <a@b> 0 +0000\n\nm\n")
			parts, err := pack(t.Context(), r, maxChange, commit, parent)
			if err != nil {
				return
			}
			l.accept(&schemas.Change{From: l.files.Name(), Commit: commit, Pack: parts})
			if w, err := cache.Open(t.Context(), "T", l.files, Setup{}); err == nil {
				w.Close()
			} else if file == "plain/file" && link == "link" && target == "OUTSIDE" && !submodule {
				t.Fatalf("a plain change was refused: %v", err)
			}
			parent = commit
		}
		l.equal(l.sh("outside", "ls -A"), "")
		l.must(filepath.WalkDir(cache.Dir, func(path string, d os.DirEntry, err error) error {
			_, within, ok := strings.Cut(path, "/1/files/")
			if err == nil && d.Type().IsRegular() && disk.Text(path) == "MARK" && (!ok || !inside(within)) {
				t.Errorf("the change wrote %s", path)
			}
			return err
		}))
	})
}
