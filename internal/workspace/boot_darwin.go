package workspace

import "syscall"

func bootID() string {
	id, _ := syscall.Sysctl("kern.bootsessionuuid") // bootName allows for none.
	return id
}
