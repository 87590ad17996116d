package client_test

import (
	"bytes"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

func TestReplayFindsTheFirstRoundThatWouldDiffer(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	log, err := client.ReadExport(bytes.NewReader(l.export(l.run(l.file(), "a flag", client.StartOptions{}).ID)))
	l.check(err)
	l.bill()
	for _, c := range []struct {
		old, new, recorded, now string
		round                   int
	}{
		{old: "meta.approved", new: "round > 3"},
		{old: "approved: boolean", new: "approved: {type: boolean, title: Verdict}"},
		{"meta.approved", "round >= 2", "coder", "__end__", 2},
		{"meta.approved", "round > 4", "__end__", "coder", 4},
		{"{to: coder}", "{fail: no second try}", "coder", "fail: no second try", 2},
		{"meta.approved", "8 / (round - 2) == 4", "coder", "error: ", 2},
		{"approved: boolean", "approved: boolean, score: number", "a result of reviewer", "refused: ", 2},
	} {
		report, err := log.Replay(l.ctx, l.file(c.old, c.new))
		l.check(err)
		d := append(report.Diverged, client.Divergence{})[0]
		if report.Threads != 1 || d.Round != c.round || d.Recorded != c.recorded || !strings.HasPrefix(d.Now, c.now) {
			t.Errorf("with %q: got %v", c.new, d)
		}
	}
	_, err = log.Replay(l.ctx, l.script("return 1"))
	l.wantRefused(err, "cannot take its place")
	l.wantBill()
}

func TestReplayUsesTheLimitsOfEachMoment(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	paused := l.run(l.file("meta.approved", "maxRounds > 2"), "a flag", client.StartOptions{Limits: client.Limits{MaxRounds: 2}})
	done := l.wait(paused.ID, l.Resume(l.ctx, paused.ID, client.ResumeOptions{Limits: client.Limits{MaxRounds: 3}}))
	l.wantSame("rounds", []any{done.Round, done.Status}, []any{2, schemas.Completed})
	l.wantSame("the divergence", l.replay(done, nil), nil)
}

func TestReplayOfAThreadWhoseModeratorFailed(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	failed := l.run(l.file("meta.approved", "8 / (round - 2) == 4"), "a flag", client.StartOptions{})
	l.wantSame("with its own file", []any{failed.Status, l.replay(failed, nil)}, []any{schemas.Failed, nil})
	if d := l.replay(failed, l.file()); d == nil || d.Round != 2 || !strings.HasPrefix(d.Recorded, "error: ") || d.Now != "coder" {
		t.Errorf("with the mended file: got %v", d)
	}
}

func TestReplayAll(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	report, err := l.ReplayAll(l.ctx, nil)
	l.check(err)
	l.wantSame("no threads", report, struct {
		Threads  int   `json:"threads"`
		Diverged []int `json:"diverged"`
	}{0, []int{}})

	done := l.run(l.file(), "a flag", client.StartOptions{})
	resumed := l.run(l.file(), "a flag", client.StartOptions{Limits: client.Limits{MaxRounds: 1}})
	l.run(l.file(), "too short to differ", client.StartOptions{Limits: client.Limits{MaxRounds: 1}})
	audit := l.run(l.script("return await agent('a')"), "", client.StartOptions{})
	l.check(l.Remove(l.ctx, l.run(l.file(), "removed", client.StartOptions{}).ID))
	l.wait(resumed.ID, l.Resume(l.ctx, resumed.ID, client.ResumeOptions{Limits: client.Limits{MaxRounds: 9}}))
	compiled, err := l.Start(l.ctx, client.Named("review"), "", client.StartOptions{})
	l.check(err)
	_, err = l.Start(l.ctx, *l.file("name: review", "name: unserved"), "", client.StartOptions{})
	l.check(err)
	l.check(l.bus.Put(l.ctx, l.bus.Prefix().Log(store.NewID()), []byte("garbage")))

	summary := func(with *client.Workflow) []any {
		report, err := l.ReplayAll(l.ctx, with)
		l.check(err)
		all := []any{report.Threads, report.Skipped[schemas.KindGo], len(report.Unreadable)}
		for _, d := range report.Diverged {
			all = append(all, d.ID, d.Now)
		}
		return all
	}
	l.wantSame("pinned", summary(nil), []any{5, 1, 0})
	l.wantSame("new routes", summary(l.file("meta.approved", "round >= 2")), []any{3, 1, 0, done.ID, schemas.END, resumed.ID, schemas.END})
	l.wantSame("a new script", summary(l.script("return await agent('b')")), []any{1, 0, 0, audit.ID, `agent("b")`})

	state, err := store.New(l.bus).Load(l.ctx, resumed.ID)
	l.check(err)
	corrupt, err := schemas.Encode(&schemas.Record{First: state.First, Events: []schemas.Event{{Type: schemas.StepFinished, Step: 9}}})
	l.check(err)
	l.check(l.bus.Put(l.ctx, l.bus.Prefix().Log(resumed.ID), corrupt))
	l.wantSame("with one corrupt thread", summary(nil), []any{4, 1, 1})

	_, err = l.log(&client.Thread{Summary: client.Summary{ID: compiled}}).Replay(l.ctx, nil)
	l.wantRefused(err, "cannot reach compiled code")
}

// BenchmarkReplayAll runs N ten-round threads with no-op roles, and then replays
// them all. Choose N with -benchtime 10000x.
func BenchmarkReplayAll(b *testing.B) {
	const atOnce = 64
	for name, lazy := range map[string]bool{"synced": false, "lazy": true} {
		b.Run(name, func(b *testing.B) {
			opts := testbus.Options(b)
			opts.LazySync, opts.Logger = lazy, slog.New(slog.DiscardHandler)
			l := labOn(b, testbus.Open(b, opts), atOnce)
			w, began := l.file("meta.approved", "meta.approved && round >= 10"), time.Now()
			var started atomic.Int64
			var runs sync.WaitGroup
			for range atOnce {
				runs.Go(func() {
					for started.Add(1) <= int64(b.N) {
						id, err := l.Start(l.ctx, *w, strings.Repeat("x", 256), client.StartOptions{})
						if err == nil {
							_, err = l.Wait(l.ctx, id)
						}
						if err != nil {
							b.Error(err)
						}
					}
				})
			}
			runs.Wait()
			ran := time.Since(began)

			b.ResetTimer()
			report, err := l.ReplayAll(l.ctx, w)
			b.StopTimer()
			if err != nil || report.Threads != b.N || len(report.Diverged) > 0 || len(l.bill()) != 10*b.N {
				b.Fatalf("got %+v, %v", report, err)
			}
			b.ReportMetric(ran.Seconds()/b.Elapsed().Seconds(), "times-faster")
		})
	}
}
