//go:build unix

// Package sdktest drives the Python and TypeScript workers and clients, as real processes,
// against a real bus and moderator. It needs what `.ci/sdks install` installs.
package sdktest

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/schemas"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, for the protocol's own timers.
	if err := flag.Set("test.parallel", "12"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// repo returns the absolute path of something in the checkout.
func repo(path string) string {
	root, err := filepath.Abs("../..")
	if err != nil {
		panic(err)
	}
	return filepath.Join(root, path)
}

// An sdk is the commands that start its programs.
type sdk struct{ roles, probe, unit []string }

func python(t *testing.T) sdk {
	if _, err := os.Stat(repo(".tools/python/installed")); err != nil {
		testenv.Missing(t, "the tools of `.ci/sdks install`")
	}
	program, dir := repo(".tools/python/bin/python"), repo("roleworkers/python")
	return sdk{
		roles: []string{program, dir + "/tests/roles.py"}, probe: []string{program, dir + "/conformance.py"},
		unit: []string{program, "-m", "unittest", "discover", dir + "/tests"},
	}
}

var buildTypeScript = sync.OnceValues(exec.Command("node", repo("roleworkers/typescript/build.mjs")).CombinedOutput)

func typescript(t *testing.T) sdk {
	program, dir := testenv.Need(t, "node"), repo("roleworkers/typescript")
	if _, err := os.Stat(dir + "/node_modules"); err != nil {
		testenv.Missing(t, "the tools of `.ci/sdks install`")
	}
	if out, err := buildTypeScript(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return sdk{
		roles: []string{program, dir + "/test/roles.mjs"}, probe: []string{program, dir + "/conformance.mjs"},
		unit: []string{program, dir + "/test/unit.mjs"},
	}
}

func eachSDK(t *testing.T, test func(*testing.T, sdk)) {
	t.Parallel()
	for name, find := range map[string]func(*testing.T) sdk{"python": python, "typescript": typescript} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, find(t))
		})
	}
}

// A site is a bus with a moderator, and a folder for its workers to run in.
type site struct {
	t       *testing.T
	opts    bus.Options
	dir     string
	bus     *bus.Bus
	client  *client.Client
	close   func()
	workers int
}

func newSite(t *testing.T) *site {
	s := &site{t: t, opts: testbus.Options(t), dir: t.TempDir()}
	s.open()
	return s
}

func (s *site) open() {
	s.bus = testbus.Open(s.t, s.opts)
	s.client = client.New(s.bus)
	stop := testbus.Run(s.t, moderator.New(s.bus, moderator.Options{}).Run)
	s.close = func() { stop(); s.bus.Close() }
}

// worker starts a process that finds the bus by its data folder, unless env says otherwise.
func (s *site) worker(argv []string, env ...string) *testnats.Process {
	s.t.Helper()
	s.workers++
	log := filepath.Join(s.dir, fmt.Sprint("worker-", s.workers))
	p, err := testnats.Start(s.t, s.dir, log, append(env, "RONDO_DATA="+s.opts.Data), argv...)
	check(s.t, err)
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Logf("%s printed:\n%s", filepath.Base(log), p.Output())
		}
	})
	return p
}

// start begins a thread of one step. Settings are the role's, in YAML's flow style.
func (s *site) start(role, settings, prompt string) string {
	s.t.Helper()
	return s.startFile(fmt.Sprintf("name: sdk\nroles: {%s: {%s}}\nroutes: {START: %[1]s, %[1]s: END}", role, settings), prompt)
}

func (s *site) startFile(source, prompt string) string {
	s.t.Helper()
	file, err := client.Parse("sdk.yaml", source)
	check(s.t, err)
	id, err := s.client.Start(s.t.Context(), file, prompt, client.StartOptions{})
	check(s.t, err)
	return id
}

func (s *site) until(id, what string, holds func(*client.Thread) bool) (thread *client.Thread) {
	s.t.Helper()
	testenv.Until(s.t, what, func() bool {
		var err error
		thread, err = s.client.Get(s.t.Context(), id)
		check(s.t, err)
		return holds(thread)
	})
	return thread
}

// ends waits for a thread to stop, which it must do with that status.
func (s *site) ends(id string, want schemas.Status) *client.Thread {
	s.t.Helper()
	thread := s.until(id, "the thread to stop", func(th *client.Thread) bool { return th.Status != schemas.Running })
	if thread.Status != want {
		s.t.Fatalf("the thread is %s, not %s: %s", thread.Status, want, thread.Error)
	}
	return thread
}

// shows waits for the live output of a thread's first step.
func (s *site) shows(id, output string) {
	s.t.Helper()
	s.until(id, "the live output "+output, func(th *client.Thread) bool {
		return len(th.Steps) > 0 && th.Steps[0].Status == client.StepRunning && th.Steps[0].Output == output
	})
}

func (s *site) history(id string) []schemas.Attempt {
	s.t.Helper()
	step, err := s.client.Step(s.t.Context(), id, 1)
	check(s.t, err)
	return step.History
}

func (s *site) unblock(id string) { write(s.t, filepath.Join(s.dir, id+".go"), "") }

// ran checks that the role "block" finished the thread, how often it began, and
// how each dispatch ended. It returns the step.interrupted of each run.
func (s *site) ran(id string, times int, outcomes ...schemas.Outcome) (interrupted []string) {
	s.t.Helper()
	equal(s.t, s.ends(id, schemas.Completed).Result.Text, "unblocked")
	runs, err := os.ReadFile(filepath.Join(s.dir, id+".runs"))
	check(s.t, err)
	interrupted = strings.Split(strings.TrimSuffix(string(runs), "\n"), "\n")
	equal(s.t, len(interrupted), times)
	var got []schemas.Outcome
	for _, attempt := range s.history(id) {
		got = append(got, attempt.Outcome)
	}
	equal(s.t, fmt.Sprintf("%q", got), fmt.Sprintf("%q", outcomes))
	return interrupted
}

func exits(t *testing.T, p *testnats.Process, code int) {
	t.Helper()
	testenv.Until(t, "the worker to exit", func() bool {
		select {
		case <-p.Exited():
			return true
		default:
			return false
		}
	})
	equal(t, p.Wait(), code)
}

func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", argv, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %.500s, want %.500s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
