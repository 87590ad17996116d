//go:build unix && !linux

package tree

import (
	"os"
	"syscall"
	"time"
)

func executable() (string, error) { return os.Executable() }

func dieWithParent(*syscall.SysProcAttr) {}

func lowestPID(int, time.Time) int { return 0 }
