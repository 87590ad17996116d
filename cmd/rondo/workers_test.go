//go:build unix

package main

import (
	"strings"
	"syscall"
	"testing"

	"github.com/rondo/rondo/client"
)

func TestADeadWorkerRunsNothing(t *testing.T) {
	s := newSandbox(t)
	s.serve()
	file := s.line("run: [role, hold=hold]")
	s.write("hold", "")
	worker, id := s.spawn("worker", file), s.text("start", file)
	running := func() int {
		var services client.Services
		s.rondo(0, "workers", "--json").decode(&services)
		return services.Queues[0].Running
	}
	s.awaitCalls(1)
	s.until("the step to show as running", func() bool { return running() == 1 })
	worker.signal(syscall.SIGKILL)
	s.until("a hint", func() bool { return strings.Contains(s.text("show", id), `no worker serves role "a"`) })
	s.equal(running(), 0)
}
