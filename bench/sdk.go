package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/rondo/rondo/bus"
)

// sdkLine is a line of the benchmark that each SDK keeps beside its source.
var sdkLine = regexp.MustCompile(`(?m)^(\w+) +(\d+) steps/s +(\d+) µs CPU/step`)

func (b *bench) python() error {
	dir, err := b.install("python", func(dir string) [][]string { return [][]string{{"python3", "-m", "venv", dir}} })
	if err != nil {
		return err
	}
	source, err := copySDK("python")
	if err != nil {
		return err
	}
	if err := b.execute([]string{filepath.Join(dir, "bin", "pip"), "install", source}); err != nil {
		return err
	}
	return b.sdk(filepath.Join(dir, "bin", "python"), filepath.Join(source, "bench.py"), "10000")
}

func (b *bench) typescript() error {
	source, err := copySDK("typescript")
	if err != nil {
		return err
	}
	if err := b.execute([]string{"npm", "--prefix", source, "install", "--no-audit", "--no-fund"}); err != nil {
		return err
	}
	return b.sdk("node", filepath.Join(source, "bench.mjs"), "30000")
}

// copySDK returns a fresh copy of an SDK, so that building it leaves nothing in the repository.
func copySDK(language string) (string, error) {
	dir, err := cached("sdk-" + language)
	if err == nil {
		err = os.RemoveAll(dir)
	}
	if err == nil {
		err = os.CopyFS(dir, os.DirFS(filepath.Join("..", "roleworkers", language)))
	}
	return dir, err
}

func (b *bench) sdk(command ...string) error {
	ctx, cancel := context.WithTimeout(b.ctx, orderTime)
	defer cancel()
	for range b.runs {
		err := onSite(ctx, func(s *site) error {
			url, err := s.serve(b, "--lazy-sync")
			if err != nil {
				return err
			}
			if err := connect(b.ctx, url, func(*bus.Bus) error { return nil }); err != nil { // The streams are there once this is done.
				return err
			}
			cmd := s.command(command...)
			cmd.Env = append(cmd.Env, "RONDO_NATS="+url)
			said, err := output(cmd)
			lines := sdkLine.FindAllStringSubmatch(said, -1)
			if err == nil && len(lines) < 2 {
				return fmt.Errorf("the SDK's benchmark said: %s", said)
			}
			for _, line := range lines {
				for i, row := range []string{rate, "worker's CPU µs/step"} {
					value, _ := strconv.ParseFloat(line[2+i], 64) // They are digits.
					b.add(row, line[1], value)
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
