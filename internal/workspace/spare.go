package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/internal/git"
	"github.com/rondo/rondo/schemas"
)

// A spare is the copy of a finished thread, with all of that thread's work removed. A new
// thread begins with one if it can, so that git writes only the files that differ.
const (
	maxSpares = 2
	// minSpareFiles is where a spare begins to save more time than it costs.
	minSpareFiles = 1000
)

// sparePrefix tells the spares of this worker's folder, which are likely of the same repository.
func (c Cache) sparePrefix() string {
	folder, _ := filepath.Abs(c.Folder) // Any spare gives the right files.
	return boot + schemas.Inline(folder).Hash()[:8] + "-"
}

// takeSpare moves one to dir, and reports whether there was any. Only one taker's rename succeeds.
func (c Cache) takeSpare(dir string) bool {
	for _, spare := range children(filepath.Join(c.Dir, "spares")) {
		if strings.HasPrefix(filepath.Base(spare), c.sparePrefix()) && os.Rename(spare, dir) == nil {
			return true
		}
	}
	return false
}

// makeSpare turns the copy in a place that the caller holds into one, if that pays.
func (c Cache) makeSpare(ctx context.Context, dir string) error {
	r := &repo{Repo: bare(filepath.Join(filepath.Dir(dir), "repo"))}
	first, known := r.recall(schemas.FirstFiles)
	root := filepath.Join(dir, "files")
	if !known || !strings.HasPrefix(filepath.Base(filepath.Dir(dir)), boot) || !realFolder(dir, "files") {
		return nil
	}
	tree := r.workTree(root, filepath.Join(dir, "index"))
	if entries, err := tree.Index(ctx); err != nil || len(entries) < minSpareFiles {
		return err
	}
	// From here on, the thread cannot use the copy again.
	for _, name := range []string{"ready", "contents", "head", "head-index"} {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	if _, err := tree.Run(ctx, "read-tree", "--reset", "-u", "--no-recurse-submodules", first.head); err != nil {
		return err
	}
	if _, err := tree.Run(ctx, "clean", "-ffdxq"); err != nil {
		return err
	}
	entries, err := tree.Index(ctx)
	if err != nil || r.conversions(entries) != disk.Text(filepath.Join(dir, "conversions")) {
		return err
	}
	// Git cleans neither its own folders nor those of submodules.
	links := gitlinks(entries)
	err = filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		within, _ := filepath.Rel(root, path)
		if _, link := links[filepath.ToSlash(within)]; err != nil || !link && !strings.EqualFold(d.Name(), ".git") {
			return err
		}
		if err := removeAll(path); err != nil || !d.IsDir() {
			return err
		}
		return filepath.SkipDir
	})
	if err != nil {
		return err
	}
	spare, err := c.move(dir, "spares", c.sparePrefix())
	return errors.Join(err, os.Chtimes(spare, time.Now(), time.Now()))
}

// conversions names all that makes git write a file otherwise than it is stored.
func (r *repo) conversions(entries []git.Entry) string {
	all := disk.Text(r.path("filters"))
	for _, e := range entries {
		if isAttributes(e.Path) {
			all += e.ID + e.Path + "\x00"
		}
	}
	return schemas.Inline(all).Hash()
}
