package bus

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/rondo/rondo/internal/disk"
)

// unsynced reports whether a stream is one that may not wait for the disk. A power cut may leave
// any of its files incomplete, its settings too. That is no damage, since all that it holds is made again.
func unsynced(stream string) bool {
	return strings.HasSuffix(stream, "_QUEUE") || strings.HasSuffix(stream, "_CLAIMS") || strings.HasSuffix(stream, "_INDEX")
}

// removeTornConsumers removes the consumers of a stream whose settings a power cut has lost. The
// server would warn of them at every start, and never write those settings again.
func removeTornConsumers(stream string) {
	entries, _ := os.ReadDir(filepath.Join(stream, "obs")) // Only the queue has any.
	for _, entry := range entries {
		dir := filepath.Join(stream, "obs", entry.Name())
		if !json.Valid([]byte(disk.Text(filepath.Join(dir, settingsFile)))) || disk.Text(filepath.Join(dir, "meta.sum")) == "" {
			_ = os.RemoveAll(dir) // If it stays, so does the warning.
		}
	}
}
