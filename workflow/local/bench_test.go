package local_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/workflow"
	"github.com/rondo/rondo/workflow/local"
)

type PingPong struct {
	workflow.Of[PingPong]
	Ping workflow.Role[PingPong, struct{}] `role:"ping"`
	Pong workflow.Role[PingPong, struct{}] `role:"pong"`
}

var pingPong = workflow.Declare[PingPong]("ping-pong")

// openPingPong returns an engine whose no-op roles take turns up to maxRounds.
func openPingPong(tb testing.TB, opts local.Options) *local.Engine {
	tb.Helper()
	def, err := pingPong.Moderate(func(sig workflow.Signal[PingPong], round, maxRounds int) workflow.Next[PingPong] {
		switch {
		case round == maxRounds:
			return pingPong.End
		case pingPong.Ping.Sent(sig):
			return pingPong.Pong
		default:
			return pingPong.Ping
		}
	})
	if err != nil {
		tb.Fatal(err)
	}
	content := strings.Repeat("x", 256)
	noOp := func(context.Context, []workflow.Message) (workflow.Result[struct{}], error) {
		return workflow.Result[struct{}]{Content: content}, nil
	}
	engine, err := local.Open(tb.Context(), def, func(w *roleworkers.Worker) {
		roleworkers.Handle(w, pingPong.Ping, noOp)
		roleworkers.Handle(w, pingPong.Pong, noOp)
	}, opts)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(engine.Close)
	return engine
}

func play(tb testing.TB, engine *local.Engine, rounds int) {
	thread, err := engine.Run(tb.Context(), "go", client.StartOptions{Limits: client.Limits{MaxRounds: rounds}})
	if err != nil || thread.Round != rounds {
		tb.Errorf("want %d rounds, got %+v, %v", rounds, thread, err)
	}
}

// BenchmarkRounds shows whether a round costs more in a long thread.
func BenchmarkRounds(b *testing.B) {
	for _, rounds := range []int{200, 2000} {
		b.Run(fmt.Sprint(rounds), func(b *testing.B) {
			opts := testbus.Options(b)
			opts.LazySync = false
			engine := openPingPong(b, local.Options{Bus: opts})
			for b.Loop() {
				play(b, engine, rounds)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*rounds), "µs/round")
		})
	}
}

// BenchmarkThreads runs ten-round threads, 64 at a time.
func BenchmarkThreads(b *testing.B) {
	const rounds, atOnce = 10, 64
	for _, lazy := range []bool{false, true} {
		b.Run(fmt.Sprint("lazy=", lazy), func(b *testing.B) {
			opts := testbus.Options(b)
			opts.LazySync = lazy
			engine := openPingPong(b, local.Options{Bus: opts, Concurrency: atOnce})
			b.ResetTimer()
			var started atomic.Int64
			var wg sync.WaitGroup
			for range atOnce {
				wg.Go(func() {
					for started.Add(1) <= int64(b.N) {
						play(b, engine, rounds)
					}
				})
			}
			wg.Wait()
			b.ReportMetric(float64(b.N*rounds)/b.Elapsed().Seconds(), "steps/s")
		})
	}
}
