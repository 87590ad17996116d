package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

func milliseconds(since time.Time) float64 { return time.Since(since).Seconds() * 1000 }

// startFan starts a script that makes width calls at once, and pauses before its last.
func startFan(ctx context.Context, c *client.Client, width int) (string, error) {
	w, err := client.Load("workflows/fan.js")
	if err != nil {
		return "", err
	}
	return c.Start(ctx, w, "", client.StartOptions{Args: []byte(strconv.Itoa(width)), Limits: client.Limits{MaxAgents: width, Concurrency: width}})
}

// fanOut times a parallel of no-op agents, and then a resume, which replays it.
func (b *bench) fanOut() error {
	return each(b.runs, []int{100, 1000}, func(width int, column string) error {
		return b.onServe(func(s *site, conn *bus.Bus) error {
			var calls atomic.Int64
			w := roleworkers.New(conn, roleworkers.Options{Concurrency: slots})
			w.Agents(roleworkers.HandlerFunc(func(_ context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
				calls.Add(1)
				return roleworkers.Response{Content: req.Prompt}, nil
			}))
			defer background(b.ctx, w.Run)()
			c := client.New(conn)
			if _, _, err := b.fan(c, 1); err != nil { // The first script starts the helper process.
				return err
			}
			calls.Store(0)
			ran, resumed, err := b.fan(c, width)
			if err != nil {
				return err
			} else if calls.Load() != int64(width)+1 {
				return fmt.Errorf("%d calls were run as %d", width+1, calls.Load())
			}
			b.add("parallel, ms", column, ran)
			b.add("resume, ms", column, resumed)
			return b.notePeak(s, servePeak, column)
		})
	})
}

func (b *bench) fan(c *client.Client, width int) (ran, resumed float64, err error) {
	began := time.Now()
	id, err := startFan(b.ctx, c, width)
	if err != nil {
		return 0, 0, err
	}
	if _, err := await(b.ctx, c, id, schemas.Paused); err != nil {
		return 0, 0, err
	}
	ran, began = milliseconds(began), time.Now()
	if err := c.Resume(b.ctx, id, client.ResumeOptions{Limits: client.Limits{MaxAgents: width + 1}}); err != nil {
		return 0, 0, err
	}
	t, err := await(b.ctx, c, id, schemas.Completed)
	if err == nil && t.Result.Text != strconv.Itoa(width) {
		err = fmt.Errorf("%s of %d agents gave the right answer", t.Result.Text, width)
	}
	return ran, milliseconds(began), err
}

// waiting starts scripts whose calls no worker takes.
func (b *bench) waiting() error {
	const width = 8
	return each(1, []int{20, 200}, func(scripts int, column string) error {
		return b.onServe(func(s *site, conn *bus.Bus) error {
			for range scripts {
				if _, err := startFan(b.ctx, client.New(conn), width); err != nil {
					return err
				}
			}
			if err := s.await("the scripts", func() error {
				return queued(b.ctx, client.New(conn), scripts*width)
			}); err != nil {
				return err
			}
			return b.notePeak(s, servePeak, column)
		})
	})
}

// queued fails until at least n calls of scripts wait for a worker.
func queued(ctx context.Context, c *client.Client, n int) error {
	services, err := c.Services(ctx)
	if err == nil && (len(services.Queues) == 0 || services.Queues[0].Waiting < n) {
		err = fmt.Errorf("fewer than %d calls wait: %+v", n, services.Queues)
	}
	return err
}

// asleep measures what scripts that only wait add to the memory of rondo serve, which
// holds the bus too, and of its script helpers.
func (b *bench) asleep() error {
	w, err := client.Load("workflows/sleep.js")
	if err != nil {
		return err
	}
	return each(b.runs, []int{300}, func(scripts int, column string) error {
		return b.onServe(func(s *site, conn *bus.Bus) error {
			c := client.New(conn)
			before, err := usageOf(s.running[0])
			for i := 0; i < scripts && err == nil; i++ {
				_, err = c.Start(b.ctx, w, "", client.StartOptions{})
			}
			if err != nil {
				return err
			}
			if err := s.await("the scripts", func() error {
				threads, err := c.List(b.ctx, client.Filter{})
				if err == nil && slices.ContainsFunc(threads, func(t client.Summary) bool { return len(t.Phases) == 0 }) {
					err = errors.New("some are not yet asleep")
				}
				return err
			}); err != nil {
				return err
			}
			after, err := usageOf(s.running[0])
			b.add("added MB", column, (after.memory-before.memory)/megabyte)
			return err
		})
	})
}
