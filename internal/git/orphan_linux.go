package git

import "syscall"

// endWithParent keeps the git of a killed worker from writing in a copy that another has taken.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGTERM }
