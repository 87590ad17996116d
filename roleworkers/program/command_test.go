//go:build unix

package program_test

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

func sh(script string) []string { return []string{"sh", "-c", script} }

// patient ends before any "sleep 300" does, so a hang fails its test.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	t.Cleanup(cancel)
	return ctx
}

func outcome(err error) schemas.Outcome {
	if marked, ok := errors.AsType[*workflow.Error](err); ok {
		return marked.Outcome
	}
	if err != nil {
		return schemas.OutcomeFailed
	}
	return schemas.OutcomeDone
}

// pidIn waits for a script to write a pid to dir/name.
func pidIn(t *testing.T, dir, name string) (pid int) {
	t.Helper()
	testenv.Until(t, "the file "+name, func() bool {
		data, _ := os.ReadFile(filepath.Join(dir, name))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(data)))
		return pid > 0
	})
	return pid
}

// alive takes a zombie for dead: in a container, nothing may reap it.
func alive(pid int) bool {
	if runtime.GOOS == "linux" {
		stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
		return err == nil && !strings.Contains(string(stat), ") Z ")
	}
	return syscall.Kill(pid, 0) == nil
}

func TestRunGivesStreamsAndEnvironment(t *testing.T) {
	t.Setenv("KEPT", "kept")
	t.Setenv("DROPPED", "here")
	dir := t.TempDir()
	exit, err := program.Command{
		Argv:  append(sh(`cat; echo "$1|$KEPT|$ADDED|${DROPPED-gone}|$RONDO_THREAD|$PWD"; echo oops >&2; exit 3`), "sh", "$(id) *"),
		Dir:   dir,
		Env:   []string{"ADDED=added", "DROPPED"},
		Stdin: strings.NewReader("in "),
	}.Run(workflow.WithStep(patient(t), workflow.Step{Thread: "T1"}))
	if want := "in $(id) *|kept|added|gone|T1|" + dir + "\n"; err != nil || string(exit.Stdout) != want {
		t.Errorf("got %q, %v; want %q", exit.Stdout, err, want)
	}
	if got := exit.Err("sh").Error(); got != "sh exited with code 3: oops" {
		t.Error(got)
	}
}

func TestRunNeverHangs(t *testing.T) {
	endless, _ := io.Pipe()
	defer endless.Close()
	for name, cmd := range map[string]program.Command{
		"unread input":       {Argv: sh("echo done"), Stdin: strings.NewReader(strings.Repeat("x", 8<<20))},
		"input that blocks":  {Argv: sh("echo done"), Stdin: endless},
		"terminal":           {Argv: sh("cat /dev/tty || echo done")},
		"child on the pipes": {Argv: sh("exec 3<&0; sleep 300 <&3 & echo done"), Stdin: strings.NewReader(strings.Repeat("x", 8<<20))},
		"much on stderr":     {Argv: sh("head -c 20000000 /dev/zero >&2; echo done"), MaxOutput: 5},
	} {
		t.Run(name, func(t *testing.T) {
			exit, err := cmd.Run(patient(t))
			if err != nil || string(exit.Stdout) != "done\n" || len(exit.Stderr) > 2*schemas.MaxOutput {
				t.Errorf("got %q and %d bytes of stderr, %v", exit.Stdout, len(exit.Stderr), err)
			}
		})
	}
}

// unstamp drops the mark that Linux keeps in a resource limit. That is in place
// by the time the input ends.
const unstamp = "cat; ulimit -x unlimited; "

func TestRunEndsThoughAChildEscapes(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "setsid")
	dir := t.TempDir()
	exit, err := program.Command{Dir: dir, Stdin: strings.NewReader(""), Argv: []string{
		testenv.Need(t, "bash"), "-c",
		unstamp + `env -i setsid sh -c 'echo $$ >child; exec sleep 300' & until [ -s child ]; do sleep 0.01; done; echo done`,
	}}.Run(patient(t))
	child := pidIn(t, dir, "child")
	if !alive(child) {
		t.Fatal("Run waited for the child, or this test no longer makes one that escapes")
	}
	_ = syscall.Kill(child, syscall.SIGKILL)
	if err != nil || string(exit.Stdout) != "done\n" {
		t.Errorf("got %q, %v", exit.Stdout, err)
	}
}

func TestLeftoversAreStopped(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "setsid")
	const child = `sh -c 'echo $$ >child; exec sleep 300' >/dev/null 2>&1 & `
	for name, start := range map[string]string{
		"in the group":                 child,
		"in its own session":           unstamp + "setsid " + child,
		"a daemon with no environment": "cat; setsid env -i " + child,
		"own group, no mark":           unstamp + "set -m; env -i " + child,
		"deaf to TERM":                 "trap '' TERM; " + child,
		"no mark, marked parent":       unstamp + "(setsid env -i " + child + "wait) & ",
		"after a long step":            "setsid " + child + "sleep 1.1; ",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			argv := []string{testenv.Need(t, "bash"), "-c", start + "until [ -s child ]; do sleep 0.01; done"}
			if _, err := (program.Command{Dir: dir, Argv: argv, Stdin: strings.NewReader("")}).Run(patient(t)); err != nil {
				t.Fatal(err)
			}
			if alive(pidIn(t, dir, "child")) {
				t.Error("the child outlived its step")
			}
		})
	}
}

func TestInputIsNotReadUntilTheProgramHasStarted(t *testing.T) {
	t.Parallel()
	input := strings.NewReader("request")
	if _, err := (program.Command{Argv: []string{t.TempDir()}, Stdin: input}).Run(patient(t)); err == nil || input.Len() != len("request") {
		t.Errorf("got %v, with %d bytes of input left", err, input.Len())
	}
}

func TestCancelStopsOneTreeWithTermThenKill(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	start := func(script string) (stop func() (program.Exit, error)) {
		ctx, cancel := context.WithCancel(patient(t))
		var exit program.Exit
		done := make(chan error, 1)
		go func() {
			var err error
			exit, err = program.Command{Dir: dir, Argv: sh(script)}.Run(ctx)
			done <- err
		}()
		return func() (program.Exit, error) {
			cancel()
			err := <-done
			return exit, err
		}
	}
	stopDeaf := start(`trap '' TERM; sleep 300 & echo $! >deaf; wait`)
	stopPolite := start(`trap 'echo bye; exit 0' TERM; echo $$ >polite; while :; do sleep 0.05; done`)
	deaf, polite := pidIn(t, dir, "deaf"), pidIn(t, dir, "polite")

	if exit, err := stopDeaf(); !errors.Is(err, context.Canceled) || exit.Code != 137 || alive(deaf) {
		t.Errorf("got code %d, %v, alive %t", exit.Code, err, alive(deaf))
	}
	if !alive(polite) {
		t.Error("the other step's program was stopped too")
	}
	if exit, err := stopPolite(); !errors.Is(err, context.Canceled) || string(exit.Stdout) != "bye\n" {
		t.Errorf("got %q, %v", exit.Stdout, err)
	}
}

func TestMaxOutput(t *testing.T) {
	exit, err := program.Command{Argv: sh("trap '' TERM PIPE; yes; sleep 300"), MaxOutput: 1000}.Run(patient(t))
	if !errors.Is(err, schemas.ErrLimit) || !strings.Contains(err.Error(), "1000 bytes") || len(exit.Stdout) != 1000 {
		t.Errorf("got %d bytes, %v", len(exit.Stdout), err)
	}
	if _, err := (program.Command{Argv: sh("printf 123456"), MaxOutput: 5}).Run(patient(t)); !errors.Is(err, schemas.ErrLimit) {
		t.Errorf("one byte too many from a program that exits: %v", err)
	}
}

func TestAStreamsErrorStopsTheProgram(t *testing.T) {
	broken := errors.New("broken")
	r, w := io.Pipe()
	r.CloseWithError(broken)
	for _, cmd := range []program.Command{
		{Argv: sh("cat"), Stdin: iotest.ErrReader(broken)},
		{Argv: sh("echo a; sleep 300"), Stdout: w},
	} {
		if _, err := cmd.Run(patient(t)); !errors.Is(err, broken) {
			t.Errorf("%v: %v", cmd.Argv, err)
		}
	}
}

func TestAProgramThatCannotStartNamesTheFix(t *testing.T) {
	t.Chdir(t.TempDir())
	setUp := exec.Command("sh", "-c", `echo true >plain; echo true >bare; printf '#!/bin/sh\r\n' >crlf
		echo '#!/no/python' >lost; chmod +x bare crlf lost; mkdir folder`)
	if err := setUp.Run(); err != nil {
		t.Fatal(err)
	}
	for name, fix := range map[string]string{
		"": "name a program", "no-such-program": "install it", "go test": "separate words", "./none": "correct the path",
		"bare": "write ./bare", "./plain": "chmod +x", "./bare": "#! line", "./crlf": "CRLF", "./lost": "/no/python", "./folder": "is a folder",
	} {
		_, err := program.Command{Argv: []string{name}}.Run(patient(t))
		if outcome(err) != schemas.OutcomeMisconfigured || !strings.Contains(err.Error(), fix) {
			t.Errorf("%q: got %v, want %q", name, err, fix)
		}
	}
	_, err := program.Command{Argv: sh("true"), Dir: "nowhere"}.Run(patient(t))
	if outcome(err) != schemas.OutcomePermanent || !strings.Contains(err.Error(), "nowhere") {
		t.Errorf("a missing folder: %v", err)
	}
}

func BenchmarkRun(b *testing.B) {
	for b.Loop() {
		if _, err := (program.Command{Argv: []string{"true"}}).Run(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}
