package thread_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

var rewrite = flag.Bool("rewrite", false, "write what happened into testdata/*.txt, in place of comparing")

// TestScenarios plays the files in testdata. An unindented line is a comment or
// a command, and the indented lines under a command are what it must lead to.
// After each command the thread is advanced as a moderator would, and its log is
// replayed. To accept a change, run with -rewrite and read the diff.
func TestScenarios(t *testing.T) {
	for _, path := range scenarioFiles(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want := readScenario(t, path)
			got, _ := play(t, want)
			if *rewrite {
				if err := os.WriteFile(path, []byte(strings.Join(got, "\n")), 0o600); err != nil {
					t.Fatal(err)
				}
				return
			}
			// Both end with the empty line, so neither is a prefix of the other.
			for i := range min(len(got), len(want)) {
				if got[i] != want[i] {
					t.Fatalf("%s:%d:\n got: %s\nwant: %s", path, i+1, got[i], want[i])
				}
			}
		})
	}
}

func scenarioFiles(t testing.TB) []string {
	paths, err := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	return paths
}

func readScenario(t testing.TB, path string) []string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(string(data), "\r\n", "\n"))+"\n", "\n")
}

// play returns the scenario as it went, and the log of each of its threads.
func play(t testing.TB, lines []string) (out []string, logs []*modelLog) {
	var sc *scenario
	for _, line := range lines {
		if strings.HasPrefix(line, "\t") {
			continue
		}
		out = append(out, line)
		if line == "" || line[0] == '#' {
			continue
		}
		if strings.HasPrefix(line, "start ") {
			sc = &scenario{t: t, log: &modelLog{t: t}, state: thread.New(threadID)}
			logs = append(logs, sc.log)
		}
		for _, said := range sc.run(line) {
			out = append(out, "\t"+said)
		}
	}
	return out, logs
}

type scenario struct {
	t     testing.TB
	log   *modelLog
	state *thread.State
	now   int64
	// todo is what the script does when it is next asked.
	todo []command
	out  []string
}

// A command is a verb, then words and key=value pairs. Those that one line
// joins with "; " make one change.
type command struct {
	verb  string
	words []string
	pairs map[string]string
}

func parseCommand(text string) command {
	fields := strings.Fields(text)
	c := command{verb: fields[0], pairs: map[string]string{}}
	for _, field := range fields[1:] {
		if key, value, ok := strings.Cut(field, "="); ok {
			c.pairs[key] = value
		} else {
			c.words = append(c.words, field)
		}
	}
	return c
}

func (c command) word(i int) string {
	if i >= len(c.words) {
		return ""
	}
	return c.words[i]
}

func number(text string) int {
	n, err := strconv.Atoi(cmp.Or(text, "0"))
	if err != nil {
		panic(err)
	}
	return n
}

func (c command) limits() schemas.Limits {
	return schemas.Limits{
		MaxRounds: number(c.pairs["rounds"]), MaxAgents: number(c.pairs["agents"]), Concurrency: number(c.pairs["concurrency"]),
		Budget: int64(number(c.pairs["budget"])), MaxCost: float64(number(c.pairs["cost"])),
		Attempts: number(c.pairs["attempts"]), TimeoutMs: int64(number(c.pairs["timeout"])), DeadlineMs: int64(number(c.pairs["deadline"])),
	}
}

func (c command) route() schemas.Route {
	queue := cmp.Or(c.pairs["queue"], "q")
	return schemas.Route{Queue: queue, Inbox: queue}
}

func (sc *scenario) say(format string, args ...any) {
	sc.out = append(sc.out, fmt.Sprintf(format, args...))
}

func (sc *scenario) run(line string) []string {
	sc.out = nil
	switch c := parseCommand(line); {
	case c.verb == "signal":
		return []string{showSignal(sc.state, number(c.word(0)))}
	case c.verb == "wait" && len(c.words) > 0:
		sc.now += int64(number(c.word(0)))
	case c.verb == "wait":
		sc.now = max(sc.now, sc.state.Due())
	}
	tx, copied := sc.state.Begin(sc.now), false
	for text := range strings.SplitSeq(line, "; ") {
		c := parseCommand(text)
		copied = copied || c.verb == "copied"
		if err := sc.do(tx, c); errors.Is(err, thread.ErrRefused) {
			sc.say("refused: %v", err)
		} else if err != nil {
			sc.t.Fatalf("%s: %v", line, err)
		}
	}
	for again := true; again; tx = sc.state.Begin(sc.now) {
		again = !copied && sc.advance(tx)
		sc.log.commit(tx, copied)
		sc.out = append(sc.out, showChange(tx)...)
	}
	sc.log.checkReplay(sc.state)
	return append(sc.out, showState(sc.state))
}

func (sc *scenario) advance(tx *thread.Tx) bool {
	decider := thread.Moderated(obedient{})
	if tx.Kind == schemas.KindScript {
		decider = deciderFunc(sc.script)
	}
	again, err := tx.Advance(decider)
	if err != nil {
		sc.t.Fatal(err)
	}
	return again
}

func (sc *scenario) do(tx *thread.Tx, c command) error {
	content, meta := c.pairs["content"], c.pairs["meta"]
	switch c.verb {
	case "wait", "copied":
	case "start":
		tx.Create(schemas.Start{Workflow: "flow", Kind: schemas.Kind(c.word(0))}, "go", c.limits(), c.route())
	case "advance":
		sc.advance(tx)
	case "tell":
		return tx.Tell(c.word(0), "")
	case "report":
		var session *schemas.Session
		if id := c.pairs["session"]; id != "" {
			session = &schemas.Session{ID: id}
		}
		_ = tx.Report(context.Background(), number(c.word(0)), &schemas.Result{Content: schemas.Inline(content), Meta: schemas.Inline(meta), Attempt: schemas.Attempt{
			Outcome: schemas.Outcome(c.word(1)), Error: c.pairs["error"], RetryAfterMs: int64(number(c.pairs["after"])),
			Worker: "w", StillRunning: c.pairs["still"] != "", EndedAt: sc.now, Fallback: c.pairs["fallback"] != "", Session: session,
			Usage: schemas.Usage{OutputTokens: int64(number(c.pairs["tokens"])), CostUSD: float64(number(c.pairs["cost"]))},
		}})
	case "abandon":
		tx.Abandon(number(c.word(0)), schemas.Outcome(c.word(1)), "gone")
	case "repin":
		return tx.Repin(nil, nil, []schemas.Call{{Role: c.word(0), Kind: schemas.RoleKind(c.pairs["kind"]), Prompt: schemas.Inline(c.pairs["prompt"])}})
	case "answer":
		return tx.Answer(number(c.word(0)), content, meta)
	case "cancel":
		if len(c.words) > 0 {
			return tx.CancelStep(number(c.word(0)))
		}
		tx.Cancel()
	case "interrupt":
		tx.Interrupt()
	case "resume":
		tx.Resume(c.limits(), c.route())
	case "delete":
		tx.Delete()
	case "offer":
		tx.Offer(schemas.Kept{
			Key: thread.CallKey(new(agentCall(c.word(0)))), Step: number(c.pairs["step"]), Missing: content == "", Content: schemas.Inline(content),
		})
	case "inherit":
		call, _ := obedient{}.Call(c.word(0))
		tx.Inherit(call, schemas.Inline(content), schemas.Inline(meta))
	case "agent", "ask", "timer", "clear", "phase", "log", "return", "throw":
		sc.todo = append(sc.todo, c)
	default:
		return errors.New("there is no such command")
	}
	return nil
}

func (sc *scenario) script(tx *thread.Tx) error {
	for _, c := range sc.todo {
		switch c.verb {
		case "agent":
			for _, prompt := range c.words {
				call := agentCall(prompt)
				call.Schema = schemas.Inline(c.pairs["schema"])
				if !tx.Open(call) {
					tx.Drain(schemas.Stop{Status: schemas.Paused, Reason: schemas.ReasonMaxAgents})
				}
			}
		case "ask":
			tx.Open(personCall(c.word(0)))
		case "timer":
			tx.SetTimer(number(c.word(0)), int64(number(c.word(1))))
		case "clear":
			tx.ClearTimer(number(c.word(0)))
		case "phase":
			tx.Phase(c.word(0))
		case "log":
			tx.Log(c.word(0))
		case "return":
			tx.Stop(schemas.Stop{Status: schemas.Completed, Result: schemas.Inline(c.word(0))})
		case "throw":
			tx.Stop(schemas.Stop{Status: schemas.Failed, Error: c.word(0)})
		}
	}
	sc.todo = nil
	return nil
}
