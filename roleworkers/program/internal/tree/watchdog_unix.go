//go:build unix

package tree

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/rondo/rondo/internal/disk"
)

const watchdogName = "role-watchdog"

// The watchdog is this same executable under another name. It takes over in an
// init so that a program that imports Rondo, or a test, needs no line in main.
func init() {
	if len(os.Args) == 2 && os.Args[0] == watchdogName {
		signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
		if worker, err := strconv.ParseUint(os.Args[1], 10, 31); err == nil && worker > 0 {
			outlive(os.Stdin, mark{worker: uint32(worker)})
		}
		syscall.Exit(0)
	}
}

// outlive kills the worker's trees when its pipe closes. Until then each line
// names a leader that has started or, negated, one whose tree has ended.
func outlive(worker io.Reader, all mark) {
	s := search{mark: all, leaders: map[int]bool{}, floor: func() int { return 0 }}
	for lines := bufio.NewScanner(worker); lines.Scan(); {
		if pid, _ := strconv.Atoi(lines.Text()); pid > 1 {
			s.leaders[pid] = true
		} else {
			delete(s.leaders, -pid)
		}
	}
	s.kill(s.find())
	// A process in the middle of an exec shows no environment. That includes a
	// program that the worker was just starting, as its exec closed our pipe.
	clear(s.leaders)
	time.Sleep(50 * time.Millisecond)
	s.kill(s.find())
}

// A watchdog is the worker's end of the pipe to the watchdog process.
type watchdog struct {
	mu      sync.Mutex
	cmd     *exec.Cmd
	pipe    io.WriteCloser
	leaders map[int]bool
}

var dog = watchdog{leaders: map[int]bool{}}

func (w *watchdog) ensure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.tell(0)
}

// watch and forget drop a failure to replace the watchdog: the next ensure
// tries again, and names every leader.

func (w *watchdog) watch(leader int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.leaders[leader] = true
	_ = w.tell(leader)
}

func (w *watchdog) forget(leader int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.leaders, leader)
	_ = w.tell(-leader)
}

func (w *watchdog) tell(n int) error {
	if w.cmd != nil {
		if _, err := fmt.Fprintln(w.pipe, n); err == nil {
			return nil
		}
		_ = w.cmd.Process.Kill()
		_ = w.cmd.Wait()
		w.cmd = nil
	}
	if err := w.start(); err != nil {
		// Not wrapped, or the caller would take it for a fault of its program.
		return fmt.Errorf("cannot start the watchdog that stops programs if this worker dies: %s", err.Error())
	}
	return nil
}

func (w *watchdog) start() error {
	self, err := disk.Executable()
	if err != nil {
		return err
	}
	// Its own session saves it from a kill of the worker's group. It gets no
	// output, so whoever reads the worker's does not wait for it.
	cmd := &exec.Cmd{Path: self, Args: []string{watchdogName, fmt.Sprint(thisWorker)}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	w.cmd, w.pipe = cmd, pipe
	for leader := range w.leaders {
		if _, err := fmt.Fprintln(pipe, leader); err != nil {
			return err
		}
	}
	return nil
}
