package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/bench/internal/load"
	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// stored measures what should not depend on how many finished threads there are. The
// folders are filled first, so that the sizes can take turns.
func (b *bench) stored() error {
	sizes := []int{0, 1000, 10_000, 100_000}
	return onSite(b.ctx, func(s *site) error {
		use := func(size int) { s.data = filepath.Join(s.dir, strconv.Itoa(size)) }
		for _, size := range sizes {
			use(size)
			if err := b.fill(s, size); err != nil {
				return err
			}
		}
		once, err := filepath.Abs("workflows/once.yaml")
		if err != nil {
			return err
		}
		// Before the load, which adds threads.
		if err := each(b.runs, sizes, func(size int, column string) error {
			use(size)
			began := time.Now()
			_, err := output(s.command(b.program, "run", "--data", s.data, once, "go"))
			b.add("rondo run of one step, ms", column, milliseconds(began))
			return err
		}); err != nil {
			return err
		}
		if err := each(1, sizes[1:], func(size int, column string) error {
			use(size)
			return b.firstPage(s, column)
		}); err != nil {
			return err
		}
		return each(b.runs, []int{0, 100_000}, func(size int, column string) error {
			use(size)
			defer s.stop()
			if err := b.rondo().start(s, ""); err != nil {
				return err
			}
			_, warmUp := s.order(load.Order{AtOnce: 64, Seconds: 0.5})
			warmUp = errors.Join(warmUp, s.settle())
			out, err := s.order(load.Order{AtOnce: 64, Seconds: b.seconds})
			b.add(rate, column, out.Rate())
			return errors.Join(warmUp, err, b.notePeak(s, servePeak, column))
		})
	})
}

// settle waits until the site's processes are idle. A moderator that has just started
// reads the whole index once.
func (s *site) settle() error {
	before := -1.0
	return s.await("the rest after start-up", func() error {
		time.Sleep(200 * time.Millisecond)
		u, err := usageOf(s.running...)
		if err == nil && u.cpuSeconds-before > 0.02 {
			err = errors.New("the processes are still busy")
		}
		before = u.cpuSeconds
		return err
	})
}

// withServe calls use with a connection to a rondo serve on the site's data folder.
func (b *bench) withServe(s *site, use func(*bus.Bus) error, flags ...string) error {
	defer s.stop()
	url, err := s.serve(b, flags...)
	if err != nil {
		return err
	}
	return connect(b.ctx, url, use)
}

func (b *bench) firstPage(s *site, column string) error {
	const page = 50
	return b.withServe(s, func(conn *bus.Bus) error {
		if err := s.settle(); err != nil {
			return err
		}
		for range 101 {
			began := time.Now()
			list, err := client.New(conn).List(b.ctx, client.Filter{Limit: page})
			if err != nil || len(list) != page {
				return errors.Join(err, fmt.Errorf("the first page has %d threads", len(list)))
			}
			b.add("first page, ms", column, milliseconds(began))
		}
		return nil
	})
}

// fill stores finished threads.
func (b *bench) fill(s *site, threads int) error {
	return b.fillWith(s, threads, func(conn *bus.Bus) error {
		_, err := b.runHere(conn, 1)
		return err
	})
}

// fillWith stores threads the quick way: it has one made, and copies its log.
func (b *bench) fillWith(s *site, threads int, makeOne func(*bus.Bus) error) error {
	log.Printf("storing %d threads", threads)
	err := b.withServe(s, func(conn *bus.Bus) error {
		if threads == 0 {
			return nil
		}
		return makeOne(conn)
	})
	if err != nil || threads == 0 {
		return err
	}
	conn, err := bus.Open(b.ctx, bus.Options{Data: s.data, LazySync: true, Prefix: prefix}) // With no moderator to read along.
	if err != nil {
		return err
	}
	defer conn.Close()
	c := client.New(conn)
	list, err := c.List(b.ctx, client.Filter{})
	if err != nil {
		return err
	}
	records, err := c.Records(b.ctx, list[0].ID)
	if err != nil {
		return err
	}
	if err := copyLog(b.ctx, conn, records, threads-1); err != nil {
		return err
	}
	if list, err = c.List(b.ctx, client.Filter{Status: list[0].Status}); err == nil && len(list) != threads {
		err = fmt.Errorf("%d of %d threads are stored", len(list), threads)
	}
	return err
}

// copyLog appends records as those of new threads. Nothing else may write meanwhile,
// since each record must name the sequence of its thread's first.
func copyLog(ctx context.Context, conn *bus.Bus, records []schemas.Record, copies int) error {
	js, err := jetstream.New(conn.Conn(), jetstream.WithPublishAsyncMaxPending(2048))
	if err != nil {
		return err
	}
	next := records[len(records)-1].Seq + 1
	for range copies {
		subject := prefix.Log(store.NewID())
		for i, rec := range records {
			if rec.Seq = 0; i > 0 {
				rec.First = next
			}
			data, err := schemas.Encode(&rec)
			if err == nil {
				_, err = js.PublishAsync(subject, data, jetstream.WithStallWait(time.Minute))
			}
			if err != nil {
				return err
			}
		}
		next += uint64(len(records))
	}
	select {
	case <-js.PublishAsyncComplete():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// runHere runs the usual threads with this process as their driver.
func (b *bench) runHere(conn *bus.Bus, threads int) (load.Outcome, error) {
	thread, err := relay(conn, func() {})
	if err != nil {
		return load.Outcome{}, err
	}
	defer background(b.ctx, relayWorker(conn, slots, func() {}).Run)()
	return load.Run(b.ctx, usual(load.Order{AtOnce: 64, Threads: threads}), thread)
}

// replay runs threads, and has rondo replay check them all.
func (b *bench) replay() error {
	const threads = 10_000
	file, err := filepath.Abs("workflows/relay.yaml")
	if err != nil {
		return err
	}
	return b.onServe(func(s *site, conn *bus.Bus) error {
		out, err := b.runHere(conn, threads)
		if err != nil {
			return err
		}
		column := strconv.Itoa(threads)
		b.add("running, s", column, out.Seconds)
		for range b.runs {
			began := time.Now()
			said, err := output(s.command(b.program, "replay", "--data", s.data, "--all", "--with", file, "--json"))
			if err != nil || !strings.Contains(said, column) {
				return errors.Join(err, fmt.Errorf("rondo replay said: %.500s", said))
			}
			b.add("replaying, s", column, time.Since(began).Seconds())
		}
		return nil
	})
}
