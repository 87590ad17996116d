package main

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
	"github.com/rondo/rondo/schemas"
)

func TestServeSaysThatItCannotWriteAndGoesOnWhenItCan(t *testing.T) {
	s := newSandbox(t)
	s.line("run: [role, big=40000]", "run: [role, big=40001]")
	address := "127.0.0.1:" + testnats.FreePort()
	host, url := s.serve("--http", address)
	ready := func() bool {
		resp, err := http.Get("http://" + address + "/readyz")
		s.must(err)
		s.must(resp.Body.Close())
		return resp.StatusCode == http.StatusOK
	}
	limitFiles := func(size uint64) {
		s.must(unix.Prlimit(host.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
	}
	s.spawn("worker", "w.yaml", "--nats", url).awaitReady()
	limitFiles(30000)
	id := s.text("start", "w.yaml")
	s.until("serve to say so", func() bool { return strings.Contains(host.stderr.String(), "the bus has no room") })
	s.contains(host.stderr.String(), "level=ERROR", "file too large")
	s.equal(ready(), false)

	limitFiles(unix.RLIM_INFINITY)
	s.equal(s.thread(0, "watch", id).Status, schemas.Completed)
	s.equal(s.called(), "a b")
	s.until("serve to be ready", ready)
	s.rondo(0, "doctor")
}

func TestRunEndsWhenTheQueueCannotTakeItsResult(t *testing.T) {
	s := newSandbox(t)
	cmd := exec.Command(testenv.Need(t, "prlimit"), "--fsize=30000", "rondo", "run", s.line("run: [role, big=40000]"))
	cmd.Dir, cmd.Env = s.dir, s.env
	s.start(cmd).finish(1).says("the bus has no room", "RONDO_QUEUE")
	s.equal(s.called(), "a")
	s.equal(chain(s.thread(0, "resume", s.onlyThread())), "a")
}
