//go:build unix && !linux

package tree

import (
	"syscall"
	"time"
)

func dieWithParent(*syscall.SysProcAttr) {}

func lowestPID(int, time.Time) int { return 0 }

func (mark) stamp(int) {}

func stampOf(int) mark { return mark{} }
