package workflow

import (
	"time"

	"github.com/rondo/rondo/schemas"
)

// An Error is a role's error that says what should happen next. Any other
// error uses one of the step's attempts.
type Error struct {
	Outcome schemas.Outcome
	// RetryAfter is the least wait after a busy outcome. With a quota outcome it is
	// the wait until the quota is reset, or 0 if that is not known.
	RetryAfter time.Duration
	Err        error
}

func (e *Error) Error() string {
	if e.Err == nil {
		return string(e.Outcome)
	}
	return e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// Permanent marks a failure that another attempt would only repeat.
func Permanent(err error) error { return &Error{Outcome: schemas.OutcomePermanent, Err: err} }

// Busy marks a passing rate limit or overload. The step goes again after a
// back-off of at least retryAfter, and uses no attempt.
func Busy(err error, retryAfter time.Duration) error {
	return &Error{Outcome: schemas.OutcomeBusy, RetryAfter: retryAfter, Err: err}
}

// Quota marks a provider's usage limit. The thread pauses until it is resumed,
// and the step uses no attempt.
func Quota(err error) error { return &Error{Outcome: schemas.OutcomeQuota, Err: err} }

// Misconfigured marks a fault that only a person can mend, such as a wrong key.
// The thread fails at once, and can be resumed at this step.
func Misconfigured(err error) error { return &Error{Outcome: schemas.OutcomeMisconfigured, Err: err} }
