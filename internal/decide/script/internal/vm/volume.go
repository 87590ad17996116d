package vm

import (
	"fmt"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

const (
	// overhead is what an output is taken to cost besides its texts, in bytes.
	overhead = 256
	// A timer of longTimer milliseconds or more does not count as a short one.
	longTimer = 1000
)

// A volume counts what a script has put out since its last result. Outputs live
// outside the engine, so its memory limit does not see them.
type volume struct {
	lines, lineBytes, shortTimers int
	// These two are for the current input.
	bytes             int
	countedShortTimer bool
}

func (f *volume) turn() { f.bytes, f.countedShortTimer = 0, false }

func (s *script) log(line string) {
	s.emit(Output{Type: schemas.Logged, Text: text.Head(line, schemas.MaxInline)})
}

func (s *script) checkVolume(out *Output) {
	f := &s.volume
	f.bytes += overhead
	switch out.Type {
	case schemas.StepOpened:
		f.bytes += len(out.Call.Prompt.Text) + len(out.Call.Schema.Text) + len(out.Call.Options.Text)
	case schemas.Logged, schemas.PhaseBegan:
		f.lines++
		f.lineBytes += len(out.Text)
	case schemas.TimerSet:
		if s.now.Kind == Fired && len(s.calls) == 0 && out.Delay < longTimer && !f.countedShortTimer {
			f.countedShortTimer = true
			f.shortTimers++
		}
	}
	switch {
	case f.lines > s.Limits.Lines || f.lineBytes > s.Limits.LineBytes:
		s.guard.stop(fmt.Sprintf("its log between two results is over the limit of %d lines or %d MiB", s.Limits.Lines, s.Limits.LineBytes>>20))
	case f.shortTimers > s.Limits.ShortTimers:
		s.guard.stop(fmt.Sprintf("its loop of timers is over the limit of %d in a row with no call", s.Limits.ShortTimers))
	case f.bytes > s.Limits.Memory:
		s.guard.outOfMemory()
	}
	if limit := max(s.Limits.Open, s.now.MaxAgents); len(s.calls)+len(s.openTimers) > limit {
		s.guard.stop(fmt.Sprintf("its unanswered calls and timers are over the limit of %d at once; is an await missing?", limit))
	}
}
