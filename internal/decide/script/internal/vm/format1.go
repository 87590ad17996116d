package vm

import "slices"

// In log format 1 a spent budget made agent() throw, which was called a refusal.
// If the script did not catch one, the log took it back, and the call waited for
// a resume. This file replays such logs; nothing new is refused.

// A Hold takes back a refusal. That one and all later ones wait, until the first
// Resumed input that has at least After inputs before it.
type Hold struct {
	Refusal, After int
	// Steps, Timers and Phases are those in the log by then, void ones included.
	Steps, Timers int
	Phases        []string
}

type refusals struct {
	count int   // including those that were taken back
	hold  *Hold // in force
	held  []*call
}

// place opens a step for the call, unless format 1 refused it or held it back.
func (s *script) place(c *call) {
	switch {
	case c.global != "agent" || s.refusals.hold == nil && s.now.Refusal == "":
		s.open(c)
	case s.holding():
		s.refusals.held = append(s.refusals.held, c)
	default:
		s.notify("reject", c.ticket, s.now.Refusal)
	}
}

// refused ends a call whose step was refused while it was queued. If the log has
// nothing that the script did about that, the call is made again.
func (s *script) refused(step int, c *call) {
	if s.now.Format1 && s.holding() { // The log queues the step again.
		return
	}
	if delete(s.calls, step); s.now.Format1 {
		s.notify("reject", c.ticket, s.now.Refusal)
	} else {
		s.open(c)
	}
}

// holding is asked once for each refusal, and reports whether it was taken back.
func (s *script) holding() bool {
	r := &s.refusals
	if r.hold != nil {
		return true
	}
	r.count++
	at := slices.IndexFunc(s.Holds, func(h Hold) bool { return h.Refusal == r.count })
	if at < 0 {
		return false
	}
	r.hold = &s.Holds[at]
	s.steps, s.timers = max(s.steps, r.hold.Steps), max(s.timers, r.hold.Timers)
	for _, phase := range r.hold.Phases {
		s.phases[phase] = true
	}
	return true
}

// release places the held calls again, after a resume.
func (s *script) release() {
	r := &s.refusals
	if r.hold == nil || s.inputs <= r.hold.After {
		return
	}
	held := r.held
	r.hold, r.held = nil, nil
	for _, c := range held {
		s.place(c)
	}
}
