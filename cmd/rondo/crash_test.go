//go:build unix

package main

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/schemas"
)

// gone reports whether a process has ended, reaped or not.
func gone(pid int) bool {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return syscall.Kill(pid, 0) != nil || err == nil && strings.Contains(string(stat), ") Z ")
}

// holdAtB starts a run whose second role waits while the file "hold" exists.
func (s *sandbox) holdAtB() (run *process, id string) {
	s.write("hold", "")
	run = s.spawn("run", s.line("run: [role]", "run: [role, hold=hold]", "run: [role]"), "--json")
	s.awaitCalls(2)
	id = s.calls()[0].Thread
	s.until("its output", func() bool { return strings.Contains(s.thread(0, "show", id).Steps[1].Output, "holding") })
	return run, id
}

func TestHoweverARunStopsItResumes(t *testing.T) {
	// Under nohup rondo would inherit that SIGHUP is ignored, unless this process handles it.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	t.Cleanup(func() { signal.Stop(hangups) })
	for _, c := range []struct {
		signal syscall.Signal
		code   int
		state  string
	}{
		{syscall.SIGINT, 130, "cancelled  done skipped"},
		{syscall.SIGTERM, 3, "paused interrupted done queued"},
		{syscall.SIGHUP, 3, "paused interrupted done queued"},
		{syscall.SIGKILL, -1, "paused interrupted done queued"},
	} {
		t.Run(c.signal.String(), func(t *testing.T) {
			s := newSandbox(t)
			run, id := s.holdAtB()
			s.rondo(2, "resume", id).says("another process is running it")
			run.signal(c.signal)
			run.finish(c.code)
			s.until("the role to end", func() bool { return gone(s.calls()[1].PID) })
			thread := s.thread(0, "show", id)
			s.equal(string(thread.Status)+" "+string(thread.Reason)+" "+statuses(thread), c.state)
			s.equal(s.list()[0].Status, thread.Status)
			if c.signal != syscall.SIGKILL {
				s.contains(s.text("show", id, "--step", "2"), "holding")
			}
			s.remove("hold")
			thread = s.thread(0, "resume", id)
			s.equal(chain(thread), "a b c")
			s.equal(thread.Steps[1].Attempts, 1)
			s.equal(s.called(), "a b b c")
		})
	}
}

func TestCancelFromAnotherProcess(t *testing.T) {
	s := newSandbox(t)
	run, id := s.holdAtB()
	s.rondo(0, "cancel", id)
	s.equal(statuses(run.finish(130).thread()), "done skipped")
}

func TestOfTwoResumesOneWins(t *testing.T) {
	s := newSandbox(t)
	run, id := s.holdAtB()
	run.kill()
	winner, loser := s.spawn("resume", id), s.spawn("resume", id)
	select {
	case <-winner.done:
		winner, loser = loser, winner
	case <-loser.done:
	}
	loser.finish(2)
	s.remove("hold")
	winner.finish(0)
	s.equal(s.called(), "a b b c")
}

func TestARunOutlivesTheHostOfItsBus(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		t.Run(sig.String(), func(t *testing.T) {
			s := newSandbox(t)
			host, _ := s.in("host").holdAtB()
			guest, id := s.holdAtB()
			host.signal(sig)
			host.wait()
			s.equal(s.thread(0, "show", id).Status, schemas.Running)
			s.remove("hold")
			s.equal(chain(guest.finish(0).thread()), "a b c")
			s.equal(s.called(), "a b c")
		})
	}
}

// A kill costs at most the step that was running.
func TestKillsAtAnyMomentRepeatNoRecordedStep(t *testing.T) {
	s := newSandbox(t)
	const rounds = 24
	file := s.write("w.yaml", `name: count
roles: {a: {run: [role]}}
routes: {START: a, a: [{if: round == maxRounds, to: END}, {to: a}]}`)
	random := rand.New(rand.NewPCG(1, 2))
	recorded := 0
	for recorded < rounds-3 { // Three more calls must come, also if one result still waits in the queue.
		before := len(s.calls())
		run := s.spawn("run", file, "--key", "k", "--max-rounds", strconv.Itoa(rounds))
		s.awaitCalls(before + 3)
		time.Sleep(time.Duration(random.IntN(30_000)) * time.Microsecond) // This picks the moment; nothing waits on it.
		run.kill()
		for _, c := range s.calls()[before:] {
			if c.Step <= recorded {
				t.Fatalf("step %d ran again after %d were recorded", c.Step, recorded)
			}
		}
		now := s.thread(0, "show", s.onlyThread()).Round
		if last := s.calls()[len(s.calls())-1].Step; now < last-1 {
			t.Fatalf("step %d had begun, but only %d results are left", last, now)
		}
		recorded = now
	}
	s.equal(s.thread(0, "resume", s.onlyThread()).Round, rounds)
}

func TestAFullDiskIsAClearErrorAndLosesNothing(t *testing.T) {
	unshare := testenv.Need(t, "unshare")
	if exec.Command(unshare, "-rm", "true").Run() != nil {
		t.Skip("skipped: this test needs a mount namespace, for a small disk")
	}
	s := newSandbox(t)
	s.line("run: [role]", "run: [role, big=1500000]", "run: [role]")
	cmd := exec.Command(unshare, "-rm", "sh", "-c", `
		mkdir data && mount -t tmpfs -o size=1m tmpfs data || exit 9
		rondo run w.yaml --key k; echo "exit $?" >&2
		mount -o remount,size=64m data && rondo run w.yaml --key k --json`)
	cmd.Dir, cmd.Env = s.dir, s.env
	p := s.start(cmd).finish(0)
	p.says("disk is full", "exit 1")
	s.equal(chain(p.thread()), "a b c")
	s.equal(s.called(), "a b b c")
}
