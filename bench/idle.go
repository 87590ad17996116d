package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// idleRest is long enough for the blocks that serve has read at its start to leave its memory. That takes
// two garbage collections, which an idle process makes two minutes apart.
const idleRest = 6 * time.Minute

// idle measures what threads that only wait add to the memory of rondo serve, which
// holds the bus too, once it has taken them all up and rested.
func (b *bench) idle() error {
	return onSite(b.ctx, func(s *site) error {
		empty, err := b.memoryAtRest(s, 0)
		if err != nil {
			return err
		}
		for _, c := range [][2]string{{"a person", "ask.yaml"}, {"a timer", "pause.yaml"}} {
			s.data = filepath.Join(s.dir, c[1])
			if err := b.fillWith(s, b.threads, func(conn *bus.Bus) error { return b.startWaiting(s, conn, c[1]) }); err != nil {
				return err
			}
			full, err := b.memoryAtRest(s, idleRest)
			if err != nil {
				return err
			}
			b.add("serve, MB", c[0], full.memory/megabyte)
			b.add(servePeak, c[0], full.peak/megabyte)
			b.add("bytes for each thread", c[0], (full.memory-empty.memory)/float64(b.threads))
		}
		return nil
	})
}

// startWaiting starts a thread, and returns once the time of its one step is set.
func (b *bench) startWaiting(s *site, conn *bus.Bus, file string) error {
	w, err := client.Load(filepath.Join("workflows", file))
	if err != nil {
		return err
	}
	c := client.New(conn)
	id, err := c.Start(b.ctx, w, "go", client.StartOptions{})
	if err != nil {
		return err
	}
	return s.await("the wait", func() error {
		records, err := c.Records(b.ctx, id)
		for _, rec := range records {
			for _, e := range rec.Events {
				if e.Type == schemas.StepTimed {
					return nil
				}
			}
		}
		return cmp.Or(err, fmt.Errorf("thread %s does not wait yet", id))
	})
}

func (b *bench) memoryAtRest(s *site, rest time.Duration) (u usage, err error) {
	err = b.withServe(s, func(*bus.Bus) error {
		if err := s.settle(); err != nil {
			return err
		}
		time.Sleep(rest)
		u, err = usageOf(s.running[0])
		return err
	})
	return u, err
}
