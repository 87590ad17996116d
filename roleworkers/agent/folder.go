package agent

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/disk"
)

const maxInstructionFile = 1 << 20

var imported = regexp.MustCompile(`(?:^|\s)@(\S*\w)`)

// folders returns the run's folder and those above it, outermost first.
func (r *run) folders() (dirs []string) {
	dir, err := filepath.Abs(r.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		r.abort = err
	}
	for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	slices.Reverse(dirs)
	return dirs
}

// folder returns the run's own, with no link in its path.
func (r *run) folder() string {
	dirs := r.folders()
	return dirs[len(dirs)-1]
}

// folderFiles returns, by path, the files with these names in the run's folders,
// but for the user's own in the home folder.
func (r *run) folderFiles(names ...string) map[string]string {
	files := map[string]string{}
	home, _ := os.UserHomeDir()
	for _, dir := range r.folders() {
		for _, name := range names {
			if path := filepath.Join(dir, name); disk.IsFile(path) && dir != home {
				files[path] = disk.Text(path) // What Rondo cannot read, the agent cannot either.
			}
		}
	}
	return files
}

// instructions collects files such as CLAUDE.md, which an agent skips when it is
// told to ignore a folder's settings.
type instructions struct {
	text strings.Builder
	seen []string
}

// addFolders reads from each folder what patterns match. A pattern "a|b" means b
// only where there is no a. No link or import leads out of its folder.
func (in *instructions) addFolders(dirs []string, patterns ...string) {
	for _, dir := range dirs {
		if root, err := os.OpenRoot(dir); err == nil {
			in.add(root.FS(), dir, patterns...)
			_ = root.Close()
		}
	}
}

func (in *instructions) add(files fs.FS, dir string, patterns ...string) {
	for _, pattern := range patterns {
		var names []string
		for choice := range strings.SplitSeq(pattern, "|") {
			if names == nil {
				names, _ = fs.Glob(files, choice)
			}
		}
		for _, name := range names {
			in.addFile(files, dir, name)
		}
	}
}

func (in *instructions) addFile(files fs.FS, dir, name string) {
	if info, err := fs.Stat(files, name); err != nil || !info.Mode().IsRegular() || info.Size() > maxInstructionFile {
		return
	}
	data, err := fs.ReadFile(files, name)
	if err != nil || slices.Contains(in.seen, string(data)) {
		return
	}
	in.seen = append(in.seen, string(data))
	fmt.Fprintf(&in.text, "Instructions from %s:\n\n%s\n\n", filepath.Join(dir, name), data)
	for _, m := range imported.FindAllSubmatch(data, -1) {
		in.addFile(files, dir, path.Join(path.Dir(name), string(m[1])))
	}
}
