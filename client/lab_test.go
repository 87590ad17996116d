package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

// labFile is approved in round 4.
const labFile = `name: review
roles:
  coder: {}
  reviewer:
    meta: {approved: boolean}
routes:
  START: coder
  coder: reviewer
  reviewer:
    - {if: meta.approved, to: END}
    - {to: coder}
`

// A lab has services on a bus of its own, and notes every call that is paid for.
type lab struct {
	*client.Client
	tb  testing.TB
	ctx context.Context
	bus *bus.Bus

	mu     sync.Mutex
	paid   []string
	broken string // agents fail on this prompt
}

func newLab(tb testing.TB) *lab {
	tb.Helper()
	return labOn(tb, testbus.New(tb), 0)
}

func labOn(tb testing.TB, b *bus.Bus, concurrency int) *lab {
	l := &lab{Client: client.New(b), tb: tb, ctx: tb.Context(), bus: b}
	w := roleworkers.New(b, roleworkers.Options{Concurrency: concurrency})
	w.Role("review", "coder", roleworkers.HandlerFunc(l.coder))
	w.Role("review", "reviewer", roleworkers.HandlerFunc(l.reviewer))
	w.Agents(roleworkers.HandlerFunc(l.agent))
	testbus.Run(tb, w.Run)
	testbus.Run(tb, moderator.New(b, moderator.Options{}).Run)
	return l
}

func (l *lab) pay(what string) (nth int, broken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.paid = append(l.paid, what)
	return len(l.paid), what == l.broken
}

func (l *lab) coder(_ context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
	l.pay(fmt.Sprint("coder ", req.Round))
	return roleworkers.Response{Content: fmt.Sprintf("draft %d of %s", req.Round, req.Messages[0].Content)}, nil
}

func (l *lab) reviewer(_ context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
	l.pay(fmt.Sprint("reviewer ", req.Round))
	return roleworkers.Response{Content: "read", Meta: fmt.Appendf(nil, `{"approved":%t}`, req.Round >= 3)}, nil
}

func (l *lab) agent(_ context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
	nth, broken := l.pay(req.Prompt)
	switch {
	case broken:
		return roleworkers.Response{}, errors.New("out of order")
	case req.Prompt == "count":
		return roleworkers.Response{Content: fmt.Sprint("call ", nth)}, nil
	}
	return roleworkers.Response{Content: "re: " + req.Prompt}, nil
}

// bill returns the calls that were paid for since the last bill, sorted.
func (l *lab) bill() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	paid := slices.Sorted(slices.Values(l.paid))
	l.paid = nil
	return paid
}

func (l *lab) wantBill(want ...string) {
	l.tb.Helper()
	if got := l.bill(); !slices.Equal(got, want) {
		l.tb.Errorf("paid for %.80q, want %.80q", got, want)
	}
}

func (l *lab) breakOn(prompt string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.broken = prompt
}

func (l *lab) check(err error) {
	l.tb.Helper()
	if err != nil {
		l.tb.Fatal(err)
	}
}

func (l *lab) wantRefused(err error, words string) {
	l.tb.Helper()
	if !errors.Is(err, client.ErrRefused) || !strings.Contains(err.Error(), words) {
		l.tb.Errorf("want a refusal that says %q, got %v", words, err)
	}
}

// file returns labFile after replacing each old text by its new one.
func (l *lab) file(oldNew ...string) *client.Workflow {
	l.tb.Helper()
	f, err := client.Parse("review.yaml", strings.NewReplacer(oldNew...).Replace(labFile))
	l.check(err)
	return &f
}

func (l *lab) script(body string) *client.Workflow {
	l.tb.Helper()
	s, err := client.Parse("audit.js", "export const meta = { name: 'audit', description: 'A test' }\n"+body)
	l.check(err)
	return &s
}

func (l *lab) wait(id string, err error) *client.Thread {
	l.tb.Helper()
	l.check(err)
	t, err := l.Wait(l.ctx, id)
	l.check(err)
	return t
}

func (l *lab) run(w *client.Workflow, prompt string, opts client.StartOptions) *client.Thread {
	l.tb.Helper()
	return l.wait(l.Start(l.ctx, *w, prompt, opts))
}

// fork also checks that the fork replays.
func (l *lab) fork(parent *client.Thread, opts client.ForkOptions) *client.Thread {
	l.tb.Helper()
	t := l.wait(l.Fork(l.ctx, parent.ID, opts))
	if d := l.replay(t, nil); d != nil {
		l.tb.Errorf("the fork does not replay: %v", d)
	}
	return t
}

func (l *lab) log(t *client.Thread) *client.Log {
	l.tb.Helper()
	log, err := l.Log(l.ctx, t.ID)
	l.check(err)
	return log
}

func (l *lab) replay(t *client.Thread, with *client.Workflow) *client.Divergence {
	l.tb.Helper()
	report, err := l.log(t).Replay(l.ctx, with)
	if l.check(err); len(report.Diverged) == 0 {
		return nil
	}
	return &report.Diverged[0]
}

func (l *lab) export(id string) []byte {
	l.tb.Helper()
	var out bytes.Buffer
	l.check(l.Export(l.ctx, id, &out))
	return out.Bytes()
}

func (l *lab) wantResult(t *client.Thread, want string) {
	l.tb.Helper()
	if t.Status != schemas.Completed || t.Result.Text != want {
		l.tb.Errorf("the thread is %s (%s) with %.200s, want %.200s", t.Status, t.Error, t.Result.Text, want)
	}
}

func (l *lab) wantSame(what string, got, want any) {
	l.tb.Helper()
	a, _ := json.Marshal(got)
	b, _ := json.Marshal(want)
	if !bytes.Equal(a, b) {
		l.tb.Errorf("%s:\n got %.600s\nwant %.600s", what, a, b)
	}
}
