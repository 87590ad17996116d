package workspace

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/internal/git"
	"github.com/rondo/rondo/schemas"
)

// A snapshot reads a working tree and its submodules: the starter's, or a copy after a step.
type snapshot struct {
	// subject is the message of the commits that it makes, and time their date after a step.
	subject  string
	time     int64
	headOnly bool
	// trusted says that the repositories' settings are the user's, so their filters may run.
	trusted bool

	modules []schemas.Module
	notes   []string
	// converted has the files whose line ends git changed, at the top.
	converted []string
	scratch   []string
}

func (s *snapshot) close() {
	for _, dir := range s.scratch {
		_ = removeAll(dir)
	}
}

func (s *snapshot) note(at string, paths []string, what string) {
	if len(paths) > 0 {
		full := make([]string, len(paths))
		for i, p := range paths {
			full[i] = path.Join(at, p)
		}
		s.notes = append(s.notes, what+": "+list(full))
	}
}

func gitlinks(entries []git.Entry) map[string]string {
	links := map[string]string{}
	for _, e := range entries {
		if e.Mode == git.Gitlink {
			links[e.Path] = e.ID
		}
	}
	return links
}

var (
	convertedWarning = regexp.MustCompile(`(?m)^warning: in the working copy of '(.*)', (?:CRLF|LF) will be replaced`)
	refusedWarning   = regexp.MustCompile(`(?m)^Ignoring path (.*)$`)
)

// stage brings r's index up to its working tree, and reports whether it may have changed.
// links has the index's submodules. sift, if set, may amend the edits.
func (s *snapshot) stage(ctx context.Context, r git.Repo, at string, links map[string]string, sift func(*git.Edits) error) (bool, error) {
	edited, err := s.unlink(ctx, r, at, links)
	if err != nil {
		return false, err
	}
	e, err := sizedEdits(ctx, r, sift)
	if err != nil {
		return false, err
	}
	warnings, err := r.Stage(ctx, e)
	if err != nil {
		return false, err
	}
	s.note(at, e.Nested, "recorded as plain folders, without their own git history")
	s.note(at, e.Worktrees, "not recorded, since they are other git worktrees")
	s.note(at, matches(refusedWarning, warnings), "not recorded, since git allows no such name")
	if s.trusted {
		s.note(at, lfsFiles(ctx, r, e.Written), "recorded only as Git LFS pointers, so no worker can pull their content until it is pushed")
	}
	if at == "" {
		s.converted = matches(convertedWarning, warnings)
	}
	edited = edited || len(e.Written)+len(e.Removed) > 0

	for _, p := range e.Written { // Of the folders, Edits lists only submodules.
		if realFolder(r.Dir, p) {
			links[p] = ""
		}
	}
	var entries []string
	for link, before := range links {
		if c := checkoutAt(ctx, r.Dir, link); c != nil {
			commit, err := s.module(ctx, c, at, link)
			if err != nil {
				return false, err
			}
			if commit != before {
				entries = append(entries, git.Gitlink+" "+commit+"\t"+link)
			}
		}
	}
	if len(entries) > 0 {
		_, err = r.Feed(ctx, git.Join(entries), "update-index", "-z", "--index-info")
	}
	return edited || len(entries) > 0, err
}

// unlink deals with files in the folder of a submodule that is not checked out, which git
// would pass over without a word.
func (s *snapshot) unlink(ctx context.Context, r git.Repo, at string, links map[string]string) (bool, error) {
	var plain git.Edits
	for link := range links {
		dir := filepath.Join(r.Dir, link)
		if files, _ := os.ReadDir(dir); len(files) == 0 || disk.Exists(filepath.Join(dir, ".git")) {
			continue
		}
		switch {
		case !realFolder(r.Dir, link) || !slices.Contains(r.Submodules(ctx), link):
			plain.Removed = append(plain.Removed, link)
		case s.trusted:
			s.note(at, []string{link}, "not recorded, since it is a submodule that is not checked out")
		default:
			return false, fmt.Errorf("it wrote files in the submodule %s, which is not checked out; "+
				"in the worker's folder, run: git submodule update --init --recursive", path.Join(at, link))
		}
	}
	_, err := r.Stage(ctx, plain)
	return len(plain.Removed) > 0, err
}

func sizedEdits(ctx context.Context, r git.Repo, sift func(*git.Edits) error) (git.Edits, error) {
	for refreshed := false; ; refreshed = true {
		e, err := r.Edits(ctx)
		if err == nil && sift != nil {
			err = sift(&e)
		}
		if err != nil {
			return e, err
		}
		if err = checkSize(r.Dir, e.Written); err == nil || refreshed {
			return e, err
		}
		// Files that were only touched do not count.
		if _, err := r.Run(ctx, "update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh"); err != nil {
			return e, err
		}
	}
}

func matches(re *regexp.Regexp, s string) (found []string) {
	for _, m := range re.FindAllStringSubmatch(s, -1) {
		found = append(found, m[1])
	}
	return found
}
