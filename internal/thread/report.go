package thread

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"strings"
	"unicode/utf16"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/validate"
	"github.com/rondo/rondo/schemas"
)

const (
	// Back-off, in milliseconds, doubles from firstWait up to longestWait.
	firstWait   = 500
	longestWait = 60_000
	// A provider that is busy this often in a row, some five minutes, is taken to have
	// reached a usage limit.
	maxBusy = 12
	// A step that was stopped goes again at once this often. After that it backs off,
	// since a worker that stops every step would otherwise fill the log.
	quickStops = 5
	// What one attempt may add to a record, besides its result.
	maxLogLines = 32
	maxLine     = 1 << 10
	maxTokens   = 1 << 40
)

// Report takes in a worker's result, whose stored Blobs have been fetched. Each dispatch
// has one report at most. The first good result for an open step finishes it, even if
// its dispatch was closed meanwhile. Any other late report is kept as a note, with its cost.
// If ctx ends during a long check of its meta, Report returns that error, and tx must be dropped.
func (tx *Tx) Report(ctx context.Context, dispatch int, result *schemas.Result) error {
	if !tx.Expects(dispatch) {
		return nil
	}
	r, st, attempt := *result, tx.flights[dispatch], boundAttempt(result.Attempt)
	late := st == nil
	if late && attempt.StillRunning {
		return nil
	} else if late {
		st = tx.unreported[dispatch]
	}
	defer tx.pauseIfUnpriced(attempt)
	if tx.boundChange(&r.Attempt, attempt); tx.reportFiles(st, dispatch, &r, attempt) {
		return nil
	}
	if tx.open[st.number] != nil && attempt.Outcome == schemas.OutcomeDone {
		err := tx.checkResult(ctx, st.call, &r)
		if err != nil && errors.Is(err, ctx.Err()) {
			return err
		}
		if err == nil {
			if !tx.Kind.Moderated() && attempt.Usage.OutputTokens == 0 && attempt.Usage.InputTokens == 0 && st.draft.IsZero() {
				attempt.Estimate = estimate(st.call, &r)
			}
			if late {
				tx.Withdraw(st.dispatch)
			}
			tx.finishOrHold(st, r.Content, r.Meta, dispatch, attempt, attempt.Change)
			return nil
		}
		attempt.Outcome, attempt.Error = schemas.OutcomeFailed, text.Head(err.Error(), schemas.MaxOutput)
	}
	attempt.RefusedContent, attempt.RefusedMeta = refusedPart(r.Content), refusedPart(r.Meta)
	if late {
		tx.emit(schemas.Event{Type: schemas.StepNoted, Step: st.number, Dispatch: dispatch, Attempt: attempt})
	} else {
		tx.retryOrFail(st, attempt)
	}
	return nil
}

// Abandon closes an open dispatch whose worker is gone, with the outcome lost or stopped.
// Transcript is what that worker had stored. If it reports after all, its report still counts.
func (tx *Tx) Abandon(dispatch int, outcome schemas.Outcome, why string, transcript ...schemas.Blob) {
	if st := tx.flights[dispatch]; st != nil && tx.Expects(dispatch) {
		tx.retryOrFail(st, &schemas.Attempt{Outcome: outcome, Error: why, Transcript: boundTranscript(transcript)})
	}
}

// Withdraw closes a dispatch, if it is open, and leaves its step queued.
func (tx *Tx) Withdraw(dispatch int) {
	if st := tx.flights[dispatch]; st != nil {
		tx.emit(schemas.Event{Type: schemas.StepSkipped, Step: st.number, Dispatch: dispatch})
	}
}

// pauseIfUnpriced stops a thread whose cost limit cannot count what its roles spend.
func (tx *Tx) pauseIfUnpriced(a *schemas.Attempt) {
	if a.Unpriced == "" || tx.Limits.MaxCost == 0 {
		return
	}
	why := fmt.Sprintf("the cost limit cannot count %s, which has no known price; "+
		"set RONDO_PRICES='%[1]s=INPUT/OUTPUT' (US dollars per million tokens) where the role runs, and resume", a.Unpriced)
	if strings.HasPrefix(a.Unpriced, "role ") {
		why = fmt.Sprintf("the cost limit cannot count %s, which reported tokens but no cost; have it report costUsd, and resume", a.Unpriced)
	}
	tx.Drain(schemas.Stop{Status: schemas.Paused, Reason: schemas.ReasonBudget, Error: why})
}

// refusedPart returns what is kept of a refused content or meta. Workers in
// other languages read the log, and cannot decode a string that is not UTF-8.
func refusedPart(b schemas.Blob) schemas.Blob {
	switch {
	case size(b) > schemas.MaxContent:
		return schemas.Inline(text.Head(b.Text, schemas.MaxOutput))
	case b.Stored():
		return b
	}
	return schemas.Inline(text.Valid(b.Text))
}

// boundTranscript keeps a transcript's parts, up to the first that cannot be one.
func boundTranscript(parts []schemas.Blob) []schemas.Blob {
	for i, part := range parts {
		if !part.Stored() || size(part) > schemas.MaxContent || i == schemas.MaxTranscriptParts {
			return parts[:i]
		}
	}
	return parts
}

// size also counts a stored Blob that was too long to fetch. It is capped, so
// that a sum cannot overflow.
func size(b schemas.Blob) int { return min(max(len(b.Text), b.Size), schemas.MaxContent+1) }

// finish gives a step a result that no worker reported.
func (tx *Tx) finish(st *step, content, meta schemas.Blob) {
	tx.emit(tx.finished(st, content, meta))
}

// finished returns the event for a step's result, which joins the chain if the step is a round.
func (tx *Tx) finished(st *step, content, meta schemas.Blob) schemas.Event {
	message := &schemas.Message{Role: st.call.Role, Content: content, Meta: meta, Timestamp: tx.now}
	if st.parent != nil || st.tidies {
		return schemas.Event{Type: schemas.MemberFinished, Step: st.number, Result: message}
	}
	return schemas.Event{Type: schemas.StepFinished, Step: st.number, Message: message}
}

// checkResult checks a result against the call that it answers, and puts it in its
// recorded form.
func (s *State) checkResult(ctx context.Context, call *schemas.Call, r *schemas.Result) error {
	if err := schemas.CheckSize("the result", size(r.Content)+size(r.Meta)); err != nil {
		return err
	}
	if !r.Content.Stored() {
		r.Content.Text = text.Valid(r.Content.Text)
	}
	// A script's schema may describe any JSON value; a moderator reads fields.
	anyValue := !s.Kind.Moderated() && !call.Schema.IsZero()
	meta := text.ValidJSON(strings.TrimSpace(r.Meta.Text))
	if meta == "" || meta == "{}" || meta == "null" && !anyValue {
		r.Meta, meta = schemas.Blob{}, "{}"
	} else if !r.Meta.Stored() {
		r.Meta.Text = meta
	}
	if err := schemas.CheckJSON("meta", []byte(meta)); err != nil {
		return err
	}
	if !anyValue && meta[0] != '{' {
		return errors.New("meta must be a JSON object")
	}
	if isGroup(call) {
		return s.checkGroup(ctx, call, meta)
	}
	if !call.Schema.IsZero() {
		if err := validate.WithContext(ctx, call.Schema.Text, meta); errors.Is(err, validate.ErrUnfinished) {
			return err
		} else if err != nil {
			return fmt.Errorf("meta does not fit its schema: %w", err)
		}
	}
	return nil
}

// retryOrFail deals with a dispatch that brought no result.
func (tx *Tx) retryOrFail(st *step, a *schemas.Attempt) {
	if st.keepLoser(a); tx.fallBack(st, a) {
		return
	}
	e := schemas.Event{Type: schemas.StepRequeued, Step: st.number, Dispatch: st.dispatch, Attempt: a}
	attempts := st.call.Attempts
	if !tx.Kind.Moderated() {
		attempts = tx.Limits.Attempts
	}
	var drain *schemas.Stop
	switch a.Outcome {
	case schemas.OutcomeFailed:
		if st.tries+1 < attempts {
			e.Due = tx.now + tx.backOff(st, st.tries)
		} else {
			e.Type = schemas.StepFailed
		}
	case schemas.OutcomePermanent, schemas.OutcomeInvalid:
		e.Type = schemas.StepFailed
	case schemas.OutcomeLost:
		if st.deaths+1 >= schemas.MaxDeaths {
			e.Type = schemas.StepFailed
			a.Error = fmt.Sprintf("%d workers died while they ran it; the last time, %s", schemas.MaxDeaths, a.Error)
		}
	case schemas.OutcomeStopped:
		if st.stops >= quickStops {
			e.Due = tx.now + tx.backOff(st, st.stops-quickStops)
		}
	case schemas.OutcomeBusy:
		if st.busy+1 < maxBusy && a.RetryAfterMs <= schemas.MaxBusyMs {
			e.Due = tx.now + a.RetryAfterMs + tx.backOff(st, st.busy)
			break
		}
		fallthrough
	case schemas.OutcomeQuota:
		drain = &schemas.Stop{Status: schemas.Paused, Reason: schemas.ReasonQuota, Error: st.failureText("reached a usage limit", a)}
		// The short waits of a provider that stays busy say nothing of when that will end.
		if a.RetryAfterMs > 0 && (a.Outcome == schemas.OutcomeQuota || a.RetryAfterMs > schemas.MaxBusyMs) {
			drain.Due = tx.now + min(max(a.RetryAfterMs, firstWait), schemas.MaxResetMs)
		}
	case schemas.OutcomeMisconfigured:
		drain = &schemas.Stop{Status: schemas.Failed, Error: st.failureText("is not set up", a)}
	}
	tx.emit(e)
	if drain != nil {
		tx.Drain(*drain)
	}
}

func (st *step) failureText(what string, a *schemas.Attempt) string {
	name := cmp.Or(st.call.Label, st.call.Role)
	if !st.call.Item.IsZero() {
		name += fmt.Sprintf(", item %d", st.call.Index)
	}
	return fmt.Sprintf("step %d (%s) %s: %s", st.number, name, what, a.Error)
}

// backOff returns the wait after n earlier ones, less up to a quarter of jitter.
// The jitter comes from the thread and dispatch, so the machine stays pure.
func (s *State) backOff(st *step, n int) int64 {
	wait := min(int64(firstWait)<<min(n, 16), longestWait)
	hash := fnv.New32a()
	_, _ = fmt.Fprint(hash, s.ID, st.dispatch)
	return wait - int64(hash.Sum32())%(wait/4)
}

// boundAttempt bounds what a worker says of its attempt, since any program may be one.
func boundAttempt(a schemas.Attempt) *schemas.Attempt {
	switch a.Outcome {
	case schemas.OutcomePermanent, schemas.OutcomeInvalid, schemas.OutcomeBusy,
		schemas.OutcomeQuota, schemas.OutcomeMisconfigured, schemas.OutcomeLost, schemas.OutcomeStopped:
	default:
		if a.Outcome != schemas.OutcomeDone || a.Error != "" {
			a.Outcome = schemas.OutcomeFailed
		}
	}
	if a.Outcome != schemas.OutcomeDone && a.Error == "" {
		a.Error = "the worker gave no reason"
	}
	out := &schemas.Attempt{
		Outcome: a.Outcome, Error: text.Ends(a.Error, schemas.MaxOutput), RetryAfterMs: max(a.RetryAfterMs, 0),
		Worker: text.Head(a.Worker, maxLine), StartedAt: a.StartedAt, EndedAt: a.EndedAt,
		Output: text.End(a.Output, schemas.MaxOutput+len("…")), Branch: text.Head(a.Branch, maxLine),
		StillRunning: a.StillRunning && a.Outcome != schemas.OutcomeDone,
		Unpriced:     text.Head(a.Unpriced, maxLine), Draft: refusedPart(a.Draft),
		Agent: text.Head(a.Agent, maxLine), Fallback: a.Fallback && a.Outcome != schemas.OutcomeDone,
		Session: boundSession(a.Session), Transcript: boundTranscript(a.Transcript),
		Usage: schemas.Usage{
			InputTokens:  min(max(a.Usage.InputTokens, 0), maxTokens),
			OutputTokens: min(max(a.Usage.OutputTokens, 0), maxTokens),
		},
	}
	if (a.Failure == schemas.FailureTimeout || a.Failure == schemas.FailureConflict) && a.Outcome.UsesAttempt() {
		out.Failure = a.Failure
	}
	if cost := a.Usage.CostUSD; cost > 0 && cost < math.MaxInt32 {
		out.Usage.CostUSD = cost
	}
	for _, line := range a.Logs[:min(len(a.Logs), maxLogLines)] {
		out.Logs = append(out.Logs, text.Head(line, maxLine))
	}
	return out
}

// estimate returns the tokens that a script's budget is charged when an agent
// reports none: a quarter of the length of the result's JSON, as JavaScript counts
// it, rounded up.
func estimate(call *schemas.Call, r *schemas.Result) int64 {
	var value any = r.Content.Text
	if !call.Schema.IsZero() {
		value = nil
		_ = json.Unmarshal([]byte(cmp.Or(r.Meta.Text, "{}")), &value) // It has been checked; a number out of range counts as null.
	}
	length := 0
	for _, c := range text.JSON(value) {
		length += utf16.RuneLen(c)
	}
	return int64(length+3) / 4
}
