package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"math"

	"github.com/rondo/rondo/bench/internal/load"
)

// A system is one side of a comparison.
type system struct {
	Name       string `json:"name"`
	Durability string `json:"durability"`
	// Setting and AtOnce gave the most steps/s in the trial, and LoneSetting the quickest
	// steps of one thread.
	Setting     string `json:"setting,omitempty"`
	AtOnce      int    `json:"threadsAtOnce"`
	LoneSetting string `json:"loneSetting,omitempty"`

	settings []string
	atOnce   []int
	inline   bool // it has steps that run inside the workflow's process
	once     bool // it promises to run no step twice
	start    func(s *site, setting string) error
}

// usual fills in the work of a comparison: ten steps of 256 bytes.
func usual(o load.Order) load.Order {
	o.AtOnce, o.Rounds, o.Size = cmp.Or(o.AtOnce, 1), cmp.Or(o.Rounds, 10), cmp.Or(o.Size, 256)
	return o
}

// warm calls use on a site where the system is running, and has run some threads.
func (sys *system) warm(ctx context.Context, setting string, use func(*site) error) error {
	return onSite(ctx, func(s *site) error {
		if err := sys.start(s, setting); err != nil {
			return err
		}
		for _, o := range []load.Order{{Threads: 1}, {AtOnce: sys.atOnce[0], Seconds: 0.5}} {
			if _, err := s.order(o); err != nil {
				return err
			}
		}
		return use(s)
	})
}

// trial finds the setting, and the number of threads at once, that suit a system.
func (sys *system) trial(ctx context.Context) error {
	best, quickest := 0.0, math.Inf(1)
	if sys.settings == nil {
		sys.settings = []string{""}
	}
	for _, setting := range sys.settings {
		err := sys.warm(ctx, setting, func(s *site) error {
			alone, err := s.order(load.Order{Seconds: 0.5})
			if err != nil {
				return err
			}
			if gap := quantile(alone.Gaps, 0.5); gap < quickest {
				quickest, sys.LoneSetting = gap, setting
			}
			for _, atOnce := range sys.atOnce {
				out, err := s.order(load.Order{AtOnce: atOnce, Seconds: 1})
				if err != nil {
					return err
				}
				log.Printf("trial: %s, %d at once: %.0f steps/s %s", sys.Name, atOnce, out.Rate(), setting)
				if out.Rate() > best {
					best, sys.Setting, sys.AtOnce = out.Rate(), setting, atOnce
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// measure makes one run of a system from an empty folder, and adds its figures to r.
func (sys *system) measure(ctx context.Context, seconds float64, r *report) error {
	add := func(name string, value float64) { r.add(name, sys.Name, value) }
	lone := func(s *site) error {
		alone, err := s.order(load.Order{Seconds: seconds / 3})
		add(latency, quantile(alone.Gaps, 0.5))
		add("one thread, p99 ms/step", quantile(alone.Gaps, 0.99))
		return err
	}
	if sys.LoneSetting != sys.Setting {
		if err := sys.warm(ctx, sys.LoneSetting, lone); err != nil {
			return err
		}
	}
	return sys.warm(ctx, sys.Setting, func(s *site) error {
		if sys.LoneSetting == sys.Setting {
			if err := lone(s); err != nil {
				return err
			}
		}
		before, err := usageOf(s.running...)
		if err != nil {
			return err
		}
		disk := s.disk()
		loaded, err := s.order(load.Order{AtOnce: sys.AtOnce, Seconds: seconds})
		if err != nil {
			return err
		}
		after, err := usageOf(s.running...)
		if err != nil {
			return err
		}
		log.Printf("run: %s: %.0f steps/s", sys.Name, loaded.Rate())
		steps := float64(loaded.Steps)
		add(rate, loaded.Rate())
		add("under load, p50 ms/step", quantile(loaded.Gaps, 0.5))
		add("under load, p99 ms/step", quantile(loaded.Gaps, 0.99))
		add("CPU µs/step", (after.cpuSeconds-before.cpuSeconds)*1e6/steps)
		add("memory MB", after.memory/megabyte)
		add("disk B/step", (s.disk()-disk)/steps)
		repeats := len(loaded.Gaps) - loaded.Steps
		if add("steps run twice", float64(repeats)); repeats > 0 && sys.once {
			return fmt.Errorf("%d steps were run twice", repeats)
		}
		if sys.inline {
			inline, err := s.order(load.Order{AtOnce: sys.AtOnce, Seconds: seconds / 3, Inline: true})
			if err != nil {
				return err
			}
			add("in-process steps/s", inline.Rate())
		}
		return nil
	})
}

const (
	rate    = "steps/s"
	latency = "one thread, p50 ms/step"
)

// compare runs Rondo and another system in turn, so that a change in the machine's
// mood falls on both.
func (b *bench) compare(ours, theirs *system) error {
	b.Systems = []*system{ours, theirs}
	for _, sys := range b.Systems {
		if err := sys.trial(b.ctx); err != nil {
			return fmt.Errorf("%s: %w", sys.Name, err)
		}
	}
	for range b.runs {
		for _, sys := range b.Systems {
			if err := sys.measure(b.ctx, b.seconds, &b.report); err != nil {
				return fmt.Errorf("%s: %w", sys.Name, err)
			}
		}
	}
	b.Ratio = b.median(rate, ours.Name) / b.median(rate, theirs.Name)
	b.LatencyRatio = b.median(latency, ours.Name) / b.median(latency, theirs.Name)
	return nil
}
