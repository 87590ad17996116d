package mcp

import (
	"os"
	"syscall"
	"time"
)

// changeTime returns when a file was last written or made. A copy keeps the first
// of those times, and gets a new second one.
func changeTime(path string) (time.Time, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return time.Time{}, err
	}
	times, _ := info.Sys().(*syscall.Win32FileAttributeData)
	return time.Unix(0, max(times.LastWriteTime.Nanoseconds(), times.CreationTime.Nanoseconds())), nil
}
