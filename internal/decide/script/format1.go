package script

import (
	"fmt"
	"slices"

	"github.com/rondo/rondo/internal/decide/script/internal/vm"
	"github.com/rondo/rondo/schemas"
)

// format1History is what a replay needs of a thread that began in log format 1.
// There a spent budget made calls throw, a script that had returned waited for its
// questions, and JSON kept its lone surrogates. A script keeps those rules for
// exactly the inputs to which its reaction is in that part of the log.
type format1History struct {
	format1       bool // until a ScriptUpgraded event
	format1Inputs int
	holds         []vm.Hold

	cost   float64
	timers int
	phases []string
}

func (h *history) addFormat1(e *schemas.Event) {
	if e.Start != nil {
		h.format1 = e.Start.Dialect == ""
	}
	if !h.format1 {
		return
	}
	if e.Attempt != nil {
		h.cost += e.Attempt.Usage.CostUSD
	}
	switch e.Type {
	case schemas.ScriptUpgraded:
		h.format1 = false
	case schemas.PhaseBegan:
		h.phases = append(h.phases, e.Text)
		fallthrough
	case schemas.StepOpened, schemas.Logged, schemas.TimerSet, schemas.TimerCleared:
		h.timers, h.format1Inputs = max(h.timers, e.Timer), len(h.inputs)
	case schemas.ThreadStopping:
		if e.Stop != nil && e.Stop.Rewind != nil {
			h.rewind(e.Stop.Rewind)
		}
	case schemas.ThreadStopped:
		if e.Stop != nil && (e.Stop.Status == schemas.Completed || e.Stop.Status == schemas.Failed) {
			h.format1Inputs = len(h.inputs)
		}
	}
}

// rewind drops the outputs that followed a refusal which the script died of.
func (h *history) rewind(r *schemas.Rewind) {
	h.outputs, h.format1Inputs = h.outputs[:min(max(r.Outputs, 0), len(h.outputs))], len(h.inputs)
	// Going back past an earlier Rewind makes that one void too.
	h.holds = slices.DeleteFunc(h.holds, func(old vm.Hold) bool { return old.Refusal >= r.Refusal })
	h.holds = append(h.holds, vm.Hold{
		Refusal: r.Refusal, After: len(h.inputs), Steps: len(h.calls), Timers: h.timers, Phases: slices.Clone(h.phases),
	})
}

// refusal returns the error that format 1 gave a call at this point, if any.
func (h *history) refusal() string {
	switch l := h.limits; {
	case h.format1 && l.Budget > 0 && h.spent >= l.Budget:
		return fmt.Sprintf("the thread's budget of %d output tokens is spent", l.Budget)
	case h.format1 && l.MaxCost > 0 && h.cost >= l.MaxCost:
		return fmt.Sprintf("the thread's budget of $%g is spent", l.MaxCost)
	}
	return ""
}
