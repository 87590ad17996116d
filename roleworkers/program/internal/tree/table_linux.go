package tree

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// executable is right even after an upgrade has replaced the file.
func executable() (string, error) {
	const self = "/proc/self/exe"
	if _, err := os.Stat(self); err != nil {
		return os.Executable()
	}
	return self, nil
}

// dieWithParent covers the program itself if the watchdog dies with the worker.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// lowestPID spares a short step from reading about every process of the
// machine. Pids are given out in order, and cannot go full circle in a second.
func lowestPID(leader int, started time.Time) int {
	if time.Since(started) > time.Second {
		return 0
	}
	load := strings.Fields(read("/proc/loadavg"))
	if len(load) < 5 || number(load[4]) < leader {
		return 0
	}
	return leader
}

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
		// The fields are counted from the command's name, which may hold anything.
		stat := read("/proc/" + name + "/stat")
		f := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
		const state, parent, group, session, threads, born = 0, 1, 2, 3, 17, 19
		if len(f) <= born || (strings.ContainsAny(f[state], "ZX") && number(f[threads]) <= 1) {
			continue
		}
		table = append(table, process{pid, number(f[parent]), number(f[group]), number(f[session]), f[born]})
	}
	return table, true
}

func environment(pid int) string { return read("/proc/" + strconv.Itoa(pid) + "/environ") }

// read gives nothing for a process that has ended or is another user's.
func read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func number(s string) int {
	n, _ := strconv.Atoi(s)
	return n
}
