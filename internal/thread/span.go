package thread

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rondo/rondo/schemas"
)

// A Span is a stretch of a thread's time that has ended: a run, a step or a dispatch. A run
// lasts from the start, or a resume, until the thread stops. A step that is open then
// has another span in the next run, so no span ends twice.
type Span struct {
	// Run counts from 0. Step is 0 for a run, and Dispatch is 0 for a run or a step.
	Run, Step, Dispatch int
	Began, Ended        int64
	Call                *schemas.Call
	// Event is the one that ended it.
	Event *schemas.Event
}

// Spans returns those that the events have ended.
func (tx *Tx) Spans() []Span { return tx.spans }

// threadTimes and stepTimes are what the log says of when things began.
type threadTimes struct {
	run      int
	runBegan int64
	// resumedAt is as in schemas.Signal.
	resumedAt int64
}

type stepTimes struct {
	opened, dispatched int64
	run                int // of its last dispatch
	accounted          int // the last dispatch whose span has ended
}

// noteTimes is given each event before the summary is.
func (s *State) noteTimes(e *schemas.Event, at int64) {
	t := &s.times
	switch st := s.open[e.Step]; {
	case e.Type == schemas.ThreadStarted:
		t.runBegan = at
	case e.Type == schemas.ThreadResumed:
		if s.Status != schemas.Running {
			t.run, t.runBegan = t.run+1, at
		}
		if byItself := s.WakeAt != 0 && s.WakeAt <= at; s.Status != schemas.Waiting && !byItself {
			t.resumedAt = at
		}
	case st == nil:
	case e.Type == schemas.StepOpened:
		st.times.opened = at
	case e.Type == schemas.StepDispatched:
		st.times.dispatched, st.times.run = at, t.run
	case e.Attempt != nil:
		st.times.accounted = e.Dispatch
	}
}

// applyWithSpans applies one of the change's events, and notes the spans that it ends.
func (tx *Tx) applyWithSpans(e *schemas.Event) error {
	open, running, t := tx.open[e.Step], tx.Status == schemas.Running, &tx.times
	if st := cmp.Or(tx.flights[e.Dispatch], tx.unreported[e.Dispatch]); st != nil && e.Attempt != nil && st.times.accounted != e.Dispatch {
		tx.spans = append(tx.spans, Span{
			Run: st.times.run, Step: st.number, Dispatch: e.Dispatch, Call: st.call, Event: e,
			Began: cmp.Or(e.Attempt.StartedAt, st.times.dispatched), Ended: cmp.Or(e.Attempt.EndedAt, tx.now),
		})
	}
	if err := tx.apply(e, tx.now); err != nil {
		return err
	}
	// Steps that are only queued or waiting have no span under theirs, and so need none yet.
	begun := func(st *step) bool {
		return st.times.dispatched != 0 && st.times.run == t.run || st.call.Each != nil || len(st.call.Members) > 0
	}
	end := func(st *step) {
		began := st.times.opened
		if begun(st) {
			began = max(began, t.runBegan)
		}
		tx.spans = append(tx.spans, Span{Run: t.run, Step: st.number, Began: began, Ended: tx.now, Call: st.call, Event: e})
	}
	switch {
	case open != nil && tx.open[e.Step] == nil && (running || !begun(open)):
		end(open)
	case e.Type == schemas.ThreadStopped && running:
		for _, number := range slices.Sorted(maps.Keys(tx.open)) {
			if st := tx.open[number]; begun(st) {
				end(st)
			}
		}
		tx.spans = append(tx.spans, Span{Run: t.run, Began: t.runBegan, Ended: tx.now, Event: e})
	}
	return nil
}
