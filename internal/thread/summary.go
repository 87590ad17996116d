package thread

import (
	"slices"

	"github.com/rondo/rondo/schemas"
)

// A Summary is the part of a thread's state that a list of threads shows. It is
// a fold of the log by itself, so the index keeps one per thread.
type Summary struct {
	ID       string         `json:"id"`
	Workflow string         `json:"workflow"`
	Kind     schemas.Kind   `json:"kind"`
	Parent   string         `json:"parent,omitempty"`
	CalledBy string         `json:"calledBy,omitempty"`
	Status   schemas.Status `json:"status"`
	Reason   schemas.Reason `json:"reason,omitempty"`
	Error    string         `json:"error,omitempty"`
	// Stubbed and Backtest are those of the start.
	Stubbed  bool   `json:"stubbed,omitempty"`
	Backtest string `json:"backtest,omitempty"`
	// By started the thread.
	By string `json:"by,omitempty"`
	// Round counts the results so far.
	Round  int      `json:"round,omitempty"`
	Phases []string `json:"phases,omitempty"`
	// Questions are the open steps that wait for a person.
	Questions []int          `json:"questions,omitempty"`
	Usage     schemas.Usage  `json:"usage,omitempty,omitzero"`
	Limits    schemas.Limits `json:"limits"`
	Route     schemas.Route  `json:"route"`

	// WakeAt is the Due of a stopped thread. Calls says that it has started a child.
	WakeAt int64 `json:"wakeAt,omitempty"`
	Calls  bool  `json:"calls,omitempty"`

	// First and Seq are the places of the first and last record in the log
	// stream, and Created and Updated their times.
	First   uint64 `json:"first"`
	Seq     uint64 `json:"seq"`
	Created int64  `json:"created"`
	Updated int64  `json:"updated"`
	// Copied and Partial are those of the last record. Deleted is set for good
	// by a tombstone.
	Copied  bool `json:"copied,omitempty"`
	Partial bool `json:"partial,omitempty"`
	Deleted bool `json:"deleted,omitempty"`
}

// Active reports whether a moderator should move the thread on.
func (s *Summary) Active() bool { return s.Status == schemas.Running && !s.Copied && !s.Deleted }

// Attended reports whether a moderator has work for the thread, now or with no word from a client.
func (s *Summary) Attended() bool {
	return s.Active() || !s.Copied && !s.Deleted && (s.WakeAt != 0 || s.Calls && s.Status == schemas.Waiting)
}

// Add folds the thread's next record into the summary.
func (s *Summary) Add(rec *schemas.Record) {
	for i := range rec.Events {
		s.addEvent(&rec.Events[i])
	}
	s.Stamp(rec)
}

// Stamp notes that rec, whose events are already folded in, is now the last
// record of the log. A record without events stands for bytes that could not be
// read, and only takes up its place.
func (s *Summary) Stamp(rec *schemas.Record) {
	s.Seq = rec.Seq
	if len(rec.Events) == 0 {
		return
	}
	if s.First == 0 {
		s.First, s.Created = rec.Seq, rec.Time
	}
	s.Updated, s.Copied, s.Partial = rec.Time, rec.Copied, rec.Partial
}

func (s *Summary) addEvent(e *schemas.Event) {
	if e.Start != nil {
		s.Workflow, s.Kind, s.Parent = e.Start.Workflow, e.Start.Kind, e.Start.Parent
		s.Stubbed, s.Backtest = e.Start.Stubbed, e.Start.Backtest
		if e.Start.Caller != nil {
			s.CalledBy = e.Start.Caller.Thread
		}
	}
	if e.Limits != nil {
		s.Limits = *e.Limits
	}
	if e.Route != nil {
		s.Route = *e.Route
	}
	if e.Attempt != nil {
		s.Usage = s.Usage.Plus(e.Attempt.Usage)
	}
	if e.Type == schemas.ThreadStarted {
		s.By = e.By
	}
	if e.Child != nil {
		s.Usage = s.Usage.Plus(e.Child.Added)
	}
	switch e.Type {
	case schemas.ThreadStarted, schemas.ThreadResumed:
		s.Status, s.Reason, s.Error, s.WakeAt = schemas.Running, "", "", 0
	case schemas.ThreadStopped:
		if e.Stop != nil {
			s.Status, s.Reason, s.Error, s.WakeAt = e.Stop.Status, e.Stop.Reason, e.Stop.Error, e.Stop.Due
		}
	case schemas.ThreadDeleted:
		s.Deleted = true
	case schemas.ChildStarted:
		s.Calls = true
	case schemas.StepOpened, schemas.StepReopened:
		if e.Call != nil && e.Call.Kind == schemas.RoleHuman && e.Call.Each == nil || e.Text == string(schemas.RoleHuman) {
			at, _ := slices.BinarySearch(s.Questions, e.Step)
			s.Questions = slices.Insert(slices.Clip(s.Questions), at, e.Step)
		}
	case schemas.StepFinished, schemas.StepCaught:
		s.Round++
		fallthrough
	case schemas.StepCancelled, schemas.MemberFinished, schemas.StepFailed:
		if at, found := slices.BinarySearch(s.Questions, e.Step); found {
			s.Questions = slices.Concat(s.Questions[:at], s.Questions[at+1:]) // Copies of the summary share the old one.
		}
	case schemas.PhaseBegan:
		s.Phases = append(s.Phases, e.Text)
	}
}
