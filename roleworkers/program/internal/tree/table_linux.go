package tree

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rondo/rondo/internal/disk"
)

// dieWithParent covers the program itself if the watchdog dies with the worker.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// stamp writes the mark a second time, for daemons such as nginx and Redis that
// overwrite their environment. RLIMIT_LOCKS is inherited, and Linux has ignored
// it since 2.4. It cannot replace the variable: a child that is started at the
// program's first instant may come before the stamp.
func (m mark) stamp(pid int) {
	limit := unix.Rlimit{Cur: uint64(m.worker)<<32 | uint64(m.tree), Max: unix.RLIM_INFINITY}
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &limit, nil)
}

// stampOf returns the zero mark for a process that has none.
func stampOf(pid int) mark {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) != nil || limit.Cur>>63 != 0 { // Unlimited has all bits set.
		return mark{}
	}
	return mark{uint32(limit.Cur >> 32), uint32(limit.Cur)}
}

// lowestPID spares a short step from reading about every process of the
// machine. Pids are given out in order, and cannot go full circle in a second.
func lowestPID(leader int, started time.Time) int {
	if time.Since(started) > time.Second {
		return 0
	}
	load := strings.Fields(disk.Text("/proc/loadavg"))
	if len(load) < 5 || number(load[4]) < leader {
		return 0
	}
	return leader
}

// processes leaves out one that has ended or is another user's, since its files cannot be read.
func processes(floor int) ([]process, bool) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, false
	}
	defer func() { _ = dir.Close() }()
	names, err := dir.Readdirnames(-1)
	if err != nil || len(names) == 0 {
		return nil, false
	}
	var table []process
	for _, name := range names {
		pid := number(name)
		if pid < max(floor, 2) {
			continue
		}
		f := stat(pid)
		if f == nil || (strings.ContainsAny(f[state], "ZX") && number(f[threads]) <= 1) {
			continue
		}
		table = append(table, process{pid, number(f[parent]), number(f[group]), number(f[session]), f[born]})
	}
	return table, true
}

// Places in the result of stat.
const state, parent, group, session, threads, born, memory, codeStart = 0, 1, 2, 3, 17, 19, 20, 23

// stat returns the fields after the command's name, which may hold anything.
func stat(pid int) []string {
	line := disk.Text("/proc/" + strconv.Itoa(pid) + "/stat")
	if f := strings.Fields(line[strings.LastIndexByte(line, ')')+1:]); len(f) > codeStart {
		return f
	}
	return nil
}

// environment waits for a process that is in the middle of an exec, since that
// shows none.
func environment(pid int) string {
	path := "/proc/" + strconv.Itoa(pid) + "/environ"
	for range 100 {
		if data, err := os.ReadFile(path); err != nil || len(data) > 0 {
			return string(data)
		}
		if f := stat(pid); f == nil || f[memory] == "0" || f[codeStart] != "0" {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return disk.Text(path)
}

func number(s string) int {
	n, _ := strconv.Atoi(s)
	return n
}
