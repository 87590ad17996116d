package vm

import (
	"fmt"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

const (
	// overhead is what an output is taken to cost besides its texts, in bytes.
	overhead = 256
	// A timer of longTimer milliseconds or more is a wait, not a spin.
	longTimer = 1000
)

// A flood counts what a script has put out since its last result. Outputs live
// outside the engine, so its memory limit does not see them.
type flood struct {
	lines, lineBytes, spins int
	// These two are for the current input.
	bytes int
	spun  bool
}

func (f *flood) turn() { f.bytes, f.spun = 0, false }

func (s *script) log(line string) {
	s.emit(Output{Type: schemas.Logged, Text: text.Head(line, schemas.MaxInline)})
}

func (s *script) checkFlood(out *Output) {
	f := &s.flood
	f.bytes += overhead
	switch out.Type {
	case schemas.StepOpened:
		f.bytes += len(out.Call.Prompt.Text) + len(out.Call.Schema.Text) + len(out.Call.Options.Text)
	case schemas.Logged, schemas.PhaseBegan:
		f.lines++
		f.lineBytes += len(out.Text)
	case schemas.TimerSet:
		if s.now.Kind == Fired && len(s.calls) == 0 && out.Delay < longTimer && !f.spun {
			f.spun = true
			f.spins++
		}
	}
	switch {
	case f.lines > s.Limits.Lines || f.lineBytes > s.Limits.LineBytes:
		s.guard.trip(fmt.Sprintf("its log between two results is over the limit of %d lines or %d MiB", s.Limits.Lines, s.Limits.LineBytes>>20))
	case f.spins > s.Limits.Spins:
		s.guard.trip(fmt.Sprintf("its loop of timers is over the limit of %d in a row with no call", s.Limits.Spins))
	case f.bytes > s.Limits.Memory:
		s.guard.outOfMemory()
	}
	if limit := max(s.Limits.Open, s.now.MaxAgents); len(s.calls)+len(s.ticking) > limit {
		s.guard.trip(fmt.Sprintf("its unanswered calls and timers are over the limit of %d at once; is an await missing?", limit))
	}
}
