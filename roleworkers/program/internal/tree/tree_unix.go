//go:build unix

package tree

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// markVar lists the marks of every tree that a process is in: a role may itself
// be a worker.
const markVar = "RONDO_TREE"

// killWait bounds the wait for processes that KILL cannot end at once, such as
// one that is stuck on a network disk.
const killWait = 5 * time.Second

// A mark is inherited by all that a program starts. With a tree of 0 it stands
// for every tree of the worker.
type mark struct{ worker, tree uint32 }

// The top bit is clear, as some tools take a resource limit for a signed number.
var thisWorker = rand.Uint32N(1<<31-1) + 1

var trees atomic.Uint32

func (m mark) String() string {
	if m.tree == 0 {
		return fmt.Sprintf("w%08x-", m.worker)
	}
	return fmt.Sprintf("w%08x-%d;", m.worker, m.tree)
}

func (m mark) carriedBy(pid int) bool {
	stamp := stampOf(pid)
	return stamp == m || m.tree == 0 && stamp.worker == m.worker || strings.Contains(environment(pid), m.String())
}

// Inside reports whether this process or an ancestor carries any worker's mark.
func Inside() bool {
	table, _ := processes(0)
	parents := map[int]int{}
	for _, p := range table {
		parents[p.pid] = p.parent
	}
	for pid := os.Getpid(); pid > 1; pid = parents[pid] {
		if stampOf(pid).worker != 0 || strings.Contains(environment(pid), markVar+"=w") {
			return true
		}
	}
	return false
}

// A Tree is a program with all that it has started.
type Tree struct {
	leader  int
	mark    mark
	started time.Time
}

// Start starts cmd as the root of a tree, which the caller must Stop. The
// calling goroutine must stay locked to its thread until then, because Linux
// takes the end of that thread for the parent's death.
func Start(cmd *exec.Cmd) (*Tree, error) {
	// The watchdog comes first, so that it can find the program by its mark if
	// we die before we have named it.
	if err := dog.ensure(); err != nil {
		return nil, err
	}
	t := &Tree{mark: mark{thisWorker, max(trees.Add(1), 1)}, started: time.Now()}
	cmd.Env = append(cmd.Environ(), markVar+"="+os.Getenv(markVar)+t.mark.String())
	// A session has no terminal, so a prompt on /dev/tty fails at once. In a
	// mere process group it would suspend the program for ever.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	t.leader = cmd.Process.Pid
	t.mark.stamp(t.leader)
	dog.watch(t.leader)
	return t, nil
}

// Guard replaces the watchdog if something has killed it. Call it now and then.
func (t *Tree) Guard() { _ = dog.ensure() }

// Stop ends what is left of the tree, allowing it grace to end by itself after
// TERM.
func (t *Tree) Stop(grace time.Duration) {
	defer dog.forget(t.leader)
	s := search{mark: t.mark, leaders: map[int]bool{t.leader: true}, floor: func() int { return lowestPID(t.leader, t.started) }}
	found := s.find()
	if len(found) > 0 && grace > 0 {
		s.signal(found, syscall.SIGTERM)
		s.signal(found, syscall.SIGCONT) // A suspended process cannot act on TERM.
		deadline := time.Now().Add(grace)
		for pause := time.Millisecond; len(found) > 0 && time.Now().Before(deadline); pause = min(2*pause, 100*time.Millisecond) {
			time.Sleep(pause)
			found = s.find()
		}
	}
	s.kill(found)
}

// A process is a live entry of the process table.
type process struct {
	pid, parent, group, session int
	// born tells this process from a later one with its pid.
	born string
}

// A search finds the members of one or more trees.
type search struct {
	mark    mark
	leaders map[int]bool
	// floor returns a pid below which there is no member.
	floor func() int
	// known keeps a member that only its parent gave away, once that has died.
	known map[int]string
}

// find looks twice before it reports nothing: a daemon forks and exits, and one
// scan can come too late for the parent and too early for the child.
func (s *search) find() []process {
	if found := s.scan(); len(found) > 0 {
		return found
	}
	return s.scan()
}

func (s *search) scan() []process {
	table, ok := processes(s.floor())
	if !ok {
		return s.groups()
	}
	var found []process
	children := map[int][]process{}
	for _, p := range table {
		born, known := s.known[p.pid]
		if (known && born == p.born) || s.leaders[p.session] || s.leaders[p.group] || s.mark.carriedBy(p.pid) {
			found = append(found, p)
		} else {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	s.known = map[int]string{}
	for i := 0; i < len(found); i++ {
		s.known[found[i].pid] = found[i].born
		found = append(found, children[found[i].pid]...)
		delete(children, found[i].pid)
	}
	return found
}

// groups is all that can be found where there is no process table to read.
func (s *search) groups() []process {
	var found []process
	for leader := range s.leaders {
		if syscall.Kill(-leader, 0) == nil {
			found = append(found, process{pid: leader, group: leader})
		}
	}
	return found
}

// signal sends sig once to each member: many programs take a second TERM as an
// order to skip their clean-up.
func (s *search) signal(found []process, sig syscall.Signal) {
	for leader := range s.leaders {
		_ = syscall.Kill(-leader, sig)
	}
	for _, p := range found {
		if !s.leaders[p.group] {
			_ = syscall.Kill(p.pid, sig)
		}
	}
}

// kill repeats until nothing is found, since a member may fork meanwhile.
func (s *search) kill(found []process) {
	s.signal(found, syscall.SIGKILL)
	deadline := time.Now().Add(killWait)
	for pause := time.Millisecond; len(found) > 0 && time.Now().Before(deadline); pause = min(2*pause, 100*time.Millisecond) {
		time.Sleep(pause)
		if found = s.find(); len(found) > 0 {
			s.signal(found, syscall.SIGKILL)
		}
	}
}
