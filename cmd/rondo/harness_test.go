package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testrole"
)

// TestMain puts the test binary on PATH as rondo, and as role (see testrole).
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"rondo": main, "role": testrole.Main})
}

// noExitSleep keeps a binary built with -race from sleeping a second as it exits.
const noExitSleep = "atexit_sleep_ms=0"

// A sandbox is a scratch folder with a data folder of its own, in which a test
// runs rondo as a user would.
type sandbox struct {
	*testing.T
	dir string
	env []string
}

// newSandbox also makes the test parallel.
func newSandbox(t *testing.T) *sandbox {
	t.Parallel()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return &sandbox{T: t, dir: dir, env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "RONDO_DATA=" + filepath.Join(dir, "data"), "GORACE=" + noExitSleep,
		"GOGC=400", // A short command then collects no garbage.
	}}
}

// in returns the sandbox as seen from one of its folders, with the same data.
func (s *sandbox) in(folder string) *sandbox {
	inner := *s
	inner.dir = s.path(folder)
	s.must(os.MkdirAll(inner.dir, 0o755))
	return &inner
}

func (s *sandbox) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *sandbox) path(name string) string { return filepath.Join(s.dir, name) }

// write makes a file, and returns its path.
func (s *sandbox) write(name, content string) string {
	s.Helper()
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	s.must(os.WriteFile(s.path(name), []byte(content), 0o644))
	return s.path(name)
}

func (s *sandbox) remove(name string) { s.must(os.Remove(s.path(name))) }

// line writes w.yaml, whose roles a, b, c and so on run once each, in order. Each
// is given as the inside of a YAML flow mapping, such as "run: [role, say]".
func (s *sandbox) line(roles ...string) string {
	text, routes, from := "name: line\nroles:\n", "routes:\n", "START"
	for i, role := range roles {
		name := string(rune('a' + i))
		text += fmt.Sprintf("  %s: {%s}\n", name, role)
		routes, from = routes+fmt.Sprintf("  %s: %s\n", from, name), name
	}
	return s.write("w.yaml", text+routes+"  "+from+": END\n")
}

// script writes s.js, with its meta on line 1.
func (s *sandbox) script(body string) string {
	return s.write("s.js", "export const meta = { name: 'test', description: 'A test' }\n"+body)
}

// testAgent answers a script's calls; see testrole.
const testAgent = "exec:role agent"

// command returns rondo with these arguments, not yet started.
func (s *sandbox) command(args ...string) *exec.Cmd {
	cmd := exec.Command("rondo", args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// A process is rondo in the background. It is killed when the test ends.
type process struct {
	*exec.Cmd
	s              *sandbox
	stdout, stderr output
	done           chan struct{}
}

type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

func (s *sandbox) spawn(args ...string) *process { return s.start(s.command(args...)) }

func (s *sandbox) start(cmd *exec.Cmd) *process {
	s.Helper()
	p := &process{Cmd: cmd, s: s, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	s.must(cmd.Start())
	go func() {
		_ = cmd.Wait() // finish looks at the exit code.
		close(p.done)
	}()
	s.Cleanup(p.kill)
	return p
}

func (p *process) kill() {
	_ = p.Process.Kill() // It may have ended.
	<-p.done
}

func (p *process) signal(sig os.Signal) { p.s.must(p.Process.Signal(sig)) }

// wait returns the exit code.
func (p *process) wait() int {
	p.s.Helper()
	select {
	case <-p.done:
	case <-time.After(testenv.Patience):
		p.s.Fatalf("%v did not end; it said:\n%s", p.Args, &p.stderr)
	}
	if strings.Contains(p.stderr.String(), "DATA RACE") {
		p.s.Fatalf("%v:\n%s", p.Args, &p.stderr)
	}
	return p.ProcessState.ExitCode()
}

// finish waits for the process to exit with code.
func (p *process) finish(code int) *process {
	p.s.Helper()
	if got := p.wait(); got != code {
		p.s.Fatalf("%v exited with %d, not %d; it said:\n%s", p.Args, got, code, &p.stderr)
	}
	return p
}

// decode reads what a process printed with --json.
func (p *process) decode(into any) {
	p.s.Helper()
	if err := json.Unmarshal([]byte(p.stdout.String()), into); err != nil {
		p.s.Fatalf("%v printed %.300q: %v", p.Args, &p.stdout, err)
	}
}

func (p *process) thread() *client.Thread {
	p.s.Helper()
	t := new(client.Thread)
	p.decode(t)
	return t
}

// says checks that standard error holds each of the texts.
func (p *process) says(texts ...string) {
	p.s.Helper()
	p.s.contains(p.stderr.String(), texts...)
}

// rondo runs a command that must exit with code.
func (s *sandbox) rondo(code int, args ...string) *process {
	s.Helper()
	return s.spawn(args...).finish(code)
}

// thread runs a command with --json, and returns the thread that it prints.
func (s *sandbox) thread(code int, args ...string) *client.Thread {
	s.Helper()
	return s.rondo(code, append(args, "--json")...).thread()
}

// text runs a command that must succeed, and returns its standard output, trimmed.
func (s *sandbox) text(args ...string) string {
	s.Helper()
	return strings.TrimSpace(s.rondo(0, args...).stdout.String())
}

func (s *sandbox) list(args ...string) (threads []client.Summary) {
	s.Helper()
	s.rondo(0, append([]string{"ls", "--json"}, args...)...).decode(&threads)
	return threads
}

func (s *sandbox) onlyThread() string {
	s.Helper()
	threads := s.list()
	if len(threads) != 1 {
		s.Fatalf("want one thread, got %+v", threads)
	}
	return threads[0].ID
}

// serve starts rondo serve, and returns it with the bus's URL.
func (s *sandbox) serve(args ...string) (*process, string) {
	s.Helper()
	p := s.spawn(append([]string{"serve", "--http", "127.0.0.1:0"}, args...)...)
	p.awaitReady()
	return p, s.text("url")
}

func (p *process) awaitReady() {
	p.s.Helper()
	p.s.until(fmt.Sprint(p.Args, " to be ready"), func() bool {
		select {
		case <-p.done:
			p.s.Fatalf("%v ended; it said:\n%s", p.Args, &p.stderr)
		default:
		}
		return strings.Contains(p.stderr.String(), "msg=ready")
	})
}

func (s *sandbox) until(what string, condition func() bool) {
	s.Helper()
	testenv.Until(s.T, what, condition)
}

// calls returns what the role program has been asked in this folder.
func (s *sandbox) calls() (calls []testrole.Call) {
	s.Helper()
	data, err := os.ReadFile(s.path("calls.jsonl"))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	s.must(err)
	for line := range bytes.Lines(data) {
		var c testrole.Call
		if json.Unmarshal(line, &c) == nil { // The last may be half written.
			calls = append(calls, c)
		}
	}
	return calls
}

func (s *sandbox) awaitCalls(n int) {
	s.Helper()
	s.until(fmt.Sprint(n, " calls"), func() bool { return len(s.calls()) >= n })
}

// called returns the role of each call, or its prompt if it has one, joined by spaces.
func (s *sandbox) called() string {
	var names []string
	for _, c := range s.calls() {
		if names = append(names, c.Role); c.Prompt != "" {
			names[len(names)-1] = c.Prompt
		}
	}
	return strings.Join(names, " ")
}

// equal compares two values by how they print.
func (s *sandbox) equal(got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Fatalf("got %.500s, want %.500s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (s *sandbox) contains(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Fatalf("want %q in:\n%.3000s", part, text)
		}
	}
}

// chain returns the roles of a thread's messages after the first, joined by spaces.
func chain(t *client.Thread) string {
	var roles []string
	for _, m := range t.Messages[1:] {
		roles = append(roles, m.Role)
	}
	return strings.Join(roles, " ")
}

// statuses returns those of a thread's steps, joined by spaces.
func statuses(t *client.Thread) string {
	var all []string
	for _, step := range t.Steps {
		all = append(all, string(step.Status))
	}
	return strings.Join(all, " ")
}

// sh runs a shell command that must succeed, and returns its output, trimmed.
func (s *sandbox) sh(command string) string {
	s.Helper()
	cmd := exec.Command("sh", "-ec", command)
	cmd.Dir, cmd.Env = s.dir, s.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", command, err, out)
	}
	return strings.TrimSpace(string(out))
}

// inCheckout returns the sandbox as seen from a new repository with no remote. Its file
// "notes" has twenty numbered lines.
func (s *sandbox) inCheckout(folder string) *sandbox {
	testenv.Need(s.T, "git")
	repo := s.in(folder)
	repo.write(".gitignore", "cache\n")
	repo.sh("seq 20 > notes; git init -q -b main; git add .; git -c user.name=Test -c user.email=test@example.com commit -qm First")
	return repo
}
