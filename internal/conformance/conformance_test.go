package conformance_test

import (
	"context"
	"errors"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/conformance"
)

func options(worker string, level conformance.Level, rules ...string) conformance.Options {
	return conformance.Options{Argv: os.Args[:1], Env: []string{workerVariable + "=" + worker}, Level: level, Rules: rules}
}

func run(t *testing.T, opts conformance.Options) *conformance.Report {
	t.Helper()
	report, err := conformance.Run(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// The cases mostly wait, so they all run at once, which t.Parallel would not allow.
func TestWorkers(t *testing.T) {
	var wg sync.WaitGroup
	defer wg.Wait()
	start := func(name string, test func(*testing.T)) { wg.Go(func() { t.Run(name, test) }) }

	for worker, level := range map[string]conformance.Level{"go": conformance.Full, "bare": conformance.Minimal} {
		start(worker+" passes", func(t *testing.T) {
			report := run(t, options(worker, level))
			if !report.Passed || len(report.With(conformance.Skipped)) > 0 && runtime.GOOS != "windows" {
				t.Errorf("\n%s", report)
			}
		})
	}

	// A case with no rules is caught by the first exchange.
	for _, c := range []struct{ worker, rules, broken, seen string }{
		{"bare:crashes", "", "connect", "exited with code 3"},
		{"bare:does not escape", "", "consumer", "Probe@conformance"},
		{"bare:limits deliveries", "", "consumer", `"max_deliver":3`},
		{"bare:guesses the subject", "", "reply", "trial.result.conformance."},
		{"bare:answers the delivery", "", "reply", "to the ack subject"},
		{"bare:sends meta as a map", "", "envelope", "cannot be read"},
		{"bare:sends no version", "", "envelope", "version"},
		{"bare:acks first", "", "ack", "before it published"},
		{"bare:never acks", "", "ack", "had not acked"},
		{"bare:acks whatever the answer", "ack", "ack", "refused its result"},
		{"bare:takes a duplicate for an error", "duplicate", "duplicate", "did not ack"},
		{"bare:does not keep alive", "keep-alive", "keep-alive", "silent for 15s"},
		{"bare:naks a failure", "failure", "failure", "naked"},
		{"bare:hoards", "no-hoarding", "no-hoarding", "with a concurrency of 1"},
		{"bare:ignores cancel", "cancel", "cancel", "the role went on"},
		{"bare:terminates newer signals", "newer", "newer", "terminated"},
		{"bare:claims for ever", "claim", "claim", `Nats-TTL ""`},
		{"go:aborts on SIGTERM", "drain", "drain", "sleep 3000"},
		{"bare", "claim", "claim", "that another worker had claimed"},
		{"bare", "open", "open", "that the log had closed"},
		{"bare", "renew holder hold reconnect presence", "renew holder hold reconnect presence", ""},
		{"bare", "drain timeout chain content account garbage", "drain timeout chain content account garbage", ""},
	} {
		start(c.worker+" breaks "+c.broken, func(t *testing.T) {
			if runtime.GOOS == "windows" && strings.Contains(c.rules, "drain") {
				t.Skip("Windows has no SIGTERM")
			}
			report := run(t, options(c.worker, conformance.Full, strings.Fields(c.rules)...))
			if report.Passed || strings.Join(report.With(conformance.Broken), " ") != c.broken || !strings.Contains(report.String(), c.seen) {
				t.Errorf("want %s broken, and %q seen; got\n%s", c.broken, c.seen, report)
			}
		})
	}
}

func TestACommandThatDoesNotServeSaysWhy(t *testing.T) {
	missing := conformance.Options{Argv: []string{"./no-such-worker"}, Level: conformance.Minimal}
	for want, opts := range map[string]conformance.Options{
		"no-such-worker is not found":  missing,
		"output: no module named nats": options("bare:crashes", conformance.Minimal),
	} {
		report := run(t, opts)
		if report.Passed || !strings.Contains(report.String(), want) || len(report.With(conformance.Passed)) > 0 {
			t.Errorf("want %q; got\n%s", want, report)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, opts := range []conformance.Options{
		{Level: conformance.Full}, options("go", "most"), options("go", conformance.Minimal, "chain"),
	} {
		if _, err := conformance.Run(t.Context(), opts); !errors.Is(err, conformance.ErrUsage) {
			t.Errorf("%+v: got %v, want ErrUsage", opts, err)
		}
	}
}

func TestAnInterruptLeavesNothingBehind(t *testing.T) {
	scratch := t.TempDir()
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, scratch)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if report, err := conformance.Run(ctx, options("bare", conformance.Minimal)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, %v; want no verdict", report, err)
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestTheRulesAreThoseOfTheProtocol(t *testing.T) {
	page, err := os.ReadFile("../../schemas/README.md")
	if err != nil {
		t.Fatal(err)
	}
	var written []string
	tables := regexp.MustCompile(`(?m)^\| Rule \| Duty \|\r?\n(\|.*\n)+`).FindAll(page, -1)
	for i, level := range []conformance.Level{conformance.Minimal, conformance.Full} {
		for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` ").FindAllSubmatch(tables[i], -1) {
			written = append(written, string(row[1]))
		}
		var checked []string
		for _, f := range run(t, conformance.Options{Argv: []string{"./no-such-worker"}, Level: level}).Rules {
			checked = append(checked, f.Rule)
		}
		if !slices.Equal(checked, written) {
			t.Errorf("the %s level checks %v, but the page has %v", level, checked, written)
		}
	}
}
