//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rondo/rondo/client"
)

func TestAKilledRunsPlaceGoesToTheServices(t *testing.T) {
	s := newSandbox(t)
	serve, _ := s.serve()
	s.contains(s.text("limit", "gpu", "1"), "gpu")
	s.write("gate", "")
	file := s.line("run: [role, hold=gate], pool: gpu")
	run := s.spawn("run", file)
	s.awaitCalls(1)
	s.spawn("worker", file)
	id := s.text("start", file)
	s.until("the thread to wait", func() bool { return regexp.MustCompile(`gpu +1 +1 +` + id).MatchString(s.text("workers")) })
	answer, err := http.Get(regexp.MustCompile(`http://127[\d.:]+`).FindString(serve.stderr.String()) + "/metrics") //nolint:noctx // It is a test's own server.
	s.must(err)
	defer answer.Body.Close()
	metrics, err := io.ReadAll(answer.Body)
	s.must(err)
	s.contains(string(metrics), `rondo_pool_limit{pool="gpu"} 1`, `rondo_pool_running{pool="gpu"} 1`, `rondo_pool_waiting_threads{pool="gpu"} 1`)
	s.equal(len(s.calls()), 1)

	run.kill()
	s.remove("gate")
	s.equal(s.thread(0, "watch", id).Steps[0].Attempts, 1)
	s.text("limit", "gpu", "off")
	var pools []client.Pool
	s.rondo(0, "limit", "--json").decode(&pools)
	s.equal(pools, []client.Pool{{Name: "gpu"}})
}

func TestLimitRefusesBadInput(t *testing.T) {
	s := newSandbox(t)
	s.rondo(2, "limit", "claude").says("rondo limit claude 10")
	s.rondo(2, "limit", "claude", "0").says(`above zero, or "off"`)
	s.rondo(2, "limit", "claude:opus", "2").says("up to the colon")
	s.rondo(0, "limit", "Claude", "2").says(`did you mean "claude"?`)
}

// limitedRole is an HTTP role that asks for a wait of two hours until it is refilled.
func (s *sandbox) limitedRole() (role string, calls *atomic.Int64, refill func()) {
	var full atomic.Bool
	calls = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1); !full.Load() {
			w.Header().Set("Retry-After", "7200")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	s.Cleanup(server.Close)
	return fmt.Sprintf("http: {url: %q}, pool: api", server.URL), calls, func() { full.Store(true) }
}

func TestRunExitsOnAQuotaUnlessOnATerminal(t *testing.T) {
	s := newSandbox(t)
	role, calls, refill := s.limitedRole()
	file := s.line(role)
	first, second := s.thread(3, "run", file), s.thread(3, "run", file)
	s.equal([]any{first.Reason, first.ResumeAt > first.UpdatedAt, second.Reason, second.ResumeAt > second.UpdatedAt, calls.Load()}, "[quota true quota true 1]")

	tty := s.console(200, 24, s.command("run", file))
	tty.shows("waiting until", "(in 1h")
	tty.press("\x03")
	tty.leaves(130, "was cancelled")

	refill()
	s.thread(0, "resume", first.ID)
	s.thread(0, "run", file)
}

func TestRunOnATerminalGoesOnAtTheReset(t *testing.T) {
	s := newSandbox(t)
	s.executable("claude", `cat >/dev/null
if [ -e asked ]; then echo '{"type":"result","subtype":"success","result":"done","usage":{"output_tokens":1}}'; exit; fi
touch asked
echo '{"type":"result","subtype":"success","is_error":true,"result":"Claude AI usage limit reached|'$(($(date +%s) + 3))'"}'`)
	tty := s.console(200, 24, s.command("run", s.line("agent: claude")))
	tty.shows("waiting until")
	tty.leaves(0, "completed")
	s.equal(strings.TrimSpace(tty.stdout.String()), "done")
}

func TestADeadlinePausesAFamilyAndAThreadThatWaits(t *testing.T) {
	s := newSandbox(t)
	s.write("gate", "")
	s.write("child.yaml", "name: child\nroles: {slow: {run: [role, hold=gate]}}\nroutes: {START: slow, slow: END}")
	run := s.rondo(3, "run", s.line("workflow: ./child.yaml"), "--deadline", "2s", "--json")
	run.says("is paused at its deadline", "--deadline 1m")
	s.remove("gate")
	s.equal(s.thread(3, "resume", run.thread().ID).Reason, "deadline")
	s.thread(0, "resume", run.thread().ID, "--deadline", "1h")

	s.serve()
	id := s.text("start", s.line("human: true"), "--deadline", "2s")
	s.until("the deadline", func() bool { return s.thread(0, "show", id).Reason == "deadline" })
}
