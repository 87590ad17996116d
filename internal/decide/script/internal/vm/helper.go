package vm

import (
	"encoding/gob"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	marker   = "RONDO_SCRIPT_ENGINE"
	greeting = "rondo script engine\n"

	tick = 50 * time.Millisecond
	// grace is how long a script may compute after it was told to stop. Past
	// that it is inside a built-in, and only the end of the process stops it.
	grace = 500 * time.Millisecond
	// One that did stop gets longer, to read and unwind a deep stack.
	unwinding = 10 * grace
	// A helper gives its garbage back to the system once it has had no request for this long.
	// The engine's allocator keeps the last freed block of each size until the helper ends.
	quiet = time.Second
	// idleTime is how long a helper outlives its last script. One that comes just
	// then is lost, and is fed to the next helper like any other.
	idleTime = 3 * time.Second
)

func init() {
	if os.Getenv(marker) == "" {
		return
	}
	signal.Ignore(os.Interrupt, syscall.SIGHUP)
	if runtime.GOOS == "windows" { // Elsewhere the pool has set TZ.
		time.Local = time.UTC
	}
	out := os.Stdout
	os.Stdout = os.Stderr
	_, _ = out.WriteString("\n" + greeting)
	serve(os.Stdin, gob.NewEncoder(out))
	os.Exit(0)
}

// serve is the helper's side of a Pool. Each input runs on a goroutine of its own,
// so a script that computes does not hold the others up. It returns when the parent
// closes the pipe, which its death does too.
func serve(in io.Reader, out *gob.Encoder) {
	release, idle := time.AfterFunc(quiet, debug.FreeOSMemory), time.AfterFunc(math.MaxInt64, func() { os.Exit(0) })
	scripts := map[uint64]*script{}
	for dec := gob.NewDecoder(in); ; {
		var req request
		if dec.Decode(&req) != nil {
			return
		}
		release.Reset(quiet)
		if req.Setup != nil {
			idle.Stop()
			scripts[req.Machine] = newScript(*req.Setup)
		}
		if s := scripts[req.Machine]; !req.Close {
			s.feeding.Go(func() { answer(s, &req, out) })
		} else if s != nil {
			delete(scripts, req.Machine)
			go s.close()
		}
		if len(scripts) == 0 {
			idle.Reset(idleTime)
		}
	}
}

// computing counts the scripts that are taking an input.
var computing atomic.Int64

// answer feeds a script under its time limit. The process's processor time is shared
// out among the scripts that are computing, as the scheduler does, so neither a
// loaded or suspended machine nor a busy neighbour counts against a script.
func answer(s *script, req *request, out *gob.Encoder) {
	computing.Add(1)
	defer computing.Add(-1)
	done, last := make(chan Reply), processorTime()
	go func() { done <- s.feed(&req.Input) }()
	var spent, overdue time.Duration
	for overdue <= grace || overdue <= unwinding && s.guard.stopped.Load() {
		select {
		case reply := <-done:
			_ = out.Encode(response{req.Machine, reply}) // If the parent is gone, serve finds out.
			return
		case <-time.After(tick):
		}
		now := processorTime()
		share := (now - last) / time.Duration(computing.Load())
		if spent, last = spent+share, now; s.guard.stopping() {
			overdue += share
		} else if spent > s.Limits.Time {
			s.guard.stop(fmt.Sprintf("its computing between two awaits is over the time limit of %g s", s.Limits.Time.Seconds()))
		}
	}
	_ = out.Encode(response{req.Machine, Reply{End: s.runaway("")}})
	os.Exit(1)
}
