//go:build unix

package killtest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

var (
	faultsFlag   = flag.Int("faults", 60, "the least number of faults to make on each kind of bus")
	upgradesFlag = flag.Int("upgrades", 0, "how many upgrades from the old release to make")
	oldFlag      = flag.String("old", "", "the old release's `program` (default: build it from git's history)")
	seedFlag     = flag.Uint64("seed", 1, "the seed of the faults and the load")
	longFlag     = flag.Duration("long", 0, "the least time for which the long role runs")
	workerFlag   = flag.String("worker", "", "the `command` of one more worker to put under faults")
	rondoFlag    = flag.String("rondo", "", "the rondo `program` to test (default: build it)")
	keepFlag     = flag.String("keep", "", "a `folder` for the processes' logs and the ledger (default: a temporary one, which is kept after a failure)")
)

// longRun is the number of faults from which a run has the outages that take long.
const longRun = 200

// TestMain lets the test's binary be a Go workflow's moderator, a Go worker, and a
// program that plays a role.
func TestMain(m *testing.M) {
	parts := map[string]func(context.Context) error{"moderator": moderate, "worker": work, "role": playProgram}
	if len(os.Args) == 2 && parts[os.Args[1]] != nil {
		if err := parts[os.Args[1]](context.Background()); err != nil {
			log.Fatal(err)
		}
		return
	}
	flag.Parse()
	// These tests wait much of the time, so more run at once than a small machine has cores.
	_ = flag.Set("test.parallel", "6")
	os.Exit(m.Run())
}

type baton struct {
	More bool `json:"more"`
}

type relay struct {
	workflow.Of[relay]
	Ping workflow.Role[relay, baton] `role:"ping"`
	Pong workflow.Role[relay, baton] `role:"pong"`
}

// The Go workflow has the file's name, and so its queues: one worker serves both.
var flow = workflow.Declare[relay]("relay")

func moderate(ctx context.Context) error {
	more := func(b baton, _ workflow.Turn) bool { return b.More }
	def, err := flow.Routes(flow.Start.Then(flow.Ping), flow.Ping.If(more, flow.Pong).Else(flow.End), flow.Pong.If(more, flow.Ping).Else(flow.End))
	if err != nil {
		return err
	}
	b, err := bus.Open(ctx, bus.Options{})
	if err != nil {
		return err
	}
	return moderator.Serve(ctx, b, def)
}

func work(ctx context.Context) error {
	b, err := bus.Open(ctx, bus.Options{})
	if err != nil {
		return err
	}
	w := roleworkers.New(b, roleworkers.Options{Workspace: schemas.WorkspaceGit})
	w.Role("relay", "ping", roleworkers.HandlerFunc(play))
	w.Role("relay", "pong", roleworkers.HandlerFunc(play))
	w.Role(team, "side", roleworkers.InPool(roleworkers.HandlerFunc(play), crewPool))
	w.Role(team, "tidy", roleworkers.InPool(roleworkers.HandlerFunc(play), crewPool))
	w.Agents(roleworkers.HandlerFunc(play))
	return w.Run(ctx)
}

func playProgram(ctx context.Context) error {
	req := new(roleworkers.Request)
	if err := json.NewDecoder(os.Stdin).Decode(req); err != nil {
		return err
	}
	resp, err := perform(ctx, req)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(map[string]any{"content": resp.Content, "meta": resp.Meta, "usage": resp.Usage})
	}
	return errors.Join(err, noteReport(resp))
}

func play(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
	resp, err := perform(ctx, req)
	return resp, errors.Join(err, noteReport(resp))
}

// noteReport notes in the ledger "reports" that a run has told its worker what it cost.
func noteReport(resp roleworkers.Response) error {
	return appendLine("reports", resp.Usage.InputTokens, uptime().Milliseconds())
}

// usageOf returns what a run reports. Its name is a number, so each cost can be traced to its run.
func usageOf(name int64) workflow.Usage {
	return workflow.Usage{InputTokens: name, OutputTokens: 1, CostUSD: float64(name) / maxName}
}

const maxName = 1 << 39

// uptime is the ledgers' clock, which all processes share and no fault moves.
func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return time.Duration(now.Nano())
}

// perform is every role. The first line of the prompt is a plan, with one leg
// MILLISECONDS:BYTES for each round. The role notes its run in the ledger, sleeps,
// and returns "RUN HASH\n" and that many bytes, where HASH is of all that it was given.
// A leg of -1 ms lasts until the file "release" is there.
func perform(ctx context.Context, req *roleworkers.Request) (resp roleworkers.Response, err error) {
	given, round := []string{req.Prompt}, 0
	if len(req.Messages) > 0 {
		given, round = nil, req.Round
		for _, m := range req.Messages {
			given = append(given, m.Content)
		}
	}
	legs := legsOf(given[0])
	var ms, size int
	if _, err := fmt.Sscanf(legs[round], "%d:%d", &ms, &size); err != nil {
		return resp, err
	}
	resp.Usage = usageOf(1 + rand.Int64N(maxName-1))
	name := fmt.Sprint(resp.Usage.InputTokens)
	if err := appendLine("ledger", req.Thread, req.Number, name, os.Getenv("KILLTEST_LIFE"), uptime().Milliseconds()); err != nil {
		return resp, err
	}
	if err := editFiles(req, name); err != nil {
		return resp, err
	}
	for waiting := true; waiting; {
		select {
		case <-ctx.Done():
			return resp, ctx.Err()
		case <-time.After(time.Duration(max(ms, -100*ms)) * time.Millisecond):
		}
		_, err := os.Stat(inSite("release"))
		waiting = ms < 0 && err != nil
	}
	resp.Content = name + " " + hashOf(given...) + "\n" + strings.Repeat("x", size)
	resp.Meta, err = json.Marshal(baton{More: round+1 < len(legs)})
	return resp, err
}

// inSite returns the path of a file in the site's folder, for a role that may run in a copy of its thread's files.
func inSite(name string) string { return filepath.Join(os.Getenv("KILLTEST_SITE"), name) }

func appendLine(ledger string, words ...any) error { return appendTo(inSite(ledger), words...) }

func appendTo(path string, words ...any) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = fmt.Fprintln(file, words...)
	return err
}

func headOf(text string) string {
	head, _, _ := strings.Cut(text, "\n")
	return head
}

func legsOf(prompt string) []string { return strings.Fields(headOf(prompt)) }

func hashOf(texts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(texts, "|"))))
}
