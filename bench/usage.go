package main

import (
	"fmt"
	"os/exec"
	"slices"

	"github.com/prometheus/procfs"
)

const megabyte = 1e6

// A usage is what some processes and their children have taken so far.
type usage struct {
	cpuSeconds float64
	// memory counts a shared page once, which matters for PostgreSQL.
	memory float64
	// peak adds up the most that each process has had resident.
	peak float64
}

func usageOf(cmds ...*exec.Cmd) (u usage, err error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return u, fmt.Errorf("the benchmark needs Linux's /proc: %w", err)
	}
	for _, p := range all {
		stat, err := p.Stat()
		if err != nil || !slices.ContainsFunc(cmds, func(c *exec.Cmd) bool { return c.Process.Pid == p.PID || c.Process.Pid == stat.PPID }) {
			continue
		}
		u.cpuSeconds += stat.CPUTime()
		status, _ := p.NewStatus() // A child that has just ended takes nothing.
		u.peak += float64(status.VmHWM)
		if maps, err := p.ProcSMapsRollup(); err == nil {
			u.memory += float64(maps.Pss)
		} else { // Another user's process.
			u.memory += float64(status.RssAnon)
		}
	}
	return u, nil
}
