//go:build unix

package main

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

func TestAThreadSaysWhatItLacks(t *testing.T) {
	s := newSandbox(t)
	file := s.line("run: [role]", "")
	start := s.rondo(0, "start", file)
	s.equal(start.stderr.String(), "") // The services may be starting too.
	id := strings.TrimSpace(start.stdout.String())
	s.contains(s.text("show", id), "no moderator")
	s.serve()
	watch := s.spawn("watch", id)
	s.until("a hint", func() bool { return strings.Contains(watch.stderr.String(), `no worker serves role "a"`) })
	var services client.Services
	s.rondo(0, "workers", "--json").decode(&services)
	s.equal([]any{len(services.Moderators), services.Queues[0].Role, services.Queues[0].Waiting}, "[1 a 1]")

	s.spawn("worker", file)
	s.spawn("worker", "--workflow", "line", "--role", "b", "--", "role", "echo")
	s.equal(watch.finish(0).stdout.String(), "a 0\n")
	s.rondo(0, "workers", "--json").decode(&services)
	s.equal(len(services.Workers), 2)
}

func TestThePageHasATokenOfItsOwn(t *testing.T) {
	s := newSandbox(t)
	token := func() string { _, token, _ := strings.Cut(s.text("url", "--web"), "token="); return token }
	server, busURL := s.serve()
	first := token()
	s.equal(strings.Contains(busURL, first), false)
	server.kill()
	server, _ = s.serve()
	s.equal(token(), first) // So a browser stays signed in.
	server.kill()
	s.env = append(s.env, "RONDO_WEB_TOKEN=chosen-by-the-user")
	s.serve()
	s.equal(token(), "chosen-by-the-user")
}

func TestConcurrencyCountsAllRoles(t *testing.T) {
	s := newSandbox(t)
	s.serve()
	file := s.line("run: [role, hold=a]", "run: [role, hold=b]")
	s.write("b", "")
	first := s.text("start", file)
	s.spawn("worker", file, "--concurrency", "1")
	s.awaitCalls(2)
	second := s.text("start", file)
	other := s.in("other")
	other.spawn("worker", file)
	s.equal(s.text("watch", second), "b 1")
	s.equal(other.called(), "a b")
	s.remove("b")
	s.equal(s.text("watch", first), "b 1")
}

func TestAWorkerDrainsAndASecondSignalHandsBack(t *testing.T) {
	s := newSandbox(t)
	s.serve()
	file := s.line("run: [role, hold=hold]")
	s.write("hold", "")
	worker, id := s.spawn("worker", file), s.text("start", file)
	s.awaitCalls(1)
	worker.signal(syscall.SIGTERM)
	s.until("the drain", func() bool { return strings.Contains(worker.stderr.String(), "stopping") })
	s.equal(statuses(s.thread(0, "show", id)), "running")
	worker.signal(syscall.SIGTERM)
	worker.finish(0).says(id)
	s.in("other").spawn("worker", file)
	s.equal(s.thread(0, "watch", id).Steps[0].Attempts, 1)
}

func TestAStartedThreadResumesOnTheServices(t *testing.T) {
	s := newSandbox(t)
	s.serve()
	file := s.line("run: [role, fail=fire]", "human: true, prompt: 'Well?'")
	s.write("fire", "")
	id := s.text("start", file)
	s.spawn("worker", file)
	s.rondo(1, "watch", id).says("it went wrong")
	s.remove("fire")
	s.equal(s.text("resume", id), id)
	s.equal(s.thread(3, "watch", id).Messages[1].Content, "a 0")
	s.equal(s.text("answer", id, "fine"), id)
	s.equal(s.text("watch", id), "fine")
}

func TestARoleElsewhereIsNotRunAgainWhenItsRunDies(t *testing.T) {
	s := newSandbox(t)
	s.serve()
	s.write("hold", "")
	s.spawn("worker", "--workflow", "line", "--role", "b", "--", "role", "hold=hold")
	run := s.spawn("run", s.line("run: [role]", "", "run: [role]"))
	s.awaitCalls(2)
	run.kill()
	id := s.onlyThread()
	resume := s.spawn("resume", id)
	s.until("the resume", func() bool { return s.thread(0, "show", id).Status == schemas.Running })
	s.remove("hold")
	resume.finish(0)
	s.equal(s.called(), "a b c")
}

func TestServeTakesTheBusFromARun(t *testing.T) {
	s := newSandbox(t)
	s.rondo(1, "url").says("rondo serve")
	run, _ := s.holdAtB()
	before := s.text("url")
	s.equal(s.text("workers", "--json"), `{"moderators":[],"workers":[],"queues":[],"pools":[]}`) // A run serves nobody else.
	server, url := s.serve()
	s.equal(url, before)
	s.rondo(1, "serve").says("another rondo serve")
	server.signal(syscall.SIGTERM)
	server.finish(0)
	s.remove("hold")
	run.finish(0)
	s.equal(s.called(), "a b c")
	token := strings.TrimPrefix(url[:strings.Index(url, "@")], "nats://")
	if strings.Contains(server.stderr.String(), token) {
		t.Fatal("the token is in the log")
	}
}

func TestHealthAndMetrics(t *testing.T) {
	s := newSandbox(t)
	server, url := s.serve()
	file := s.line("run: [role, tokens=7]", "")
	worker := s.spawn("worker", file, "--nats", url, "--http", "127.0.0.1:0")
	worker.awaitReady()
	s.text("start", file)
	get := func(p *process, path string) (int, string) {
		resp, err := http.Get(regexp.MustCompile(`http=(\S+)`).FindStringSubmatch(p.stderr.String())[1] + path)
		s.must(err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		s.must(err)
		return resp.StatusCode, string(body)
	}
	for _, p := range []*process{server, worker} {
		var metrics string
		s.until("the second step to wait", func() bool {
			_, metrics = get(p, "/metrics")
			return strings.Contains(metrics, `rondo_queue_depth{role="b",workflow="line"} 1`)
		})
		_, metrics = get(p, "/metrics")
		s.contains(metrics, `rondo_attempts_total{outcome="done",role="a",workflow="line"} 1`, "rondo_step_duration_seconds_count",
			`rondo_tokens_total{direction="output",role="a",workflow="line"} 7`, "rondo_queue_oldest_seconds")
		code, _ := get(p, "/readyz")
		s.equal(code, http.StatusOK)
	}
	_, metrics := get(server, "/metrics")
	s.contains(metrics, `rondo_threads{status="running"} 1`)
	code, _ := get(server, "/")
	s.equal(code, http.StatusUnauthorized)
	code, _ = get(server, "/"+strings.SplitN(s.text("url", "--web"), "/", 4)[3])
	s.equal(code, http.StatusOK)

	server.kill()
	s.until("the worker to be unready", func() bool { code, _ := get(worker, "/readyz"); return code == http.StatusServiceUnavailable })
	code, _ = get(worker, "/healthz")
	s.equal(code, http.StatusOK)
	s.rondo(1, "url", "--web")
}

func TestRetention(t *testing.T) {
	s := newSandbox(t)
	s.thread(0, "run", s.line("run: [role]"))
	waiting := s.thread(3, "run", s.line("human: true, prompt: 'Well?'")).ID
	s.serve("--retain", "1ms")
	s.until("the finished thread to go", func() bool { return len(s.list()) == 1 })
	s.equal(s.onlyThread(), waiting)
}
