//go:build unix

package mcp

import (
	"time"

	"golang.org/x/sys/unix"
)

// changeTime returns when a file or link was last written, renamed or linked. Unlike
// the modification time, a program cannot set it back.
func changeTime(path string) (time.Time, error) {
	var stat unix.Stat_t
	err := unix.Lstat(path, &stat)
	return time.Unix(stat.Ctim.Unix()), err
}
