package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/internal/git"
)

var (
	// sharedSetting matches what a role's git takes from the worker's checkout, so that it
	// can commit, fetch and push as it would there.
	sharedSetting = regexp.MustCompile(`(?s)^((user|credential|url|http)\..*|remote\..*\.(url|pushurl|fetch)|core\.sshcommand)$`)
	plainBranch   = regexp.MustCompile(`^\w[\w-]*([./]\w[\w-]*)*$`)
)

// learnSettings saves what the copies take from this worker's own checkout and settings.
func (r *repo) learnSettings(ctx context.Context) error {
	c, from := r.source(ctx, ""), r.Repo
	// A checkout of some other repository has nothing to give.
	if c != nil && !has(ctx, c.Repo, slices.Concat(r.base.Needs, []string{r.base.Head})[0]) {
		c = nil
	}
	var refs, shared string
	if c != nil {
		var err error
		if refs, err = c.Run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/remotes", "refs/tags"); err != nil {
			return err
		}
		if from = c.Repo; refs != "" {
			refs += "\n"
		}
	}
	// The starter's branch is there to compare with, as in "git diff main".
	if b := r.base.Branch; plainBranch.MatchString(b) && !strings.HasSuffix(b, ".lock") {
		refs = r.base.Head + " refs/heads/" + b + "\n" + refs
	}
	settings, err := from.Settings(ctx)
	if err != nil {
		return err
	}
	for _, s := range settings {
		if s.Local && sharedSetting.MatchString(s.Key) {
			shared += settingText(s.Key, s.Value)
		}
	}
	filters, roleFilters := filterSettings(ctx, c, settings)
	return errors.Join(disk.Replace(r.path("filters"), filters, false), disk.Replace(r.path("role-config"), shared+roleFilters, false), disk.Replace(r.path("role-refs"), refs, false))
}

// settingText writes one setting for a file.
func settingText(key, value string) string {
	section, rest, _ := strings.Cut(key, ".")
	if dot := strings.LastIndex(rest, "."); dot >= 0 {
		section, rest = section+" "+quote(rest[:dot]), rest[dot+1:]
	}
	return fmt.Sprintf("[%s]\n\t%s = %s\n", section, rest, quote(value))
}

// writeGitDir replaces a .git folder with one that borrows the thread's objects.
func (r *repo) writeGitDir(dir, head, refs, config string) error {
	if err := removeAll(dir); err != nil {
		return err
	}
	// The thread's repository has what git found out about this file system.
	probed, _, _ := strings.Cut(disk.Text(r.path("config")), repoSettings)
	err := errors.Join(os.MkdirAll(filepath.Join(dir, "refs", "heads"), 0o777), lend(r.path("objects"), filepath.Join(dir, "objects")))
	// Git follows a chain of lenders, but Git LFS reads only the first file.
	err = errors.Join(err, addLines(filepath.Join(dir, "objects", "info", "alternates"), strings.Split(disk.Text(r.path("objects", "info", "alternates")), "\n")...))
	for name, content := range map[string]string{
		"HEAD": head, "packed-refs": refs, "shallow": disk.Text(r.path("shallow")),
		"config": probed + "[core]\n\tbare = false\n\tautocrlf = false\n\teol = lf\n[gc]\n\tauto = 0\n" + config,
	} {
		if content != "" {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666))
		}
	}
	return err
}

func (w *Copy) gitDir(names ...string) string {
	return filepath.Join(w.Root, ".git", filepath.Join(names...))
}

func (w *Copy) branch() string { return "refs/heads/rondo-" + w.thread }

// findBranches unpacks the work that was kept apart, so that a role can merge it.
func (w *Copy) findBranches(ctx context.Context, files Files) error {
	w.head = w.at.head
	for _, c := range files.Branches {
		apart, err := files.With(c)
		if err != nil || !plainBranch.MatchString(c.Branch) { // It began from later files.
			continue
		}
		s, err := w.repo.last(ctx, apart)
		if err != nil {
			return err
		}
		// Such a branch has the earlier edits as commits, and git merges nothing over uncommitted ones.
		w.head, w.branches = w.at.commit, w.branches+s.commit+" refs/heads/"+c.Branch+"\n"
	}
	return nil
}

// writeRoleRepo gives the role a repository with the copy's head as its HEAD and index.
func (w *Copy) writeRoleRepo(ctx context.Context) error {
	r := w.repo
	if err := r.writeGitDir(w.gitDir(), "ref: "+w.branch()+"\n", w.branches+disk.Text(r.path("role-refs")), disk.Text(r.path("role-config"))); err != nil {
		return err
	}
	if err := os.WriteFile(w.gitDir(w.branch()), []byte(w.head+"\n"), 0o666); err != nil {
		return err
	}
	// The index of the head is kept from step to step. It is made from ours, so that the
	// role's git need not read each file.
	index := w.path("head-index")
	if disk.Text(w.path("head")) != w.head {
		if err := errors.Join(os.RemoveAll(w.path("head")), os.RemoveAll(index+".lock"), copyIndex(w.path("index"), index)); err != nil {
			return err
		}
		if w.head != w.at.commit {
			if _, err := r.workTree(w.Root, index).Run(ctx, "read-tree", "--reset", "-i", w.head); err != nil {
				return err
			}
		}
		if err := os.WriteFile(w.path("head"), []byte(w.head), 0o666); err != nil {
			return err
		}
	}
	return copyIndex(index, w.gitDir("index"))
}

// roleRepo is only for commands that read refs, which run no program that a setting names.
func (w *Copy) roleRepo() git.Repo { return git.Repo{Dir: w.Root}.With("GIT_DIR=" + w.gitDir()) }

// roleHead returns the commit that the role left checked out.
func (w *Copy) roleHead(ctx context.Context) (string, error) {
	refs := 0
	_ = filepath.WalkDir(w.gitDir("refs"), func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			refs++
		}
		return nil
	})
	if refs == 1 && disk.Text(w.gitDir("HEAD")) == "ref: "+w.branch()+"\n" && disk.Text(w.gitDir(w.branch())) == w.head+"\n" {
		return w.head, nil
	}
	head, err := w.roleRepo().Run(ctx, "rev-parse", "--quiet", "--verify", "HEAD^{commit}")
	if _, removed := errors.AsType[*git.Error](err); removed { // The files are all that the role left.
		return w.head, nil
	} else if err != nil {
		return "", err
	}
	apart, _ := w.roleRepo().Run(ctx, "for-each-ref", "--format=%(refname:short)", "--no-merged="+head, "--no-merged="+w.at.commit, "refs/heads", "refs/stash")
	if lost := slices.DeleteFunc(strings.Fields(apart), func(name string) bool { return strings.Contains(w.branches, " refs/heads/"+name+"\n") }); len(lost) > 0 {
		w.note("not recorded, since only the branch that is checked out travels: " + list(lost))
	}
	return head, nil
}

// followIndex makes the edits agree with the role's index on the files that git ignores. Those
// are recorded if the role added them by force, and dropped if it committed their removal or
// had git ignore them before they were ever committed.
func (w *Copy) followIndex(ctx context.Context, e *git.Edits, committed bool) error {
	newRules := slices.ContainsFunc(e.Written, func(file string) bool { return path.Base(file) == ".gitignore" })
	if !disk.Exists(w.gitDir("index")) || !newRules && modified(w.gitDir("index")).Equal(modified(w.path("head-index"))) {
		return nil
	}
	var theirs map[string]bool
	var unreadable error
	var listing sync.WaitGroup
	listing.Go(func() { theirs, unreadable = w.ignoredIn(ctx, w.gitDir("index")) })
	ours, err := w.ignoredIn(ctx, w.path("index"))
	if listing.Wait(); err != nil || unreadable != nil { // A role may do as it likes with its index.
		return err
	}
	for file := range theirs {
		if info, err := os.Lstat(filepath.Join(w.Root, file)); !ours[file] && err == nil && !info.IsDir() && inside(file) && realFolder(w.Root, path.Dir(file)) {
			e.Written = append(e.Written, file)
		}
		delete(ours, file)
	}
	if len(ours) == 0 {
		return nil
	}
	had, err := w.ignoredIn(ctx, w.path("head-index"))
	if err != nil {
		return err
	}
	maps.DeleteFunc(ours, func(file string, _ bool) bool {
		if had[file] {
			return !committed // The next step's index has it again.
		}
		return !newRules // An earlier step added it by force.
	})
	e.Written = slices.DeleteFunc(e.Written, func(file string) bool { return ours[file] })
	e.Removed = slices.AppendSeq(e.Removed, maps.Keys(ours))
	return nil
}

// ignoredIn returns the files of an index that git would ignore if they were not in it.
func (w *Copy) ignoredIn(ctx context.Context, index string) (map[string]bool, error) {
	out, err := w.repo.workTree(w.Root, index).Run(ctx, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
	files := map[string]bool{}
	for _, file := range git.Split(out) {
		files[file] = true
	}
	return files, err
}
