// Package load is the work that every system is given, and the loop of a driver: the
// process that holds a system's client and workers. A driver reads one Order a line
// on standard input, and answers each with an Outcome on standard output.
package load

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// An Order asks for threads to be run to their ends.
type Order struct {
	AtOnce int `json:"atOnce"`
	// Threads are begun until there have been that many, or else for Seconds.
	Threads int     `json:"threads"`
	Seconds float64 `json:"seconds"`
	// Rounds is the steps in a thread, and Size the bytes that each takes and gives.
	Rounds int `json:"rounds"`
	Size   int `json:"size"`
	// Inline asks for a peer's other way to run a step: inside the workflow's own
	// process, with no queue.
	Inline bool `json:"inline"`
}

// An Outcome is what came of an Order.
type Outcome struct {
	Steps   int     `json:"steps"`
	Seconds float64 `json:"seconds"`
	// Gaps has, for each step, the milliseconds since the one before it ran, or since
	// its thread was asked for.
	Gaps []float64 `json:"gaps"`
}

// Rate returns the steps per second.
func (o Outcome) Rate() float64 { return float64(o.Steps) / o.Seconds }

// A Thread runs one thread whose first step takes input, and returns what its last gave.
type Thread func(ctx context.Context, input string, o Order) (string, error)

// The content of a step is three numbers of this many digits, and then noise: its
// thread, how many steps it has been through, and when it was made.
const (
	digits = 19
	header = 3 * digits
)

var (
	threads atomic.Int64
	mu      sync.Mutex
	gaps    []float64
)

func content(thread, round int64, size int) string {
	var b strings.Builder
	b.Grow(size + 32)
	fmt.Fprintf(&b, "%0*d%0*d%0*d", digits, thread, digits, round, digits, time.Now().UnixNano())
	for b.Len() < size { // Fresh at each step, so that no store gains by compressing it.
		b.WriteString(rand.Text())
	}
	return b.String()[:size]
}

func field(content string, n int) int64 {
	if len(content) < header {
		return -1
	}
	value, err := strconv.ParseInt(content[n*digits:(n+1)*digits], 10, 64)
	if err != nil {
		return -1
	}
	return value
}

// Step is the no-op role.
func Step(input string) string {
	gap := time.Since(time.Unix(0, field(input, 2)))
	mu.Lock()
	gaps = append(gaps, float64(gap.Microseconds())/1000)
	mu.Unlock()
	return content(field(input, 0), field(input, 1)+1, len(input))
}

// Run carries out an order. It fails unless each thread's result has been through
// every one of its steps.
func Run(ctx context.Context, o Order, thread Thread) (Outcome, error) {
	var begun, done atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for range o.AtOnce {
		group.Go(func() error {
			for begun.Add(1) <= int64(o.Threads) || time.Since(began).Seconds() < o.Seconds {
				id := threads.Add(1)
				result, err := thread(ctx, content(id, 0, o.Size), o)
				if err != nil {
					return err
				}
				if len(result) != o.Size || field(result, 0) != id || field(result, 1) != int64(o.Rounds) {
					return fmt.Errorf("thread %d of %d rounds gave the wrong result %.80q", id, o.Rounds, result)
				}
				done.Add(1)
			}
			return nil
		})
	}
	err := group.Wait()
	mu.Lock()
	defer mu.Unlock()
	out := Outcome{Steps: int(done.Load()) * o.Rounds, Seconds: time.Since(began).Seconds(), Gaps: gaps}
	gaps = nil
	return out, err
}

// Drive carries out orders until standard input ends.
func Drive(ctx context.Context, thread Thread) error {
	orders, outcomes := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var o Order
		if err := orders.Decode(&o); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		out, err := Run(ctx, o, thread)
		if err != nil {
			return err
		}
		if err := outcomes.Encode(out); err != nil {
			return err
		}
	}
}
