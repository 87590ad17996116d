package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"time"

	"github.com/rondo/rondo/bus"
)

// finding measures the commands that look through stored threads, beside a plain ls.
func (b *bench) finding() error {
	return onSite(b.ctx, func(s *site) error {
		if err := b.fill(s, b.threads); err != nil {
			return err
		}
		return b.find(s, strconv.Itoa(b.threads))
	})
}

func (b *bench) find(s *site, column string) error {
	rondo := func(args ...string) *exec.Cmd {
		return s.command(append([]string{b.program, "--data", s.data}, args...)...)
	}
	return b.withServe(s, func(*bus.Bus) error {
		err := s.settle()
		for range b.runs {
			err = errors.Join(err,
				b.timeCommand("ls", column, rondo("ls")),
				b.timeCommand("ls --where on the index, 50 hits", column, rondo("ls", "--where", "usage.costUsd < 1")),
				b.timeCommand("ls --where on the index, no hit", column, rondo("ls", "--where", "usage.costUsd > 1")),
				b.timeCommand("ls --where on the logs, 50 hits", column, rondo("ls", "--where", "has(last.step)")))
		}
		return errors.Join(err,
			b.readingRate("ls --where on the logs, no hit", column, rondo("ls", "--where", "has(inputs.team)")),
			b.readingRate("stats", column, rondo("stats")),
			b.readingRate("search, no hit", column, rondo("search", "nowhere")),
			b.firstHit(column, rondo("search", "--limit", "0", "1"))) // Every thread has that digit.
	})
}

func (b *bench) timeCommand(row, column string, cmd *exec.Cmd) error {
	began := time.Now()
	_, err := output(cmd)
	b.add(row+", ms", column, milliseconds(began))
	return err
}

// readingRate runs a command that reads every log, until its second line of progress.
func (b *bench) readingRate(row, column string, cmd *exec.Cmd) error {
	began, read, lines := time.Now(), 0, 0
	cut, err := follow(cmd, cmd.StderrPipe, func(line string) bool {
		if _, err := fmt.Sscanf(line, "read %d", &read); err == nil {
			lines++
		}
		return lines < 2
	})
	if !cut {
		read = b.threads
	}
	b.add(row+", logs/s", column, float64(read)/time.Since(began).Seconds())
	return err
}

// firstHit also notes the memory that the search has taken after 1,000 hits, and after 10,000.
func (b *bench) firstHit(column string, cmd *exec.Cmd) (fault error) {
	const linesPerHit = 2
	began, lines := time.Now(), 0
	_, err := follow(cmd, cmd.StdoutPipe, func(string) bool {
		switch lines++; lines {
		case 1:
			b.add("search, first hit, ms", column, milliseconds(began))
		case linesPerHit * 1000, linesPerHit * 10_000:
			var u usage
			u, fault = usageOf(cmd)
			b.add(fmt.Sprintf("search, peak MB after %d hits", lines/linesPerHit), column, u.peak/megabyte)
		}
		return lines < linesPerHit*10_000
	})
	if lines != linesPerHit*min(b.threads, 10_000) {
		fault = fmt.Errorf("the search printed %d lines for %d threads", lines, b.threads)
	}
	return errors.Join(err, fault)
}

// follow runs cmd and passes each the lines of one of its outputs. It kills cmd once each has had enough.
func follow(cmd *exec.Cmd, pipe func() (io.ReadCloser, error), each func(line string) (more bool)) (cut bool, _ error) {
	out, err := pipe()
	if err != nil {
		return false, err
	} else if err := cmd.Start(); err != nil {
		return false, err
	}
	for scanner := bufio.NewScanner(out); scanner.Scan(); {
		if !each(scanner.Text()) {
			_, _ = cmd.Process.Kill(), cmd.Wait()
			return true, nil
		}
	}
	return false, cmd.Wait()
}
