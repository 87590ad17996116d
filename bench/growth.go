package main

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rondo/rondo/bench/internal/load"
	"github.com/rondo/rondo/bus"
)

const (
	servePeak   = "serve, peak MB"
	timePerStep = "ms/step"
)

// each measures every size in turn, and all of that the given number of times.
func each(times int, sizes []int, measure func(size int, column string) error) error {
	for range times {
		for _, size := range sizes {
			if err := measure(size, strconv.Itoa(size)); err != nil {
				return err
			}
		}
	}
	return nil
}

// notePeak adds the most memory that rondo serve, the site's first process, has had
// together with its script helpers.
func (b *bench) notePeak(s *site, row, column string) error {
	u, err := usageOf(s.running[0])
	b.add(row, column, u.peak/megabyte)
	return err
}

// grow measures one order on a new rondo serve.
func (b *bench) grow(column string, o load.Order) error {
	return b.rondo().warm(b.ctx, "", func(s *site) error {
		queue := prefix.QueueStream() // Its one file grows and shrinks by more than a short order adds.
		disk := s.disk(queue)
		out, err := s.order(o)
		if err != nil {
			return err
		}
		b.add(timePerStep, column, 1000/out.Rate())
		b.add("disk B/step", column, (s.disk(queue)-disk)/float64(out.Steps))
		return b.notePeak(s, servePeak, column)
	})
}

func (b *bench) rounds() error {
	return each(b.runs, []int{200, 2000}, func(rounds int, column string) error {
		return b.grow(column, load.Order{Threads: 2000 / rounds, Rounds: rounds})
	})
}

func (b *bench) content() error {
	return each(b.runs, []int{1000, 10_000, 100_000, 1_000_000}, func(size int, column string) error {
		return b.grow(column, load.Order{Threads: 10, Size: size})
	})
}

// inFlight holds the worker back until every thread has been started.
func (b *bench) inFlight() error {
	return each(1, []int{1000, 10_000}, func(threads int, column string) error {
		return b.onServe(func(s *site, conn *bus.Bus) error {
			var started atomic.Int64
			all, release := context.WithCancel(b.ctx)
			defer release()
			thread, err := relay(conn, func() {
				if started.Add(1) == int64(threads) {
					release()
				}
			})
			if err != nil {
				return err
			}
			defer background(b.ctx, relayWorker(conn, slots, func() { <-all.Done() }).Run)()
			out, err := load.Run(b.ctx, usual(load.Order{AtOnce: threads, Threads: threads}), thread)
			if release(); err != nil {
				return err
			}
			b.add(rate, column, out.Rate())
			return b.notePeak(s, servePeak, column)
		})
	})
}

// onServe calls use with a new rondo serve, and a connection to it.
func (b *bench) onServe(use func(*site, *bus.Bus) error) error {
	return onSite(b.ctx, func(s *site) error {
		url, err := s.serve(b)
		if err != nil {
			return err
		}
		return connect(b.ctx, url, func(conn *bus.Bus) error { return use(s, conn) })
	})
}

// background calls run until stop is called.
func background(ctx context.Context, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil && ctx.Err() == nil { // Its threads would be waited for in vain.
			log.Fatal("bench: the worker failed: ", err)
		}
	})
	return func() { cancel(); running.Wait() }
}

// workers runs roles that take 100 ms in processes that each run one at a time.
func (b *bench) workers() error {
	return each(b.runs, []int{1, 16}, func(workers int, column string) error {
		return b.onServe(func(s *site, conn *bus.Bus) error {
			url, err := bus.EmbeddedURL(s.data)
			for i := 0; i < workers && err == nil; i++ {
				err = s.start(s.command(b.self, "slow-worker", url, "100"))
			}
			if err != nil {
				return err
			}
			if err := s.await("the workers", func() error {
				answers, err := conn.AskAll(b.ctx, conn.Prefix().Worker("relay", "step"), 100*time.Millisecond)
				if err == nil && len(answers) < workers {
					err = fmt.Errorf("%d of %d answer", len(answers), workers)
				}
				return err
			}); err != nil {
				return err
			}
			thread, err := relay(conn, func() {})
			if err != nil {
				return err
			}
			out, err := load.Run(b.ctx, usual(load.Order{AtOnce: 4 * workers, Threads: 4 * workers}), thread)
			b.add(rate, column, out.Rate())
			return err
		})
	})
}
