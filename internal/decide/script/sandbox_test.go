package script

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/decide/script/internal/vm"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/schemas"
)

func sandboxWith(t *testing.T, change func(*vm.Limits)) *Sandbox {
	s := NewSandbox()
	change(&s.limits)
	t.Cleanup(s.Close)
	return s
}

func TestARunawayScriptFailsOnlyItsOwnThread(t *testing.T) {
	t.Parallel()
	slow := sandboxWith(t, func(l *vm.Limits) { l.Time = 400 * time.Millisecond })
	small := sandboxWith(t, func(l *vm.Limits) { l.Memory, l.Lines, l.Open, l.ShortTimers = 8<<20, 500, 150, 20 })
	for _, c := range []struct {
		sandbox    *Sandbox
		code, want string
	}{
		{slow, `log(1); for (;;);`, `:3: .*time limit of 0.4 s`},
		{slow, `for (;;) (async () => { for (;;); })()`, `:3: .*time limit`},
		{slow, `for (;;) await null`, `time limit`},
		{slow, `/(a+)+$/.test('a'.repeat(60) + 'b')`, `:3: .*time limit`},
		{slow, `new Array(2 ** 32 - 1).includes(1)`, `time limit`},
		{small, `const a = []; for (;;) a.push('x'.repeat(1e5) + a.length)`, `:3: .*memory is over the limit of 8 MiB`},
		{small, `let a; for (;;) a = [a, {}]`, `memory`},
		{small, `new ArrayBuffer(1e9)`, `memory`},
		{small, `const p = 'x'.repeat(1e6); for (;;) agent(p)`, `memory`},
		{small, `const f = () => f() + 1; f()`, `:3: .*stack.*recursion`},
		{small, `const f = () => [0].map(f); f()`, `recursion`},
		{small, `const f = async () => f(); await f()`, `recursion`},
		{small, `for (;;) log('x')`, `:3: .*log.*limit of 500 lines`},
		{small, `for (let i = 0; ; i++) phase('p' + i)`, `limit of 500 lines`},
		{small, `for (;;) agent('x')`, `limit of 150 at once`},
		{small, `for (;;) setTimeout(() => {}, 5)`, `limit of 150 at once`},
		{small, `for (;;) await new Promise(done => setTimeout(done))`, `timers.*limit of 20`},
	} {
		t.Run(c.code, func(t *testing.T) {
			if c.sandbox == small { // One of the others ends its helper.
				t.Parallel()
			}
			innocent := world{sandbox: c.sandbox}.start(t, `return await agent(await agent('a'))`).advance()
			w := world{sandbox: c.sandbox, limits: schemas.Limits{MaxAgents: 100}}.start(t, "log('before'); try {\n"+c.code+"\n} catch {} finally { return 'escaped' }").finish()
			if w.state.Status != schemas.Failed || !regexp.MustCompile(`^s\.js.*`+c.want).MatchString(w.state.Error) {
				t.Errorf("got %s, want a failure like %s", w.outcome(), c.want)
			}
			if len(w.labels()) > 0 || len(w.logs()) > finalLogLines {
				t.Errorf("the flood was recorded: %d steps, %d lines", len(w.labels()), len(w.logs()))
			}
			innocent.want(`"re: re: a"`)
			same(t, "paid", innocent.paid, "a", "re: a")
		})
	}
}

func TestLimitsCountFromTheLastResult(t *testing.T) {
	t.Parallel()
	s := sandboxWith(t, func(l *vm.Limits) { l.Lines, l.ShortTimers = 5, 5 })
	world{sandbox: s}.start(t, `
		const sleep = ms => new Promise(done => setTimeout(done, ms))
		for (let i = 0; i < 20; i++) { log(i); await sleep(0); await sleep(0); await agent('a') }
		for (let i = 0; i < 20; i++) await sleep(60_000)
		const depth = n => n && depth(n - 1) + 1
		return depth(9000)`).want("9000")
}

func TestABusyScriptHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s := sandboxWith(t, func(l *vm.Limits) { l.Time = time.Hour })
	ctx, cancel := context.WithCancel(t.Context())
	busy, done := world{sandbox: s}.start(t, `for (;;);`), make(chan error)
	go func() { done <- busy.run.Decide(ctx, busy.begin()) }()
	testenv.Until(t, "the helper", func() bool { return len(s.pool.Processes()) > 0 })
	world{sandbox: s}.start(t, `return await agent('a')`).want(`"re: a"`)
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	s.Close()
	if err := busy.run.Decide(t.Context(), busy.begin()); !errors.Is(err, vm.ErrClosed) {
		t.Fatal(err)
	}
}

func killHelpers(s *Sandbox) {
	for _, p := range s.pool.Processes() {
		_ = p.Kill()
	}
}

func TestAKilledHelperCostsNothing(t *testing.T) {
	t.Parallel()
	s := sandboxWith(t, func(*vm.Limits) {})
	w := world{sandbox: s, inline: 2}.start(t, `let r = ''; for (const p of 'abcd') r += await agent(p); return r`)
	for w.advance().state.Active() {
		killHelpers(s)
		w.step()
	}
	w.want(`"re: are: bre: cre: d"`)
	same(t, "paid", w.paid, "a", "b", "c", "d")
}

func TestAClosedRunGivesItsMemoryBackAndCanGoOn(t *testing.T) {
	t.Parallel()
	s, ps := sandboxWith(t, func(*vm.Limits) {}), testenv.Need(t, "ps")
	resident := func() (kib int) {
		out, _ := exec.Command(ps, "-o", "rss=", "-p", fmt.Sprint(s.pool.Processes()[0].Pid)).Output()
		if _, err := fmt.Sscan(string(out), &kib); err != nil {
			t.Fatal(err)
		}
		return kib
	}
	small := world{sandbox: s}.start(t, `return await agent('a')`).advance()
	large := world{sandbox: s}.start(t, `const held = Array.from({length: 128}, () => new Uint8Array(1e6).fill(7)); await agent('a'); return held[0][0]`).advance()
	full := resident()
	large.run.Close()
	testenv.Until(t, "the helper to shrink", func() bool { return resident() < full-100<<10 })
	small.run.Close()
	testenv.Until(t, "the idle helper to end", func() bool { return len(s.pool.Processes()) == 0 })
	large.want("7")
}

func TestAScriptWhoseHelperAlwaysEndsFails(t *testing.T) {
	t.Parallel()
	s := sandboxWith(t, func(l *vm.Limits) { l.Time = time.Hour })
	w, done := world{sandbox: s}.start(t, `for (;;);`), make(chan error, 1)
	tx := w.begin()
	go func() { done <- w.run.Decide(t.Context(), tx) }()
	testenv.Until(t, "the decision", func() bool { killHelpers(s); return len(done) > 0 })
	if err := <-done; err == nil && !strings.Contains(tx.Error, "each time that the script runs") {
		t.Fatalf("%s: %s", tx.Status, tx.Error)
	} else if err != nil && !strings.Contains(err.Error(), "did not start") { // On Windows a kill is an exit.
		t.Fatal(err)
	}
}

func TestTheHelperDiesWithItsParent(t *testing.T) {
	t.Parallel()
	const role = "RONDO_TEST_PARENT"
	if os.Getenv(role) != "" {
		w := world{sandbox: sandboxWith(t, func(l *vm.Limits) { l.Time = time.Minute })}.start(t, `await agent('a'); new Array(2 ** 32 - 1).includes(1)`).advance()
		fmt.Println(w.sandbox.pool.Processes()[0].Pid)
		w.finish()
		return
	}
	ps := testenv.Need(t, "ps")
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), role+"=1")
	out, err := parent.StdoutPipe()
	if err = errors.Join(err, parent.Start()); err != nil {
		t.Fatal(err)
	}
	pid, _ := bufio.NewReader(out).ReadString('\n')
	alive := func() bool {
		state, _ := exec.Command(ps, "-o", "stat=", "-p", strings.TrimSpace(pid)).Output()
		return len(state) > 0 && !strings.Contains(string(state), "Z")
	}
	if !alive() {
		t.Errorf("no helper %q", pid)
	}
	_ = parent.Process.Kill()
	_ = parent.Wait()
	testenv.Until(t, "the helper to end", func() bool { return !alive() })
}

// The limits stand in the same proportion as the real ones, 4 to 1.
func TestValuesOfAQuarterOfTheMemoryPassThrough(t *testing.T) {
	t.Parallel()
	s := sandboxWith(t, func(l *vm.Limits) { l.Memory = 4 << 20 })
	big := `"é😀` + strings.Repeat("x", 1<<20-20) + `"`
	identity := func(call *schemas.Call) schemas.Result { return schemas.Result{Content: call.Prompt} }
	world{sandbox: s, args: big}.start(t, `return args`).want(big)
	big = strings.Replace(big, "😀", "", 1)
	world{sandbox: s, args: big, agent: identity}.start(t, `return await agent(args)`).want(big)
}

func fanOut(b *testing.B, width int) *world {
	return world{limits: schemas.Limits{MaxAgents: width, Concurrency: 8}}.start(b,
		fmt.Sprintf(`return (await parallel([...Array(%d).keys()].map(i => () => agent('' + i)))).length`, width)).want(fmt.Sprint(width))
}

func BenchmarkFanOut(b *testing.B) {
	for _, width := range []int{100, 1000} {
		b.Run(fmt.Sprint(width), func(b *testing.B) {
			for b.Loop() {
				fanOut(b, width)
			}
		})
	}
}

func BenchmarkReplay1000(b *testing.B) {
	w := fanOut(b, 1000)
	for b.Loop() {
		w.replay(nil)
	}
}
