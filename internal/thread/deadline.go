package thread

import "github.com/rondo/rondo/schemas"

// withDeadline begins a deadline that has a length but no end yet.
func (tx *Tx) withDeadline(l schemas.Limits) schemas.Limits {
	if l.DeadlineMs > 0 && l.DeadlineAt == 0 {
		l.DeadlineAt = tx.now + l.DeadlineMs
	}
	return l
}

// deadline returns when an active thread must pause, or 0. A finally role runs whatever the time.
func (s *State) deadline() int64 {
	if !s.Active() || s.ending != nil {
		return 0
	}
	return s.Limits.DeadlineAt
}
