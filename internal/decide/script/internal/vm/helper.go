package vm

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync"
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
	s := &server{out: gob.NewEncoder(out), scripts: map[uint64]*script{}, running: map[*script]*meter{}}
	go s.watch()
	s.serve(os.Stdin)
	os.Exit(0)
}

// A server is the helper's side of a Pool. Each script runs on a goroutine of
// its own, so one that computes does not hold the others up.
type server struct {
	mu      sync.Mutex
	scripts map[uint64]*script
	running map[*script]*meter
	out     *gob.Encoder
}

// A meter holds the processor time of a script's current input.
type meter struct {
	machine        uint64
	spent, overdue time.Duration
}

// serve returns when the parent closes the pipe, which its death does too.
func (s *server) serve(in io.Reader) {
	release := time.AfterFunc(quiet, debug.FreeOSMemory)
	for dec := gob.NewDecoder(bufio.NewReader(in)); ; {
		req := new(request)
		if dec.Decode(req) != nil {
			return
		}
		release.Reset(quiet)
		s.mu.Lock()
		if req.Setup != nil {
			s.scripts[req.Machine] = newScript(*req.Setup)
		}
		switch sc := s.scripts[req.Machine]; {
		case sc == nil:
		case !req.Close:
			s.running[sc] = &meter{machine: req.Machine}
			go s.feed(sc, req)
		case s.running[sc] != nil:
			sc.guard.stop("it was closed")
		default:
			delete(s.scripts, req.Machine)
			go sc.close()
		}
		s.mu.Unlock()
	}
}

func (s *server) feed(sc *script, req *request) {
	reply := sc.feed(&req.Input)
	s.mu.Lock()
	delete(s.running, sc)
	done := reply.End != nil || sc.guard.stopping()
	if done {
		delete(s.scripts, req.Machine)
	}
	s.mu.Unlock()

	_ = s.out.Encode(&response{req.Machine, reply}) // If the parent is gone, serve finds out.
	if done {
		sc.close()
	}
}

// watch enforces the time limit. It shares the process's processor time out
// among the scripts that are running, as the scheduler does, so neither a
// loaded or suspended machine nor a busy neighbour counts against a script.
func (s *server) watch() {
	last := processorTime()
	for range time.Tick(tick) {
		now := processorTime()
		s.mu.Lock()
		for sc, m := range s.running {
			share := (now - last) / time.Duration(len(s.running))
			if m.spent += share; sc.guard.stopping() {
				m.overdue += share
			} else if m.spent > sc.Limits.Time {
				sc.guard.stop(fmt.Sprintf("its computing between two awaits is over the time limit of %g s", sc.Limits.Time.Seconds()))
			}
			if m.overdue > unwinding || m.overdue > grace && !sc.guard.stopped.Load() {
				_ = s.out.Encode(&response{m.machine, Reply{End: sc.runaway("")}})
				os.Exit(1)
			}
		}
		s.mu.Unlock()
		last = now
	}
}
