package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rondo/rondo/bench/internal/load"
	"github.com/rondo/rondo/internal/text"
)

const (
	startTime = 2 * time.Minute
	orderTime = 10 * time.Minute
	stopTime  = 20 * time.Second
)

// A site is a scratch folder and the processes that were started in it.
type site struct {
	ctx      context.Context
	dir      string
	data     string // where the system keeps what it stores
	running  []*exec.Cmd
	orders   *json.Encoder
	outcomes *json.Decoder
}

// onSite calls use with a new site, and leaves nothing of it behind. An error comes
// with the last that the site's processes said.
func onSite(ctx context.Context, use func(*site) error) error {
	dir, err := os.MkdirTemp("", "rondo-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := &site{ctx: ctx, dir: dir, data: filepath.Join(dir, "data")}
	defer s.stop()
	if err = use(s); err != nil && ctx.Err() == nil {
		said, _ := os.ReadFile(filepath.Join(dir, "log"))
		return fmt.Errorf("%w\n%s", err, text.End(string(said), 3000))
	}
	return err
}

// command returns a command that sees none of the user's settings for any of the
// systems, which might point it at a server of theirs.
func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, args[0], args[1:]...)
	cmd.Dir, cmd.WaitDelay = s.dir, stopTime
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGINT} // In case we are killed.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return slices.ContainsFunc([]string{"RONDO_", "RESTATE_", "DBOS", "PG", "TEMPORAL_", "LANGSMITH_", "LANGCHAIN_"},
			func(prefix string) bool { return strings.HasPrefix(v, prefix) })
	})
	return cmd
}

// start runs cmd until the site stops.
func (s *site) start(cmd *exec.Cmd) error {
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	if cmd.Stderr = log; cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.running = append(s.running, cmd)
	return nil
}

// drive starts the site's driver.
func (s *site) drive(args ...string) error {
	cmd := s.command(args...)
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	s.orders, s.outcomes = json.NewEncoder(in), json.NewDecoder(out)
	return s.start(cmd)
}

// order has the driver run threads. Unless o says otherwise, they are the usual ones.
func (s *site) order(o load.Order) (out load.Outcome, err error) {
	driver := s.running[len(s.running)-1].Process
	defer time.AfterFunc(orderTime, func() { _ = driver.Kill() }).Stop()
	if err = s.orders.Encode(usual(o)); err == nil {
		err = s.outcomes.Decode(&out)
	}
	if err != nil {
		return out, fmt.Errorf("the driver failed: %w", err)
	}
	return out, nil
}

// stop ends the processes, the last first, and lets each close its files.
func (s *site) stop() {
	var all sync.WaitGroup
	for _, cmd := range slices.Backward(s.running) {
		_ = cmd.Process.Signal(syscall.SIGINT)
		all.Go(func() {
			defer time.AfterFunc(stopTime, func() { _ = cmd.Process.Kill() }).Stop()
			_ = cmd.Wait()
		})
	}
	all.Wait()
	s.running = nil
}

// await calls ready until it succeeds.
func (s *site) await(what string, ready func() error) error {
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		err := ready()
		if err == nil {
			return nil
		}
		if s.ctx.Err() != nil || time.Since(began) > startTime {
			return fmt.Errorf("%s did not start: %w", what, err)
		}
	}
}

// disk returns the bytes in the data folder, but for folders of the given names.
func (s *site) disk(except ...string) (bytes float64) {
	_ = filepath.WalkDir(s.data, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains(except, entry.Name()) {
			return filepath.SkipDir
		}
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil { // A running system removes files.
				bytes += float64(info.Size())
			}
		}
		return nil
	})
	return bytes
}

// freePorts returns loopback ports, for servers that cannot pick their own.
func freePorts(n int) (ports []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		ports = append(ports, port)
	}
	return ports, nil
}

// output runs cmd to its end.
func output(cmd *exec.Cmd) (string, error) {
	var said strings.Builder
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, text.End(string(out)+said.String(), 3000))
	}
	return string(out), nil
}
