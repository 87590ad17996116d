// Package vm runs workflow scripts on QuickJS, in helper processes that can be
// killed.
//
// A Machine is one script. It is a pure function from a sequence of Inputs to a
// sequence of Outputs and an End, so losing one costs only the time to feed its
// inputs to another.
//
// A helper is this same executable, started again with a marker in its
// environment. The package's init takes such a process over, so a program needs
// no call of its own.
package vm

import (
	"time"

	"github.com/rondo/rondo/schemas"
)

// Limits bound one script.
type Limits struct {
	// Memory is in bytes.
	Memory int
	// Time is the processor time that one input may cause.
	Time time.Duration
	// Lines and LineBytes bound the log lines and phases between two results.
	Lines, LineBytes int
	// Open bounds the calls and timers that are unanswered at once, unless the
	// thread's MaxAgents is higher.
	Open int
	// ShortTimers bounds the short timers that follow each other while no call is open.
	ShortTimers int
}

// DefaultLimits are those that the manual gives.
var DefaultLimits = Limits{
	Memory: 256 << 20, Time: 10 * time.Second, Lines: 100_000, LineBytes: 16 << 20, Open: 100_000, ShortTimers: 5_000,
}

// A Setup is what a Machine knows before its first input.
type Setup struct {
	Limits    Limits
	Path, Cwd string
	Dialect   schemas.Dialect
	Holds     []Hold
}

// An InputKind says what happened, and so which fields of an Input are set.
type InputKind int

// The kinds of Input.
const (
	Started  InputKind = iota // Path, Body; Text is args as JSON, or empty
	Answered                  // ID of a step; Text is JSON if the call had a schema, or if Output is set
	Failed                    // ID of a step; Text says why
	Invalid                   // ID of a step; Text says what is wrong with its options
	Refused                   // ID of a step, in format 1
	Fired                     // ID of a timer
	Loaded                    // Reference, Path, and Body, or else Text says why not
	Resumed
	Pinned // Reference of a workflow that runs as a child thread; Text is its version
)

// An Input is one recorded event, with the thread's limits and spending as of that event.
type Input struct {
	Kind                        InputKind
	ID                          int
	Text, Reference, Path, Body string
	// Output says that Text is the output of a child thread.
	Output bool

	Budget, Spent int64
	MaxAgents     int

	// Format1 asks for the rules under which the script first reacted to this
	// input; see format1.go. Refusal is then the error for a call, if the budget is spent.
	Format1 bool
	Refusal string
}

// ChildKey returns the key under which a thread pins the workflow that a script calls by a
// reference. No workflow file's child has such a key.
func ChildKey(reference string) string { return "workflow():" + reference }

// An Output is one thing that a script asks to be recorded.
type Output struct {
	// Type is StepOpened, Logged, PhaseBegan, TimerSet or TimerCleared.
	Type schemas.EventType
	// ID is the number of the step or timer.
	ID    int
	Delay int64
	Text  string
	Call  *schemas.Call
}

// An End says how a script ended.
type End struct {
	// Result is JSON text, or empty for undefined.
	Result string
	Error  string
	// Runaway says that Error names a limit, so the last outputs may be a flood.
	Runaway bool
}

// A Reply is what an input led to.
type Reply struct {
	Outputs []Output
	// Wants are the references that workflow() calls are waiting for.
	Wants []string
	// Returned says that the script has returned, and hears no more answers from people.
	Returned bool
	End      *End
}

type request struct {
	Machine uint64
	Setup   *Setup // with the first input
	Input   Input
	Close   bool
}

type response struct {
	Machine uint64
	Reply   Reply
}
