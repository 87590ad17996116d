//go:build unix

package testnats

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
)

// A Process is a child that ends with its test.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs argv in dir, and appends what it prints to the file log. It has env,
// and none of the settings for Rondo that the person running the tests may have.
func Start(t testing.TB, dir, log string, env []string, argv ...string) (*Process, error) {
	out, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	p := &Process{cmd: exec.Command(argv[0], argv[1:]...), log: log, exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = dir, out, out, attributes()
	p.cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "RONDO_") }), env...)
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait()
	}()
	t.Cleanup(p.Kill)
	return p, nil
}

// Pid returns the process's ID.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait returns the exit code, or -1 after a signal.
func (p *Process) Wait() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Signal does nothing to a process that has ended.
func (p *Process) Signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

// Kill is kill -9, and waits for the end.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Output returns the log file's text.
func (p *Process) Output() string {
	data, _ := os.ReadFile(p.log)
	return string(data)
}

var builds sync.Map

// Build returns the path of a main package's program, at the version in go.mod.
// The test gets a link of its own, which no later build changes.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(pkg) }))
	shared, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	own := filepath.Join(t.TempDir(), filepath.Base(shared))
	if os.Link(shared, own) != nil {
		return shared
	}
	return own
}

// build keeps one copy for all tests of a checkout, since linking is slow and go
// leaves a program alone while it is up to date.
func build(pkg string) (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env: %w", err)
	}
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("rondo-test-%d-%.6x", os.Getuid(), sha256.Sum256(module)))
	program := filepath.Join(dir, path.Base(strings.TrimSuffix(pkg, "/v2")))
	lock := flock.New(program + ".lock")
	if err = os.MkdirAll(dir, 0o700); err == nil {
		err = lock.Lock()
	}
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, pkg).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return program, nil
}
