package thread

import "github.com/rondo/rondo/schemas"

// A heldSession is that of the agent which a step reaches after so many fallbacks.
type heldSession struct {
	*schemas.Session
	fallback int
}

// applySession lends a role's session to the same agent's next dispatch, and keeps only
// the session that comes with a result. So an agent never goes on from an attempt that was
// discarded, and no two dispatches share a session.
func (s *State) applySession(st *step, e *schemas.Event) {
	left := st.files.session // A result that was held may finish with no attempt.
	if e.Attempt != nil {
		left = e.Attempt.Session
	}
	if st.session = nil; s.sessions == nil && left == nil {
		return
	}
	switch role := st.call.Role + st.call.Item.Hash(); { // Under an each, every item has its own.
	case e.Type == schemas.StepDispatched && st.files.held == nil && s.sessions[role].fallback == st.fallback:
		st.session = s.sessions[role].Session
		delete(s.sessions, role)
	case e.Type != schemas.StepFinished && e.Type != schemas.MemberFinished:
	case left != nil:
		put(&s.sessions, role, heldSession{left, st.fallback})
	default:
		delete(s.sessions, role)
	}
}

// boundSession returns a worker's session, unless it cannot be one.
func boundSession(s *schemas.Session) *schemas.Session {
	if s == nil || len(s.ID) > maxLine || s.Round < 0 || s.Notes < 0 {
		return nil
	}
	return s
}
