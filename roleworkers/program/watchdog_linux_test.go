package program_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/roleworkers/program"
)

// A worker is this test, run again in a process that can be killed.
type worker struct {
	*exec.Cmd
	t *testing.T
}

// startWorker runs script in several goroutines, again and again.
func startWorker(t *testing.T, goroutines int, script string) worker {
	testenv.Need(t, "setsid")
	if os.Getenv("TEST_WORKER") != "" {
		ctx := patient(t)
		var running sync.WaitGroup
		for range goroutines {
			running.Go(func() {
				for ctx.Err() == nil {
					_, _ = program.Command{Argv: sh(script), Stdin: new(bytes.Buffer)}.Run(ctx)
				}
			})
		}
		running.Wait()
		t.Fatal("the worker was not killed")
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	w := worker{exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$"), t}
	w.Dir, w.Stdout, w.Stderr = t.TempDir(), new(bytes.Buffer), new(bytes.Buffer)
	w.Env = append(os.Environ(), "TEST_WORKER=1")
	w.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := w.Start(); err != nil {
		t.Fatal(err)
	}
	return w
}

// family returns the worker and all that it started, which share its folder.
func (w worker) family() (pids []int) {
	dir, _ := filepath.EvalSymlinks(w.Dir)
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if cwd, _ := os.Readlink(link); cwd == dir {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func (w worker) watchdog(other int) (pid int) {
	testenv.Until(w.t, "a watchdog", func() bool {
		return slices.ContainsFunc(w.family(), func(candidate int) bool {
			pid = candidate
			argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			return pid != other && bytes.HasPrefix(argv, []byte("role-watchdog"))
		})
	})
	return pid
}

// kill sends KILL to the worker or, with sign -1, to its group.
func (w worker) kill(sign int) {
	if err := syscall.Kill(sign*w.Process.Pid, syscall.SIGKILL); err != nil {
		w.t.Fatal(err)
	}
	_ = w.Wait()
	testenv.Until(w.t, "the programs and the watchdog to end", func() bool { return len(w.family()) == 0 })
}

const bigFamily = `cat; trap '' TERM; env -i sleep 300 & (setsid env -i sleep 300 &); setsid sh -c 'echo $$ >child; exec sleep 300' & wait`

func TestProgramsDieWithTheWorker(t *testing.T) {
	for _, sign := range []int{1, -1} {
		w := startWorker(t, 1, bigFamily)
		if child := pidIn(t, w.Dir, "child"); !slices.Contains(w.family(), child) {
			t.Fatal("the test cannot see the worker's programs")
		}
		w.kill(sign)
	}
}

func TestProgramsDieWithAWorkerThatIsStartingThem(t *testing.T) {
	for i := range 12 {
		w := startWorker(t, 8, `setsid sleep 300 >/dev/null 2>&1 & echo >>started`)
		testenv.Until(t, "programs to start", func() bool {
			started, _ := os.ReadFile(filepath.Join(w.Dir, "started"))
			return len(started) > 3*i
		})
		w.kill(1 - i%2*2)
	}
}

func TestAKilledWatchdogIsReplaced(t *testing.T) {
	w := startWorker(t, 1, `setsid sh -c 'echo $$ >child; exec sleep 300' & wait`)
	pidIn(t, w.Dir, "child")
	first := w.watchdog(0)
	for _, fd := range []int{1, 2} {
		if file, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", first, fd)); file != os.DevNull {
			t.Errorf("the watchdog holds %s open", file)
		}
	}
	if err := syscall.Kill(first, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	w.watchdog(first)
	w.kill(-1)
}

func TestADaemonThatIsStillStartingIsStopped(t *testing.T) {
	testenv.Need(t, "setsid")
	w := worker{&exec.Cmd{Dir: t.TempDir()}, t}
	for i := range 60 {
		script := []string{"setsid sleep 300 >/dev/null 2>&1 &", "setsid -f sleep 300 >/dev/null 2>&1"}[i%2]
		if _, err := (program.Command{Argv: sh(script), Dir: w.Dir}).Run(patient(t)); err != nil {
			t.Fatal(err)
		}
	}
	testenv.Until(t, "the daemons to end", func() bool { return len(w.family()) == 0 })
}
