package vm

import (
	"maps"
	"slices"
	"sync"

	"golang.org/x/text/collate"
	"modernc.org/quickjs"

	"github.com/rondo/rondo/schemas"
)

// A script is a Machine as its helper sees it. Whatever must agree with the log,
// such as the numbers of steps and the state of the budget, is kept here, where
// JavaScript cannot touch it.
type script struct {
	Setup
	vm    *quickjs.VM
	enter quickjs.Value
	guard guard

	feeding sync.WaitGroup

	bodies map[string]string // by path

	inputs int
	now    Input // without its texts
	cause  int   // the step whose end the script is reacting to

	outputs []Output // of this input
	steps   int
	timers  int
	phases  map[string]bool
	volume  volume

	calls      map[int]*call  // by step
	openTimers map[int]int    // by timer: the cause when it was set
	wants      map[string]int // by reference: likewise
	defined    map[string]bool
	versions   map[string]string // by reference: of those that run as child threads

	refusals refusals

	collator  *collate.Collator // the last one used
	collation collation

	result *End // once the script has returned
	end    *End
}

func newScript(setup Setup) *script {
	return &script{
		Setup: setup, bodies: map[string]string{}, phases: map[string]bool{},
		calls: map[int]*call{}, openTimers: map[int]int{}, wants: map[string]int{}, defined: map[string]bool{}, versions: map[string]string{},
	}
}

func (s *script) running() bool { return s.end == nil && !s.guard.stopping() }

func (s *script) feed(in *Input) Reply {
	s.take(in)
	s.drain()
	s.conclude()
	if s.guard.stopping() {
		s.end = s.runaway(s.guard.trace)
	}
	reply := Reply{Outputs: s.outputs, Wants: slices.Sorted(maps.Keys(s.wants)), Returned: s.returned(), End: s.end}
	s.outputs = nil
	return reply
}

func (s *script) take(in *Input) {
	s.inputs++
	s.now = *in
	s.now.Text, s.now.Body = "", ""
	s.volume.turn()
	switch in.Kind {
	case Started:
		s.start(in)
	case Answered, Failed, Invalid, Refused:
		// A step that was withdrawn, or that a Hold made void, is not known here.
		if c := s.calls[in.ID]; c != nil {
			s.volume, s.cause = volume{}, in.ID
			s.settle(c, in)
		}
	case Fired:
		if cause, ok := s.openTimers[in.ID]; ok {
			s.cause = cause
			delete(s.openTimers, in.ID)
			s.run("fire", in.ID)
		}
	case Loaded, Pinned:
		s.load(in)
	case Resumed:
		s.release()
	}
}

func (s *script) start(in *Input) {
	if s.check(s.boot()); s.end != nil {
		return
	}
	if err := s.define(in); err != nil {
		s.end = &End{Error: err.Error()}
		return
	}
	s.notify("prepare", in.Text, s.Cwd)
	s.run("start")
}

func (s *script) settle(c *call, in *Input) {
	if in.Kind == Refused {
		s.refused(in.ID, c)
		return
	}
	delete(s.calls, in.ID)
	switch {
	case in.Kind == Answered:
		s.notify("resolve", c.ticket, in.Text, c.structured || in.Output)
	case in.Kind == Invalid && (s.Dialect == schemas.DialectClaude || c.global == "workflow"):
		s.notify("reject", c.ticket, c.global+"(): "+in.Text)
	default:
		s.log(c.global + " " + c.label + " failed: " + in.Text)
		s.notify("resolve", c.ticket, "null", true)
	}
}

// load answers the workflow() calls that wait for a reference. A failure is not
// kept, since an agent may yet write the file.
func (s *script) load(in *Input) {
	if s.defined[in.Reference] || in.Reference == "" {
		return
	}
	s.cause = s.wants[in.Reference]
	delete(s.wants, in.Reference)
	if in.Kind == Pinned {
		s.defined[in.Reference], s.versions[in.Reference] = true, in.Text
		s.notify("pinned", in.Reference)
		return
	}
	problem := in.Text
	if problem == "" {
		if err := s.define(in); err != nil {
			problem = err.Error()
		}
	}
	if s.defined[in.Reference] = problem == ""; problem != "" {
		s.notify("missing", in.Reference, problem)
	}
}

func (s *script) waiting() bool { return len(s.calls)+len(s.refusals.held)+len(s.wants) > 0 }

// returned reports whether the script's questions are to be withdrawn. In format 1
// it went on waiting for them.
func (s *script) returned() bool { return s.result != nil && !s.now.Format1 }

// conclude ends a script that nothing more can happen to.
func (s *script) conclude() {
	if s.returned() {
		// Their promises never settle, so nothing acts on an answer that nobody gave.
		maps.DeleteFunc(s.calls, func(_ int, c *call) bool { return c.global == "ask" || c.global == "event" })
	}
	if !s.running() || s.waiting() {
		return
	}
	if s.result != nil || len(s.openTimers) == 0 {
		s.run("conclude")
		if s.running() {
			s.end = &End{Error: s.Path + ": the script ended without a result"}
		}
	}
}

func (s *script) emit(out Output) {
	s.outputs = append(s.outputs, out)
	s.checkVolume(&out)
}

func (s *script) setTimer(delay int64) int {
	s.timers++
	s.openTimers[s.timers] = s.cause
	s.emit(Output{Type: schemas.TimerSet, ID: s.timers, Delay: delay})
	return s.timers
}

func (s *script) clearTimer(timer int) {
	if _, ok := s.openTimers[timer]; ok {
		delete(s.openTimers, timer)
		s.emit(Output{Type: schemas.TimerCleared, ID: timer})
	}
}
