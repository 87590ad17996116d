package thread

import "github.com/rondo/rondo/schemas"

// applySession lends a role's session to its next dispatch, and keeps only the session
// that comes with a result. So an agent never goes on from an attempt that was
// discarded, and no two dispatches share a session.
func (s *State) applySession(st *step, e *schemas.Event) {
	st.session = nil
	switch role := st.call.Role; {
	case e.Type == schemas.StepDispatched:
		st.session = s.sessions[role]
		delete(s.sessions, role)
	case e.Type == schemas.StepFinished && e.Attempt != nil && e.Attempt.Session != nil:
		put(&s.sessions, role, e.Attempt.Session)
	}
}

// boundSession returns a worker's session, unless it cannot be one.
func boundSession(s *schemas.Session) *schemas.Session {
	if s == nil || len(s.ID) > maxLine || s.Round < 0 || s.Notes < 0 {
		return nil
	}
	return s
}
