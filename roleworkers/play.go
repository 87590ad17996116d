package roleworkers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers/internal/secret"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const (
	// A handler that ignores the end of its context is left behind after this.
	returnGrace = 8 * time.Second
	maxLogLines = 32
)

var errTimedOut = errors.New("timed out")

// play runs the role and accounts for it. It returns nil if the dispatch is closed, so
// that there is nothing to run or report.
func (j *job) play() *schemas.Result {
	w, sig := j.w, &j.signal
	req, closed, err := j.prepare()
	if closed || errors.Is(context.Cause(j.ctx), errRecalled) {
		return nil
	}
	startedAt := w.bus.Now().UnixMilli()
	var resp Response
	if err == nil {
		j.startedAt.Store(startedAt)
		j.holdTimer.Reset(answerAfter)
		resp, err = j.callWithFiles(req)
		j.holdTimer.Reset(time.Second)
	}
	if tooBig := schemas.CheckSize("the result", len(resp.Content)+len(resp.Meta)); tooBig != nil {
		resp.Content, resp.Meta, err = "", nil, errors.Join(err, tooBig)
	}
	result := &schemas.Result{
		Content: schemas.Inline(text.Valid(resp.Content)), Meta: schemas.Inline(text.Valid(string(resp.Meta))),
		Attempt: schemas.Attempt{
			Worker: w.name, StartedAt: startedAt, EndedAt: w.bus.Now().UnixMilli(),
			Unpriced: text.Head(resp.Unpriced, schemas.MaxOutput), Draft: schemas.Inline(text.Head(resp.Draft, schemas.MaxContent)),
			Usage: resp.Usage, Output: j.output.String(), Branch: text.Head(resp.Branch, schemas.MaxOutput),
		},
	}
	for _, line := range resp.Logs[:min(len(resp.Logs), maxLogLines)] {
		result.Attempt.Logs = append(result.Attempt.Logs, text.Head(line, schemas.MaxOutput))
	}
	if result.Attempt.Agent = text.Head(resp.Agent, schemas.MaxOutput); err != nil {
		j.setOutcome(&result.Attempt, err)
		result.Attempt.Fallback = resp.Fallback && result.Attempt.Outcome != schemas.OutcomeStopped
	} else if resp.Session != "" {
		result.Attempt.Session = &schemas.Session{ID: text.Valid(resp.Session), Round: sig.Round, Notes: len(sig.Notes)}
	}
	if j.addFiles(result, err); w.opts.OnAttempt != nil && result.Base == nil && !result.Merged {
		w.opts.OnAttempt(sig.Workflow, sig.Role, &result.Attempt)
	}
	return result
}

func (j *job) setOutcome(a *schemas.Attempt, err error) {
	a.Outcome = schemas.OutcomeFailed
	if cause := context.Cause(j.ctx); cause != nil {
		a.Outcome, err = schemas.OutcomeStopped, cause
	} else if marked, ok := errors.AsType[*workflow.Error](err); ok && marked.Outcome != schemas.OutcomeDone {
		a.Outcome, a.RetryAfterMs = marked.Outcome, marked.RetryAfter.Milliseconds()
	}
	if errors.Is(err, errTimedOut) {
		a.Failure = schemas.FailureTimeout
	}
	a.Error = text.Ends(j.w.keys.Message(err.Error()), schemas.MaxOutput)
}

// prepare gathers the request, and reads the log last, so that little can come between
// that and the role. It waits for a bus that is down, which is no fault of the role's.
func (j *job) prepare() (req *Request, closed bool, err error) {
	err = j.whileBusIsDown(func() (err error) {
		req, err = j.request()
		var unread error
		if closed, unread = j.closed(j.ctx, time.Now()); closed {
			return nil
		}
		return cmp.Or(err, unread)
	})
	return req, closed, err
}

// whileBusIsDown repeats a read for as long as that is why it fails. An embedded bus whose
// disk is full is down most of the time, and its reads then fail with bus.ErrFull.
func (j *job) whileBusIsDown(read func() error) error {
	for ; ; time.Sleep(100 * time.Millisecond) {
		err := read()
		full := errors.Is(err, bus.ErrFull)
		if !full && !errors.Is(err, bus.ErrUnavailable) || j.ctx.Err() != nil || j.w.bus.Conn().IsClosed() {
			return err
		}
		if full && j.w.opts.OnError != nil {
			j.w.opts.OnError(j.id.thread, err)
		}
	}
}

// request gathers what the role is given.
func (j *job) request() (*Request, error) {
	if j.merges() {
		return &Request{}, nil
	}
	if j.handler == nil {
		return nil, workflow.Misconfigured(fmt.Errorf("nothing in this process serves role %q", j.signal.Role))
	}
	w, sig := j.w, &j.signal
	prompt, schema, options, draft, item := sig.Prompt, sig.Schema, sig.Options, sig.Draft, sig.Item
	if err := w.store.Fill(j.ctx, sig.Thread, &prompt, &schema, &options, &draft, &item); err != nil {
		return nil, err
	}
	if sig.Runs == "" { // The step was opened with no word of what plays it.
		prompt.Text = cmp.Or(prompt.Text, w.handlers[j.at].prompt)
	}
	req := &Request{
		Step: workflow.Step{
			Thread: sig.Thread, Workflow: sig.Workflow, Role: sig.Role, Number: sig.Step, Attempt: sig.Attempt,
			Round: sig.Round, MaxRounds: sig.MaxRounds, LastError: sig.LastError, Interrupted: sig.Interrupted, Notes: append([]string{}, sig.Notes...),
			Output: io.MultiWriter(&j.output, &j.transcript),
		},
		Prompt: prompt.Text, Draft: draft.Text, CostLimited: sig.CostLimited, Fallback: sig.Fallback, Record: j.transcript.record, Live: &j.output,
		Messages: []workflow.Message{}, Options: json.RawMessage(cmp.Or(options.Text, "{}")),
	}
	if schema.Text != "" {
		req.Schema = json.RawMessage(schema.Text)
	}
	if item.Text != "" {
		req.Item, req.Index = json.RawMessage(item.Text), sig.Index
	}
	var err error
	if req.Inputs, err = w.values.of(j.ctx, sig.Thread, cmp.Or(sig.Inputs, schemas.Inline("{}"))); err != nil {
		return nil, err
	}
	if req.Values, err = w.values.of(j.ctx, sig.Thread, sig.Values); err == nil && sig.Last != nil {
		var chain []workflow.Message
		chain, err = w.chains.of(j.ctx, sig)
		req.give(chain, sig)
	}
	return req, err
}

// hideSecrets keeps the worker's secrets out of what any handler writes and records.
func (j *job) hideSecrets(req *Request) *secret.Writer {
	keys, record := j.w.keys, req.Record
	output := keys.Writer(req.Output)
	req.Output, req.Record = output, func(e schemas.Entry) {
		e.Text = keys.Hide(e.Text)
		record(e)
	}
	return output
}

// call runs the handler under the step's timeout.
func (j *job) call(req *Request) (Response, error) {
	ctx, ended := j.trace(req)
	defer ended()
	defer j.hideSecrets(req).Flush()
	ctx = workflow.WithStep(ctx, req.Step)
	var timedOut error
	if timeout := time.Duration(j.signal.TimeoutMs) * time.Millisecond; timeout > 0 {
		timedOut = fmt.Errorf("%w after %s; raise the timeout if it needs longer", errTimedOut, timeout)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, timedOut)
		defer cancel()
	}
	if ctx.Err() != nil {
		return Response{}, ctx.Err()
	}
	type outcome struct {
		resp Response
		err  error
	}
	done, returned := make(chan outcome, 1), make(chan struct{})
	go func() {
		defer close(returned)
		out := outcome{err: errors.New("the role ended its goroutine without returning")}
		defer func() {
			if p := recover(); p != nil {
				out.err = fmt.Errorf("the role panicked: %v\n\n%s", p, debug.Stack())
			}
			done <- out
		}()
		out.resp, out.err = j.handler.Handle(ctx, req)
	}()
	var out outcome
	select {
	case out = <-done:
	case <-ctx.Done():
		select {
		case out = <-done:
		case <-time.After(returnGrace):
			j.w.log.Warn("a role ignores the end of its context, and is left running", "thread", req.Thread, "role", req.Role)
			out.err, j.leftRunning = ctx.Err(), returned
		}
	}
	// A result that came late is paid for, and is kept.
	if out.err != nil && timedOut != nil && errors.Is(context.Cause(ctx), timedOut) {
		out.err = timedOut
	}
	return out.resp, out.err
}
