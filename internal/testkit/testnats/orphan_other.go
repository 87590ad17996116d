//go:build unix && !linux

package testnats

import "syscall"

func attributes() *syscall.SysProcAttr { return nil }
