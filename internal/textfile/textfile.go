// Package textfile reads files that people wrote. It stands apart from package text,
// which the packages that do no I/O use.
package textfile

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// Read returns a file as text.Decode does. It refuses one of more than limit
// bytes, a whole number of MiB, without reading the rest.
func Read(path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(data) > limit {
		return "", fmt.Errorf("%s: the file is %w of %d MiB", path, schemas.ErrLimit, limit>>20)
	}
	return text.Decode(path, data)
}

// Roots returns the folders in which a project's settings are looked for: each of
// dirs and those above it, and then the home folder.
func Roots(dirs ...string) (all []string) {
	for _, from := range dirs {
		for dir, err := filepath.Abs(from); err == nil && !slices.Contains(all, dir); dir = filepath.Dir(dir) {
			all = append(all, dir)
		}
	}
	if home, err := os.UserHomeDir(); err == nil && !slices.Contains(all, home) {
		all = append(all, home)
	}
	return all
}
