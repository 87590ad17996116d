//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rondo/rondo/schemas"
)

func (s *sandbox) streamFile(stream, name string) string {
	return s.path(filepath.Join("data/bus/jetstream/$G/streams", stream, name))
}

func (s *sandbox) edit(path string, change func([]byte) []byte) (edited []byte) {
	s.Helper()
	data, err := os.ReadFile(path)
	s.must(err)
	edited = change(data)
	s.must(os.WriteFile(path, edited, 0o600))
	return edited
}

// threeThreads runs threads with the keys k0, k1 and k2, and kills the bus's host.
func (s *sandbox) threeThreads(roles ...string) (ids []string) {
	s.Helper()
	s.line(roles...)
	host, _ := s.serve()
	for i := range 3 {
		ids = append(ids, s.thread(0, "run", "w.yaml", "--key", fmt.Sprint("k", i)).ID)
	}
	s.list() // The index has seen them whole.
	host.kill()
	return ids
}

func (s *sandbox) damaged() (ids []string) {
	for _, t := range s.list() {
		if t.Reason == schemas.ReasonDamaged {
			ids = append(ids, t.ID)
		}
	}
	return ids
}

// recordsOf returns where each of a thread's records has its subject in a block.
func recordsOf(block []byte, id string) (offsets []int) {
	for at := 0; ; at++ {
		next := bytes.Index(block[at:], []byte("rondo.log."+id))
		if next < 0 {
			return offsets
		}
		at += next
		offsets = append(offsets, at)
	}
}

func TestDamageToTheLogIsNamedAndNothingIsPaidAgainUnasked(t *testing.T) {
	const lengthField, body = -21, 120 // from a record's subject
	flip := func(thread, record, offset int) func([]byte, []string) []byte {
		return func(block []byte, ids []string) []byte {
			records := recordsOf(block, ids[thread])
			block[records[(record+len(records))%len(records)]+offset] ^= 0x20
			return block
		}
	}
	for name, c := range map[string]struct {
		harm       func(block []byte, ids []string) []byte
		thread     int
		noManifest bool
		startLost  bool
		paidAgain  int
	}{
		"a bit of the first record":   {harm: flip(1, 0, body), thread: 1, startLost: true, paidAgain: 2},
		"a bit of a result":           {harm: flip(1, -2, body), thread: 1, paidAgain: 2},
		"a bit of the last record":    {harm: flip(2, -1, body), thread: 2, paidAgain: 1},
		"a bit of a record's length":  {harm: flip(0, -1, lengthField), thread: 0, paidAgain: 1},
		"a bit of a record's subject": {harm: flip(0, -1, 12), thread: 0, paidAgain: 1},
		"a bit, with no manifest":     {harm: flip(2, -1, body), thread: 2, noManifest: true, paidAgain: 1},
		"a block cut within a record": {harm: func(b []byte, _ []string) []byte { return b[:len(b)-9] }, thread: 2, paidAgain: 1},
		"a block cut before a thread": {harm: func(b []byte, ids []string) []byte { return b[:recordsOf(b, ids[2])[0]-22] }, thread: 2, startLost: true, paidAgain: 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			ids := s.threeThreads("run: [role]", "run: [role]")
			id, key := ids[c.thread], fmt.Sprint("k", c.thread)
			harmed := s.edit(s.streamFile("RONDO_LOG", "msgs/1.blk"), func(b []byte) []byte { return c.harm(b, ids) })
			if c.noManifest {
				s.remove("data/bus/manifest")
			}

			s.rondo(0, "ls").says("damaged", id, "rondo doctor")
			s.equal(len(s.list()), 3)
			s.equal(strings.Join(s.damaged(), " "), id)
			s.contains(s.text("show", id), "damaged")
			if kept, _ := filepath.Glob(s.path("data/damaged/*/RONDO_LOG/msgs/1.blk")); !strings.Contains(name, "before a thread") {
				s.equal(len(kept), 1)
				s.equal(bytes.Equal(s.edit(kept[0], bytes.Clone), harmed), true)
			}
			s.rondo(1, "run", "w.yaml", "--key", key).says("damaged")
			s.rondo(1, "resume", id).says("damaged")
			s.rondo(1, "start", "w.yaml", "--key", key).says("damaged")
			s.rondo(1, "fork", id).says("damaged")
			s.rondo(1, "fork", id, "--at", "3").says("damaged")
			s.equal(chain(s.thread(0, "run", "w.yaml", "--key", fmt.Sprint("k", (c.thread+1)%3))), "a b")
			loss := fmt.Sprint("a repair will cut it back to round ", 2-c.paidAgain)
			if c.startLost {
				loss = "a repair will delete it"
				s.rondo(1, "fork", id, "--at", "0").says("damaged")
			}
			s.contains(s.rondo(1, "doctor").stdout.String(), id, loss, "whole threads: 2; damaged: 1")
			s.equal(len(s.calls()), 6)

			s.contains(s.text("doctor", "--repair"), "whole threads: 2; repaired: 1")
			s.equal(s.rondo(0, "doctor").stderr.String(), "")
			s.equal(len(s.calls()), 6)
			s.equal(chain(s.thread(0, "run", "w.yaml", "--key", key)), "a b")
			s.equal(len(s.calls()), 6+c.paidAgain)
			s.equal(len(s.list("--status", "completed")), 3)
		})
	}
}

func TestADamagedThreadForksAtARoundThatIsWhole(t *testing.T) {
	s := newSandbox(t)
	ids := s.threeThreads("run: [role]", "run: [role]")
	s.edit(s.streamFile("RONDO_LOG", "msgs/1.blk"), func(b []byte) []byte { return b[:len(b)-9] })
	s.equal(chain(s.thread(0, "fork", ids[2], "--at", "1")), "a b")
	s.equal(len(s.calls()), 7)
}

func TestLostFilesForgetNoKey(t *testing.T) {
	for name, c := range map[string]struct {
		stream, file, role string
		damaged            int
	}{
		"the log's block":      {"RONDO_LOG", "msgs/1.blk", "run: [role]", 3},
		"the log's folder":     {"RONDO_LOG", "", "run: [role]", 3},
		"the keys":             {"RONDO_CONTENT", "msgs/1.blk", "run: [role]", 0},
		"the keys and content": {"RONDO_CONTENT", "msgs/1.blk", "run: [role, big=100000]", 3},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			ids := s.threeThreads(c.role)
			s.must(os.RemoveAll(s.streamFile(c.stream, c.file)))
			s.rondo(1, "run", "w.yaml", "--key", "k0").says("rondo doctor")
			s.equal(len(s.damaged()), c.damaged)
			s.contains(s.rondo(1, "doctor").stdout.String(), ids...)
			s.equal(len(s.calls()), 3)
			s.rondo(0, "doctor", "--repair")
			s.rondo(0, "doctor")
			s.equal(s.thread(0, "run", "w.yaml", "--key", "k0").ID, ids[0])
			s.equal(len(s.calls()), 3+min(c.damaged, 1))
		})
	}
}

func TestALossJustAfterARepairIsNamed(t *testing.T) {
	s := newSandbox(t)
	ids := s.threeThreads("run: [role]")
	s.edit(s.streamFile("RONDO_LOG", "msgs/1.blk"), func(b []byte) []byte { return b[:len(b)-9] })
	s.rondo(0, "doctor", "--repair")
	s.must(os.RemoveAll(s.streamFile("RONDO_LOG", "msgs")))
	s.rondo(0, "ls").says(ids...)
	s.equal(len(s.damaged()), 3)
}

func TestWhatLosesNothingDamagesNoThread(t *testing.T) {
	s := newSandbox(t)
	ids := s.threeThreads("run: [role, big=100000]")
	quiet := func(threads int) {
		t.Helper()
		s.equal(s.rondo(0, "ls").stderr.String(), "")
		s.equal(s.text("doctor"), fmt.Sprint("all threads are whole: ", threads))
	}
	s.edit(s.streamFile("RONDO_LOG", "msgs/1.blk"), func(b []byte) []byte { return append(b, b[:100]...) }) // A torn write.
	quiet(3)

	host, url := s.serve()
	s.rondo(0, "rm", ids[0], "--nats", url)
	host.kill()
	quiet(2)
	s.rondo(0, "rm", ids[2])
	quiet(1)

	s.edit(s.streamFile("RONDO_LOG", "meta.inf"), bytes.ToUpper)
	s.rondo(0, "doctor", "--repair")
	quiet(1)
	s.equal(s.thread(0, "run", "w.yaml", "--key", "k1").ID, ids[1])
	s.equal(len(s.calls()), 3)
}

func TestWhatAPowerCutLeavesOfUnsyncedStreamsIsNoDamage(t *testing.T) {
	s := newSandbox(t)
	host, _ := s.serve()
	host.kill()
	for _, file := range [][2]string{{"RONDO_QUEUE", "obs/~results@~shared/meta.inf"}, {"RONDO_CLAIMS", "meta.inf"}, {"RONDO_INDEX", "meta.inf"}} {
		s.edit(s.streamFile(file[0], file[1]), func([]byte) []byte { return nil })
	}
	s.equal(strings.Contains(s.rondo(0, "doctor").stderr.String(), "consumer"), false)

	s.edit(s.streamFile("RONDO_INDEX", "meta.inf"), bytes.ToUpper) // With no crash it is damage, and the bus starts.
	s.rondo(0, "doctor", "--repair")
}

func TestDoctorChecksTheFilesOfABusThatRuns(t *testing.T) {
	s := newSandbox(t)
	ids := s.threeThreads("run: [role]")
	s.serve()
	s.edit(s.streamFile("RONDO_LOG", "msgs/1.blk"), func(b []byte) []byte { b[len(b)-20] ^= 1; return b })
	s.contains(s.rondo(1, "doctor").stdout.String(), ids[2], "whole threads: 2")
}

func TestCtrlZHandsTheBusOver(t *testing.T) {
	s := newSandbox(t)
	s.line("run: [role]")
	host, _ := s.serve()
	host.signal(syscall.SIGTSTP)
	var status syscall.WaitStatus
	_, err := syscall.Wait4(host.Process.Pid, &status, syscall.WUNTRACED, nil)
	s.must(err)
	s.equal(status.Stopped(), true)
	s.equal(chain(s.thread(0, "run", "w.yaml")), "a")

	host.signal(syscall.SIGCONT)
	s.until("serve to host again", func() bool { return s.spawn("url").wait() == 0 })
	s.equal(len(s.list()), 1)
}
