package workspace

import "syscall"

func bootID() string {
	id, _ := syscall.Sysctl("kern.bootsessionuuid") // Without it, all boots are taken for one.
	return id
}
