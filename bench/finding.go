package main

import (
	"bufio"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/rondo/rondo/bus"
)

// finding measures the commands that look through stored threads, beside a plain ls.
func (b *bench) finding() error {
	return onSite(b.ctx, func(s *site) error {
		column := strconv.Itoa(b.threads)
		s.data = filepath.Join(s.dir, column)
		if err := b.fill(s, b.threads); err != nil {
			return err
		}
		return b.withServe(s, func(*bus.Bus) error {
			err := s.settle()
			for range b.runs {
				for _, c := range []struct {
					row  string
					args []string
				}{
					{"ls", []string{"ls"}},
					{"ls of all", []string{"ls", "--limit", "0", "--json"}},
					{"ls --where on the index, no hit", []string{"ls", "--where", "usage.costUsd > 1"}},
					{"ls --where on the logs, no hit", []string{"ls", "--where", "has(inputs.team)"}},
					{"stats", []string{"stats"}},
					{"search, no hit", []string{"search", "nowhere"}},
				} {
					err = errors.Join(err, b.timeCommand(s, c.row, column, c.args))
				}
				err = errors.Join(err, b.firstHit(s, column))
			}
			return err
		})
	})
}

func (b *bench) timeCommand(s *site, row, column string, args []string) error {
	began := time.Now()
	_, err := output(s.command(append([]string{b.program, "--data", s.data}, args...)...))
	b.add(row+", ms", column, milliseconds(began))
	return err
}

// firstHit searches for a digit that every thread has. It also notes the memory that a search of all takes.
func (b *bench) firstHit(s *site, column string) error {
	cmd := s.command(b.program, "--data", s.data, "search", "--limit", "0", "1")
	out, err := cmd.StdoutPipe()
	began := time.Now()
	if err != nil {
		return err
	} else if err := cmd.Start(); err != nil {
		return err
	}
	lines := 0
	for scanner := bufio.NewScanner(out); scanner.Scan(); lines++ {
		switch lines {
		case 0:
			b.add("search, first hit, ms", column, milliseconds(began))
		case b.threads: // Each hit has two lines, so this is half-way.
			var u usage
			u, err = usageOf(cmd)
			b.add("search, peak MB", column, u.peak/megabyte)
		}
	}
	if lines != 2*b.threads {
		err = fmt.Errorf("the search printed %d lines for %d threads", lines, b.threads)
	}
	return errors.Join(err, cmd.Wait())
}
