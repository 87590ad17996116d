package tree

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const zombie = 5 // SZOMB in sys/proc.h

func processes(int) ([]process, bool) {
	list, err := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid())
	if err != nil {
		return nil, false
	}
	var table []process
	for i := range list {
		p := &list[i]
		pid := int(p.Proc.P_pid)
		if pid < 2 || p.Proc.P_stat == zombie {
			continue
		}
		session, _ := unix.Getsid(pid)
		table = append(table, process{pid, int(p.Eproc.Ppid), int(p.Eproc.Pgid), session, fmt.Sprint(p.Proc.P_starttime.Nano())})
	}
	return table, true
}

func environment(pid int) string {
	data, _ := unix.SysctlRaw("kern.procargs2", pid)
	return string(data)
}
