package mcp

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// fileClockStep is how far a file's times can lag behind the clock: one tick of the
// kernel's.
const fileClockStep = 10 * time.Millisecond

// changed reports whether path may lead to other text than it did at s.Since. Call
// it after reading the file.
func (s *server) changed(path string) bool {
	recent := func(path string) bool {
		at, err := changeTime(path)
		return err != nil || !at.Before(s.Since)
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil || recent(target) || recent(path) {
		return true
	}
	// A folder's own time also changes with each entry, so it cannot show a move.
	dir := filepath.Dir(path)
	then, saved := s.savedFolders[dir]
	now, _ := os.Stat(dir)
	return saved && !os.SameFile(now, then)
}

// savedFolders returns, by path, the folders of saved workflows that an agent at
// work in dir could replace.
func savedFolders(dir string) map[string]fs.FileInfo {
	found := map[string]fs.FileInfo{}
	for _, name := range []string{".rondo", ".claude", ".pi"} {
		folder := filepath.Join(dir, name, "workflows")
		found[folder], _ = os.Stat(folder) // Most do not exist.
	}
	return found
}
