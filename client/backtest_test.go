package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/store"
)

func (l *lab) planBacktest(role string, with *client.Workflow) *client.Backtest {
	l.tb.Helper()
	plan, err := l.PlanBacktest(l.ctx, client.BacktestOptions{Role: role, With: *with})
	l.check(err)
	return plan
}

func (l *lab) backtest(plan *client.Backtest) *client.BacktestReport {
	l.tb.Helper()
	report, err := plan.Run(l.ctx, nil)
	l.check(err)
	return report
}

func TestABacktestThatIsRunTwiceAtOncePaysOnce(t *testing.T) {
	l := newLab(t)
	l.run(l.file(), "a poem", client.StartOptions{})
	l.bill()
	first, second := l.planBacktest("reviewer", l.file()), l.planBacktest("reviewer", l.file())
	_, err := first.Begin(l.ctx)
	l.check(err)
	if _, err = second.Run(l.ctx, nil); !errors.Is(err, client.ErrRunning) {
		t.Fatalf("the second was not refused: %v", err)
	}
	l.wantSame("the steps of each", []int{l.backtest(first).Steps, l.backtest(second).Steps}, []int{2, 2})
	l.wantBill("reviewer 1", "reviewer 3")
}

func TestRemovingAThreadRemovesWhatBacktestsCopied(t *testing.T) {
	l := newLab(t)
	gone, kept := l.run(l.file(), "a secret", client.StartOptions{}), l.run(l.file(), "a poem", client.StartOptions{})
	report := l.backtest(l.planBacktest("coder", l.file()))

	// This one is stopped while its four steps run, and so leaves its trials.
	began, w := make(chan struct{}, 4), roleworkers.New(l.bus, roleworkers.Options{Concurrency: 4})
	w.Role("slow", "coder", roleworkers.HandlerFunc(func(ctx context.Context, _ *roleworkers.Request) (roleworkers.Response, error) {
		began <- struct{}{}
		select {
		case <-ctx.Done():
		case <-l.ctx.Done():
		}
		return roleworkers.Response{}, context.Canceled
	}))
	testbus.Run(t, w.Run)
	plan, err := l.PlanBacktest(l.ctx, client.BacktestOptions{Role: "coder", With: *l.file("name: review", "name: slow"), Threads: []string{gone.ID, kept.ID}})
	l.check(err)
	ctx, stop := context.WithCancel(l.ctx)
	go func() {
		defer stop()
		for range 4 {
			<-began
		}
	}()
	if _, err = plan.Run(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Fatalf("the backtest was not stopped: %v", err)
	}

	l.check(l.Remove(l.ctx, gone.ID))
	report, err = l.BacktestReport(l.ctx, report.ID)
	l.check(err)
	l.wantSame("the report", []any{report.Steps, report.Planned, report.Results[0].ID, report.Results[1].ID}, []any{2, 2, kept.ID, kept.ID})
	trials := 0
	l.check(store.New(l.bus).List(l.ctx, 0, func(sum *thread.Summary) (bool, error) {
		if sum.Backtest != "" {
			trials++
		}
		return true, nil
	}))
	l.wantSame("the trials that are left", trials, 2)
}

func TestAForkGoesOnInTheStubsOfMembers(t *testing.T) {
	l := newLab(t)
	w := l.file("  coder: {}", "  coder: {}\n  both: {all: [reviewer]}", "coder: reviewer\n  reviewer:", "coder: both\n  both:", "meta.approved", "meta.reviewer.approved")
	parent := l.run(w, "a poem", client.StartOptions{Stubs: map[string]json.RawMessage{
		"coder":    json.RawMessage(`[{"content": "1"}, {"content": "2"}]`),
		"reviewer": json.RawMessage(`[{"meta": {"approved": false}}, {"meta": {"approved": true}}]`),
	}})
	fork := l.fork(parent, client.ForkOptions{At: new(3)})
	for _, f := range []*client.Thread{fork, l.fork(fork, client.ForkOptions{At: new(2)}), l.fork(fork, client.ForkOptions{At: new(1)})} {
		l.wantSame("the fork", []any{f.Status, f.Round, f.Messages[3].Content}, []any{"completed", 4, "2"})
	}
}

func TestABacktestOfAMemberWhoseFellowAlsoRanAlone(t *testing.T) {
	l := newLab(t)
	w := l.file("  coder: {}", "  coder: {}\n  both: {all: [coder, reviewer]}", "coder: reviewer\n  reviewer:", "coder: both\n  both:", "meta.approved", "meta.reviewer.approved")
	l.run(w, "a poem", client.StartOptions{})
	l.bill()
	l.wantSame("the steps that differ", l.backtest(l.planBacktest("reviewer", w)).Differ, []int{})
	l.wantBill("reviewer 1", "reviewer 3")
}
