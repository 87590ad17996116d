package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// realFolder reports whether a path with slashes leads to a folder in root through no link.
func realFolder(root, path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		root = filepath.Join(root, name)
		if info, err := os.Lstat(root); err != nil || !info.IsDir() {
			return false
		}
	}
	return true
}

// copyIndex keeps the index's time, by which git knows which files it must read to compare.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, data, 0o666), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// removeAll also removes folders that were made read-only, as Go's module cache is.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
