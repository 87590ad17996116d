// The driver for Temporal. It takes the server's HOST:PORT.
package main

import (
	"context"
	"crypto/rand"
	"log"
	"log/slog"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/rondo/rondo/bench/internal/load"
)

const queue = "bench"

func thread(ctx workflow.Context, text string, rounds int, inline bool) (_ string, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: time.Minute})
	execute := workflow.ExecuteActivity
	if inline {
		execute = workflow.ExecuteLocalActivity
	}
	for round := 0; round < rounds && err == nil; round++ {
		err = execute(ctx, step, text).Get(ctx, &text)
	}
	return text, err
}

func step(_ context.Context, text string) (string, error) { return load.Step(text), nil }

func main() {
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(address string) error {
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	c, err := client.Dial(client.Options{HostPort: address, Logger: sdklog.NewStructuredLogger(logger)})
	if err != nil {
		return err
	}
	defer c.Close()
	w := worker.New(c, queue, worker.Options{MaxConcurrentWorkflowTaskPollers: 16, MaxConcurrentActivityTaskPollers: 16})
	w.RegisterWorkflow(thread)
	w.RegisterActivity(step)
	if err := w.Start(); err != nil {
		return err
	}
	return load.Drive(context.Background(), func(ctx context.Context, text string, o load.Order) (string, error) {
		opts := client.StartWorkflowOptions{ID: rand.Text(), TaskQueue: queue, EnableEagerStart: true}
		run, err := c.ExecuteWorkflow(ctx, opts, thread, text, o.Rounds, o.Inline)
		if err == nil {
			err = run.Get(ctx, &text)
		}
		return text, err
	})
}
