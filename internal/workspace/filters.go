package workspace

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/internal/git"
)

// lfs is the filter of Git LFS. It never runs in a copy: it would fetch from the URL in
// the thread's .lfsconfig, and keep a step's new content on one worker.
const lfs = "lfs"

var (
	filterAttribute = regexp.MustCompile(`(?m)^[^#\n]*\sfilter=(\S+)`)
	filterSetting   = regexp.MustCompile(`(?s)^filter\.(.*)\.\w+$`)
)

// filterSettings returns the filters for Rondo's git and for the role's. The attributes in a
// thread's files come from the bus, so they can choose only a filter that the worker's own
// checkout, which may be nil, uses too. The others are turned off.
func filterSettings(ctx context.Context, c *checkout, settings []git.Setting) (ours, roles string) {
	var used []string
	searched := c == nil
	for _, s := range settings {
		m := filterSetting.FindStringSubmatch(s.Key)
		if m == nil {
			continue
		}
		name := m[1]
		if name != lfs && !searched {
			out, _ := c.Run(ctx, "grep", "-h", "--no-color", "--no-recurse-submodules", "-F", "filter=", "HEAD", "--", ":(glob)**/.gitattributes") // It fails if there is none.
			used, searched = matches(filterAttribute, out), true
		}
		var text string
		if name != lfs && slices.Contains(used, name) {
			text = settingText(s.Key, s.Value) + settingText("rondo.filter", name)
		} else {
			for _, key := range []string{"clean", "smudge", "process", "required"} {
				text += settingText("filter."+name+"."+key, "")
			}
		}
		if ours += text; name != lfs { // A role may run git lfs pull.
			roles += text
		}
	}
	return ours, roles
}

func isAttributes(file string) bool { return path.Base(file) == ".gitattributes" }

func (r *repo) runsFilter(name string) bool {
	return strings.Contains(disk.Text(r.path("filters")), settingText("rondo.filter", name))
}

// noteFilters says which filters of the files do not run, and reports whether there are any at all.
func (w *Copy) noteFilters(entries []git.Entry) (filtered bool) {
	for _, e := range entries {
		if !isAttributes(e.Path) || !strings.HasPrefix(e.Mode, "100") {
			continue
		}
		for _, name := range matches(filterAttribute, disk.Text(filepath.Join(w.Root, e.Path))) {
			switch filtered = true; {
			case name == lfs:
				w.note("Git LFS files are pointers in this copy; a role that needs their content can run: git lfs pull")
			case !w.repo.runsFilter(name):
				w.note(fmt.Sprintf("files with the filter %q are as git stores them, since the worker's own checkout does not run that filter", name))
			}
		}
	}
	return filtered
}

// siftFiltered drops the files that a role only pulled from Git LFS, and makes them pointers
// again. It notes the others whose filter does not run.
func (w *Copy) siftFiltered(ctx context.Context, written []string) ([]string, error) {
	w.Filtered = w.Filtered || slices.ContainsFunc(written, isAttributes)
	if !w.Filtered || len(written) == 0 {
		return written, nil
	}
	out, err := w.tree.Feed(ctx, git.Join(written), "check-attr", "-z", "--stdin", "filter")
	pulled := map[string]bool{}
	var raw []string
	for f := git.Split(out); len(f) >= 3; f = f[3:] {
		switch file, filter := f[0], f[2]; {
		case filter == "unspecified" || filter == "unset" || filter == "set" || w.repo.runsFilter(filter):
		case filter == lfs && w.pulled(ctx, file):
			pulled[file] = true
		default:
			raw = append(raw, fmt.Sprintf("%s (%s)", file, filter))
		}
	}
	if len(raw) > 0 {
		w.note("recorded byte for byte, without their filter; to apply it on a branch, run git add --renormalize on: " + list(raw))
	}
	if err == nil {
		err = w.rewrite(ctx, slices.Collect(maps.Keys(pulled)))
	}
	return slices.DeleteFunc(written, func(p string) bool { return pulled[p] }), err
}

// lfsFiles returns those of the files that Git LFS keeps, or none if git cannot tell.
func lfsFiles(ctx context.Context, r git.Repo, files []string) (kept []string) {
	if len(files) == 0 {
		return nil
	}
	out, _ := r.Feed(ctx, git.Join(files), "check-attr", "-z", "--stdin", "filter")
	for f := git.Split(out); len(f) >= 3; f = f[3:] {
		if f[2] == lfs {
			kept = append(kept, f[0])
		}
	}
	return kept
}

// pulled reports whether a file has the content that its Git LFS pointer names.
func (w *Copy) pulled(ctx context.Context, file string) bool {
	const maxPointer = 1024
	name := w.at.commit + ":" + file
	var size int
	if out, err := w.repo.Run(ctx, "cat-file", "-s", name); err != nil {
		return false
	} else if _, err := fmt.Sscan(out, &size); err != nil || size > maxPointer {
		return false
	}
	pointer, err := w.repo.Run(ctx, "cat-file", "blob", name)
	if info, statErr := os.Lstat(filepath.Join(w.Root, file)); err != nil || statErr != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(filepath.Join(w.Root, file))
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return err == nil && strings.Contains(pointer, fmt.Sprintf("\noid sha256:%x\n", sum.Sum(nil)))
}
