// The driver for DBOS. It takes the URL of a PostgreSQL database, and how often to poll it.
package main

import (
	"context"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/rondo/rondo/bench/internal/load"
)

type job struct {
	Text   string
	Rounds int
	Inline bool
}

type app struct {
	queue dbos.Queue
	poll  time.Duration
}

// thread puts each step on the queue, from which any worker may take it.
func (a *app) thread(ctx dbos.Context, j job) (text string, err error) {
	text = j.Text
	for round := 0; round < j.Rounds && err == nil; round++ {
		if j.Inline {
			text, err = dbos.RunAsStep(ctx, func(context.Context) (string, error) { return load.Step(text), nil })
			continue
		}
		var handle dbos.WorkflowHandle[string]
		if handle, err = dbos.RunWorkflow(ctx, step, text, dbos.WithQueue(a.queue)); err == nil {
			text, err = handle.GetResult(dbos.WithHandlePollingInterval(a.poll))
		}
	}
	return text, err
}

func step(_ dbos.Context, text string) (string, error) { return load.Step(text), nil }

func main() {
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(url, poll string) (err error) {
	a := new(app)
	if a.poll, err = time.ParseDuration(poll); err != nil {
		return err
	}
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	ctx, err := dbos.NewContext(context.Background(), dbos.Config{AppName: "bench", ApplicationVersion: "1", DatabaseURL: url, Logger: logger})
	if err != nil {
		return err
	}
	thread := a.thread
	dbos.RegisterWorkflow(ctx, thread)
	dbos.RegisterWorkflow(ctx, step)
	if a.queue, err = dbos.RegisterQueue(ctx, "steps", dbos.WithQueueBasePollingInterval(a.poll)); err != nil {
		return err
	}
	if err := dbos.Launch(ctx); err != nil {
		return err
	}
	return load.Drive(ctx, func(_ context.Context, text string, o load.Order) (string, error) {
		handle, err := dbos.RunWorkflow(ctx, thread, job{text, o.Rounds, o.Inline})
		if err != nil {
			return "", err
		}
		return handle.GetResult()
	})
}
