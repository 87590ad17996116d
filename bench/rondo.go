package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"
	"time"

	"github.com/rondo/rondo/bench/internal/load"
	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

//go:embed workflows/relay.yaml
var relaySource string

const (
	// slots is the concurrency of the driver's worker.
	slots  = 256
	prefix = schemas.DefaultPrefix
)

// rondo is the real rondo serve with the given flags, and a driver that holds the client
// and a worker.
func (b *bench) rondo(flags ...string) *system {
	durability := "each record of the log is synced before its step is signalled"
	if slices.Contains(flags, "--lazy-sync") {
		durability = "lazy sync"
	}
	return &system{Name: "Rondo", Durability: durability, atOnce: []int{64, 256, 1024, 4096}, once: true, start: func(s *site, _ string) error {
		url, err := s.serve(b, flags...)
		if err != nil {
			return err
		}
		return s.drive(b.self, "rondo-driver", url)
	}}
}

// serve starts rondo serve, and returns its bus's URL.
func (s *site) serve(b *bench, flags ...string) (url string, err error) {
	if err := s.start(s.command(append([]string{b.program, "serve", "--data", s.data, "--http", loopback + ":0"}, flags...)...)); err != nil {
		return "", err
	}
	err = s.await("rondo serve", func() error {
		url, err = bus.EmbeddedURL(s.data)
		return err
	})
	return url, err
}

// connect calls use with a connection of this process's own.
func connect(ctx context.Context, url string, use func(*bus.Bus) error) error {
	b, err := bus.Open(ctx, bus.Options{URL: url, Prefix: prefix})
	if err != nil {
		return err
	}
	defer b.Close()
	return use(b)
}

func relayWorker(b *bus.Bus, concurrency int, wait func()) *roleworkers.Worker {
	w := roleworkers.New(b, roleworkers.Options{Concurrency: concurrency})
	w.Role("relay", "step", roleworkers.HandlerFunc(func(_ context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		wait()
		return roleworkers.Response{Content: load.Step(req.Messages[len(req.Messages)-1].Content)}, nil
	}))
	return w
}

// relay returns what runs one thread of the workflow, and calls started on the way.
func relay(b *bus.Bus, started func()) (load.Thread, error) {
	w, err := client.Parse("relay.yaml", relaySource)
	c := client.New(b)
	return func(ctx context.Context, text string, o load.Order) (string, error) {
		id, err := c.Start(ctx, w, text, client.StartOptions{Limits: client.Limits{MaxRounds: o.Rounds}})
		if err != nil {
			return "", err
		}
		started()
		result, err := c.Result(ctx, id)
		return result.Text, err
	}, err
}

func await(ctx context.Context, c *client.Client, id string, want schemas.Status) (*client.Thread, error) {
	t, err := c.Wait(ctx, id)
	if err == nil && t.Status != want {
		err = fmt.Errorf("thread %s is %s, not %s: %s%s", id, t.Status, want, t.Reason, t.Error)
	}
	return t, err
}

func driveRondo(ctx context.Context, args []string) error {
	return connect(ctx, args[0], func(b *bus.Bus) error {
		thread, err := relay(b, func() {})
		if err != nil {
			return err
		}
		go func() { log.Fatal(relayWorker(b, slots, func() {}).Run(ctx)) }()
		return load.Drive(ctx, thread)
	})
}

// workSlowly is a worker of concurrency 1 whose role takes the given milliseconds.
func workSlowly(ctx context.Context, args []string) error {
	ms, err := strconv.Atoi(args[1])
	return errors.Join(err, connect(ctx, args[0], func(b *bus.Bus) error {
		return relayWorker(b, 1, func() { time.Sleep(time.Duration(ms) * time.Millisecond) }).Run(ctx)
	}))
}
