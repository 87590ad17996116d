package vm

import (
	"maps"
	"slices"
	"sync/atomic"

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

	// The watchdog reads these two.
	turns atomic.Int64
	file  atomic.Value

	bodies map[string]string // by path

	inputs int
	now    Input // for its limits and money

	outputs []Output // of this batch
	emitted int      // ever
	steps   int
	timers  int
	phases  map[string]bool
	flood   flood

	calls   map[int]*call // by step
	ticking map[int]bool  // by timer
	wants   map[string]bool
	defined map[string]bool

	refusals []Refusal
	met      int   // refusals, the ones taken back included
	hold     *Hold // in force
	parked   []*call

	result *End // once the script has returned
	end    *End
}

func newScript(setup Setup) *script {
	return &script{
		Setup: setup, bodies: map[string]string{}, phases: map[string]bool{},
		calls: map[int]*call{}, ticking: map[int]bool{}, wants: map[string]bool{}, defined: map[string]bool{},
	}
}

func (s *script) path() string {
	path, _ := s.file.Load().(string)
	return path
}

func (s *script) going() bool { return s.end == nil && !s.guard.tripped() }

func (s *script) feed(inputs []Input) Reply {
	for i := 0; i < len(inputs) && s.going(); i++ {
		s.turns.Add(1)
		s.take(&inputs[i])
		inputs[i] = Input{}
		s.drain()
		s.conclude()
	}
	if s.guard.tripped() {
		s.end = s.runaway(s.guard.trace)
	}
	reply := Reply{Outputs: s.outputs, Wants: slices.Sorted(maps.Keys(s.wants)), End: s.end}
	s.outputs = nil
	return reply
}

func (s *script) take(in *Input) {
	s.inputs++
	s.now = Input{Kind: in.Kind, Limits: in.Limits, Spent: in.Spent, Cost: in.Cost}
	s.flood.turn()
	switch in.Kind {
	case Started:
		s.start(in)
	case Answered, Failed, Refused:
		// A step that a Hold made void is not known here.
		if c := s.calls[in.ID]; c != nil {
			s.flood = flood{}
			s.settle(c, in)
		}
	case Fired:
		if s.ticking[in.ID] {
			delete(s.ticking, in.ID)
			s.run("fire", in.ID)
		}
	case Loaded:
		s.load(in)
	case Resumed:
		s.release()
	}
}

func (s *script) start(in *Input) {
	s.file.Store(in.Path)
	if s.check(s.boot()); s.end != nil {
		return
	}
	if err := s.define(in); err != nil {
		s.end = &End{Error: err.Error()}
		return
	}
	s.tell("prepare", in.Text, s.Cwd)
	s.run("start")
}

func (s *script) settle(c *call, in *Input) {
	if in.Kind == Refused {
		if !s.holding() {
			delete(s.calls, in.ID)
			s.refuse(c, s.inputs-1)
		}
		return
	}
	delete(s.calls, in.ID)
	if in.Kind == Failed {
		s.log(c.global + " " + c.label + " failed: " + in.Text)
		s.tell("resolve", c.ticket, "null", true)
	} else {
		s.tell("resolve", c.ticket, in.Text, c.structured)
	}
}

// load answers the workflow() calls that wait for a reference. A failure is not
// kept, since an agent may yet write the file.
func (s *script) load(in *Input) {
	if s.defined[in.Reference] || in.Reference == "" {
		return
	}
	delete(s.wants, in.Reference)
	problem := in.Text
	if problem == "" {
		if err := s.define(in); err != nil {
			problem = err.Error()
		}
	}
	if s.defined[in.Reference] = problem == ""; problem != "" {
		s.tell("missing", in.Reference, problem)
	}
}

func (s *script) waiting() bool { return len(s.calls)+len(s.parked)+len(s.wants) > 0 }

// conclude ends a script that nothing more can happen to.
func (s *script) conclude() {
	if !s.going() || s.waiting() {
		return
	}
	if s.result != nil || len(s.ticking) == 0 {
		s.run("conclude")
		if s.going() {
			s.end = &End{Error: s.path() + ": the script ended without a result"}
		}
	}
}

func (s *script) emit(out Output) {
	s.outputs = append(s.outputs, out)
	s.emitted++
	s.checkFlood(&out)
}

func (s *script) setTimer(delay int64) int {
	s.timers++
	s.ticking[s.timers] = true
	s.emit(Output{Type: schemas.TimerSet, ID: s.timers, Delay: delay})
	return s.timers
}

func (s *script) clearTimer(timer int) {
	if s.ticking[timer] {
		delete(s.ticking, timer)
		s.emit(Output{Type: schemas.TimerCleared, ID: timer})
	}
}
