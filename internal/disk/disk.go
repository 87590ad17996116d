// Package disk has the questions about files that package os answers only in several calls.
package disk

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// Exists reports whether there is anything at path, if only a broken link.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsFile is false for a pipe or a device too, whose reading may never end.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Same reports whether two paths lead to one file.
func Same(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Text is for callers to whom a file that cannot be read is an empty one.
func Text(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// Within reports whether path is in root once links are followed. With an error, which says why
// they cannot be, it goes by the text of the two.
func Within(root, path string) (bool, error) {
	target, err := filepath.EvalSymlinks(path)
	if err == nil {
		path = target
		root, _ = filepath.EvalSymlinks(root) // Rel fails without it.
	}
	relative, unrelated := filepath.Rel(root, path)
	return unrelated == nil && filepath.IsLocal(relative), err
}

// Replace writes a private file that others may be reading or replacing. If durable is set, it
// waits for the disk.
func Replace(path, content string, durable bool) error {
	file, err := os.CreateTemp(filepath.Dir(path), "new-")
	if err != nil {
		return err
	}
	if _, err = file.WriteString(content); err == nil && durable {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// Executable names this very program, on Linux even after an upgrade has replaced its file.
func Executable() (string, error) {
	const self = "/proc/self/exe"
	if _, err := os.Stat(self); err == nil && runtime.GOOS == "linux" {
		return self, nil
	}
	return os.Executable()
}
