//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
	"github.com/creack/pty"

	"github.com/rondo/rondo/internal/testkit/testenv"
)

// A console is a process on a terminal that answers no query. What it draws
// gathers in stderr.
type console struct {
	*process
	keys, tty *os.File
	before    string
}

func (s *sandbox) console(cols, rows uint16, cmd *exec.Cmd, env ...string) *console {
	s.Helper()
	keys, tty, err := pty.Open()
	s.must(err)
	s.Cleanup(func() { tty.Close(); keys.Close() })
	s.must(pty.Setsize(tty, &pty.Winsize{Cols: cols, Rows: rows}))
	c := &console{process: &process{Cmd: cmd, s: s, done: make(chan struct{})}, keys: keys, tty: tty}
	c.before = c.mode()
	cmd.Dir, cmd.Env = s.dir, append(append([]string{"TERM=xterm-256color"}, s.env...), env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, &c.stdout, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	s.must(cmd.Start())
	go func() { _, _ = io.Copy(&c.stderr, keys) }() // It ends with the terminal.
	go func() {
		_ = cmd.Wait() // finish looks at the exit code.
		close(c.done)
	}()
	s.Cleanup(c.kill)
	return c
}

func (c *console) mode() string {
	state, err := term.GetState(c.keys.Fd())
	c.s.must(err)
	return fmt.Sprint(*state)
}

// shows waits for each text. Live frames are drawn as changes, so only what is
// new in a line comes whole.
func (c *console) shows(texts ...string) {
	c.s.Helper()
	for _, text := range texts {
		c.s.until(fmt.Sprintf("%q on the terminal", text), func() bool { return strings.Contains(ansi.Strip(c.stderr.String()), text) })
	}
}

func (c *console) press(keys string) {
	_, err := c.keys.WriteString(keys)
	c.s.must(err)
}

// These match a title, a report of the cursor or a second screen, which only a role would ask for; and a colour.
var (
	meddling = regexp.MustCompile(`\x1b(\]|\[6n|\[\?1049h)`)
	colour   = regexp.MustCompile(`\x1b\[[0-9;]*[1-9][0-9;]*m`)
)

// leaves waits for the exit code and the last text, and checks that the terminal
// is as it was.
func (c *console) leaves(code int, last string) {
	c.s.Helper()
	c.finish(code)
	c.shows(last)
	c.s.equal(c.mode(), c.before)
	drawn := c.stderr.String()
	c.s.equal(fmt.Sprintf("%q", meddling.FindString(drawn)), `""`)
	if strings.LastIndex(drawn, ansi.HideCursor) > strings.LastIndex(drawn, ansi.ShowCursor) {
		c.s.Fatal("the cursor is left hidden")
	}
	if strings.LastIndex(drawn, ansi.SetModifyOtherKeys2) > strings.LastIndex(drawn, ansi.ResetModifyOtherKeys) {
		c.s.Fatal("the keyboard is left in another mode")
	}
}

func TestTerminalShowsRoundsLive(t *testing.T) {
	for name, c := range map[string]struct {
		cols, rows uint16
		env        string
	}{"colour": {80, 24, "NO_COLOR="}, "NO_COLOR": {80, 24, "NO_COLOR=1"}, "no size": {0, 0, "NO_COLOR="}} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			s.write("gate", "")
			tty := s.console(c.cols, c.rows, s.command("run", s.line("run: [role]", "run: [role, hold=gate]")), c.env)
			tty.shows("◆ line", "holding", "cancels")
			tty.press("\x1b[Ax") // An arrow is not Esc.
			s.remove("gate")
			tty.leaves(0, "completed (2 rounds")
			tty.shows("#1 ✓ a", "#2 ✓ b", "→ END")
			s.equal(tty.stdout.String(), "b 1\n")
			s.equal(colour.MatchString(tty.stderr.String()), c.env == "NO_COLOR=")
		})
	}
}

func TestTerminalStopsAScript(t *testing.T) {
	for name, c := range map[string]struct {
		stop         func(*console)
		code         int
		mark, status string
	}{
		"Esc":     {func(c *console) { c.press("\x1b") }, 130, "-", "skipped"},
		"Ctrl-C":  {func(c *console) { c.press("\x03") }, 130, "-", "skipped"},
		"SIGTERM": {func(c *console) { c.signal(syscall.SIGTERM) }, 3, "○", "queued"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			s.write("gate", "")
			script := s.script(`phase('Scan'); await agent('go', {label: '一覧'}); log('seen \x1b]0;title\x07\x1b[6n')
				phase('Analyse'); await parallel([1, 2].map(n => () => agent('hold=gate', {label: 'part ' + n})))`)
			tty := s.console(80, 24, s.command("run", script, "--agent", testAgent))
			s.awaitCalls(3)
			tty.shows("Analyse", "holding", "cancels")
			c.stop(tty)
			tty.leaves(c.code, "rondo resume")
			tty.shows("✓ Scan 1/1", "#1 ✓ 一覧", "#2 "+c.mark+" part 1", "#3 "+c.mark+" part 2", "│ seen")
			s.equal(statuses(s.thread(0, "show", s.onlyThread())), "done "+c.status+" "+c.status)
			for _, call := range s.calls() {
				s.until("the agent to be gone", func() bool { return gone(call.PID) })
			}
		})
	}
}

func TestTerminalEscOnlyLeavesAWatch(t *testing.T) {
	s := newSandbox(t)
	id := s.text("start", s.line("run: [role]"))
	tty := s.console(100, 24, s.command("watch", id))
	tty.shows("leaves", "moderator")
	tty.press("\x1b")
	tty.leaves(130, "rondo cancel "+id)
	s.equal(s.thread(0, "show", id).Status, "running")
}

func TestTerminalAsksAPerson(t *testing.T) {
	s := newSandbox(t)
	file := s.line("run: [role]", "human: true, prompt: Ship it, meta: {approved: boolean}", "run: [role, echo]")
	tty := s.console(80, 24, s.command("run", file))
	tty.shows("a said:", "Ship it", "approved (y/n)")
	tty.press("\x04")
	tty.leaves(3, "rondo answer")

	tty = s.console(80, 24, s.command("resume", s.onlyThread(), "--json"))
	tty.shows("approved (y/n)")
	tty.press("perhaps\n")
	tty.shows("give y/n")
	tty.press("y\nlooks fine\n")
	tty.leaves(0, "completed")
	done := tty.thread()
	s.equal(done.Result, "looks fine")
	s.equal(strings.Join(strings.Fields(string(done.Messages[2].Meta)), ""), `{"approved":true}`)
}

func TestTerminalGetsPlainLines(t *testing.T) {
	for name, c := range map[string]struct{ shell, env string }{
		"in the background": {"rondo run w.yaml & wait $!", "A=1"},
		"when dumb":         {"rondo run w.yaml", "TERM=dumb"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			s.line("run: [role]")
			tty := s.console(80, 24, exec.Command(testenv.Need(t, "bash"), "--norc", "-mc", c.shell), c.env, "NO_COLOR=1")
			tty.leaves(0, "completed")
			tty.shows("step 1 (a) done")
			s.equal(strings.Contains(tty.stderr.String(), "\x1b"), false)
		})
	}
}

func TestTerminalIsGivenBackAtCtrlZ(t *testing.T) {
	s := newSandbox(t)
	s.write("gate", "")
	s.line("run: [role, hold=gate]")
	tty := s.console(80, 24, exec.Command(testenv.Need(t, "bash"), "--norc", "-mc", "rondo run w.yaml; echo shell$? >&2; read; fg"))
	tty.shows("holding", "cancels")
	tty.press("\x1a")
	tty.shows(fmt.Sprint("shell", 128+int(syscall.SIGSTOP))) // It stops itself, once it has handed over the bus.
	s.equal(tty.mode(), tty.before)
	tty.press("\n")
	s.until("keys to be read again", func() bool { return tty.mode() != tty.before })
	tty.press("\x1b")
	tty.leaves(130, "was cancelled")
}

func TestTerminalIsLeftAloneAfterCtrlZAndBg(t *testing.T) {
	s := newSandbox(t)
	s.write("gate", "")
	s.line("run: [role, hold=gate]")
	tty := s.console(80, 24, exec.Command(testenv.Need(t, "bash"), "--norc", "-mc", "rondo run w.yaml; bg; wait %1"))
	tty.shows("holding", "cancels")
	tty.press("\x1a")
	tty.shows("step 1 (a) began")
	s.remove("gate")
	tty.leaves(0, "completed")
}
