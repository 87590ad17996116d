package local_test

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
	"github.com/rondo/rondo/workflow/local"
)

func TestMain(m *testing.M) {
	// The handler for Ctrl-Z lasts as long as the process.
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/rondo/rondo/bus.suspendOn"))
}

func twice(t *testing.T) *workflow.Definition {
	def, err := pingPong.Routes(pingPong.Start.Then(pingPong.Ping), pingPong.Ping.Then(pingPong.Pong), pingPong.Pong.Then(pingPong.End))
	if err != nil {
		t.Fatal(err)
	}
	return def
}

type nothing = workflow.Result[struct{}]

func TestARoleWithNoHandlerIsAnErrorAtStartUp(t *testing.T) {
	_, err := local.Open(t.Context(), twice(t), func(w *roleworkers.Worker) {
		roleworkers.Handle(w, pingPong.Ping, func(context.Context, []workflow.Message) (nothing, error) { return nothing{}, nil })
	}, local.Options{Bus: testbus.Options(t)})
	if err == nil || !strings.Contains(err.Error(), `role "pong"`) {
		t.Fatalf("got %v", err)
	}
}

func TestAnEndedContextInterruptsAndAnotherEngineGoesOn(t *testing.T) {
	opts := local.Options{Bus: testbus.Options(t)}
	ctx, interrupt := context.WithCancel(t.Context())
	var pings, pongs atomic.Int32
	roles := func(w *roleworkers.Worker) {
		roleworkers.Handle(w, pingPong.Ping, func(context.Context, []workflow.Message) (nothing, error) {
			pings.Add(1)
			return nothing{}, nil
		})
		roleworkers.Handle(w, pingPong.Pong, func(ctx context.Context, _ []workflow.Message) (nothing, error) {
			if pongs.Add(1) == 1 {
				interrupt()
				<-ctx.Done()
				return nothing{}, ctx.Err()
			}
			return nothing{Content: workflow.StepFrom(ctx).Thread}, nil
		})
	}
	run := func(ctx context.Context) (*client.Thread, error) {
		engine, err := local.Open(t.Context(), twice(t), roles, opts)
		if err != nil {
			t.Fatal(err)
		}
		defer engine.Close()
		return engine.Run(ctx, "", client.StartOptions{Key: "job"})
	}
	first, err := run(ctx)
	if _, stopped := errors.AsType[*local.StoppedError](err); !stopped || !errors.Is(err, context.Canceled) || first.Reason != schemas.ReasonInterrupted {
		t.Fatalf("got %+v, %v", first, err)
	}
	second, err := run(t.Context())
	if err != nil || second.Result.Text != first.ID || pings.Load() != 1 {
		t.Fatalf("got %+v, %v, after %d pings", second, err, pings.Load())
	}
}

func TestDiskUseIsLinearInTheConversation(t *testing.T) {
	perRound := func(rounds int) int64 {
		opts := testbus.Options(t)
		engine := openPingPong(t, local.Options{Bus: opts})
		play(t, engine, rounds)
		engine.Close()
		var size int64
		err := filepath.WalkDir(opts.Data, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && strings.Contains(path, opts.Prefix.LogStream()) {
				info, _ := entry.Info()
				size += info.Size()
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		return size / int64(rounds)
	}
	short, long := perRound(50), perRound(500)
	t.Logf("%d and %d bytes a round", short, long)
	if short < 256 || long > short*11/10 {
		t.Fatalf("a round takes %d bytes in a short thread and %d in a long one", short, long)
	}
}

func TestAKeyDoesNotResumeTheThreadThatItHasJustStarted(t *testing.T) {
	var asked atomic.Int32
	def, err := pingPong.Moderate(func(workflow.Signal[PingPong], int, int) workflow.Next[PingPong] {
		asked.Add(1)
		panic("at once")
	})
	if err != nil {
		t.Fatal(err)
	}
	engine, err := local.Open(t.Context(), def, func(w *roleworkers.Worker) {
		idle := func(context.Context, []workflow.Message) (nothing, error) { return nothing{}, nil }
		roleworkers.Handle(w, pingPong.Ping, idle)
		roleworkers.Handle(w, pingPong.Pong, idle)
	}, local.Options{Bus: testbus.Options(t)})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	const keys = 40
	for run := range 2 * keys { // The second run of each key does resume it.
		thread, err := engine.Run(t.Context(), "", client.StartOptions{Key: strconv.Itoa(run % keys)})
		if thread == nil || thread.Status != schemas.Failed || int(asked.Load()) != run+1 {
			t.Fatalf("after %d runs the moderator had been asked %d times: %v", run+1, asked.Load(), err)
		}
	}
}
