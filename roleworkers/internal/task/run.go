package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/internal/secret"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const (
	// Repairs is how often an answer that misses its schema is sent back.
	Repairs  = 2
	maxWaits = 6
	maxError = 4000
	// The moderator takes a longer wait for a usage limit, and pauses the thread.
	longestWait = time.Hour
)

// A Reply is what one run of an agent, or one request to a model, gave. It
// counts even when it comes with an error.
type Reply struct {
	Text  string
	Usage workflow.Usage
}

// A Miss is a reply that did not fit the format.
type Miss struct {
	Text    string
	Problem error
}

// Complaint tells the model what to mend.
func (m Miss) Complaint() string {
	return fmt.Sprintf("That answer does not fit the JSON Schema: %v\nGive the whole answer again, corrected.", m.Problem)
}

// An Asker gets one reply. With misses, it asks for the last to be repaired.
type Asker func(ctx context.Context, t *Task, misses []Miss) (Reply, error)

// Handler returns the handler that plays the role by asking ask.
func (r Role) Handler(ask Asker) roleworkers.Handler {
	return roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		keys := secret.Known(r.Key)
		t, err := r.prepare(req, keys)
		if err != nil {
			return roleworkers.Response{}, err
		}
		res, err := r.converse(ctx, t, ask)
		res.Logs, res.Content = t.logs, keys.Answer(res.Content)
		if res.Meta != nil {
			res.Meta = json.RawMessage(keys.Answer(string(res.Meta)))
		}
		switch {
		case err == nil:
			return res, nil
		case ctx.Err() != nil:
			return res, ctx.Err()
		}
		return res, withoutKeys(err, keys)
	})
}

func (r Role) converse(ctx context.Context, t *Task, ask Asker) (res roleworkers.Response, _ error) {
	var misses []Miss
	for waits := 0; ; {
		reply, err := ask(ctx, t, misses)
		t.Output.EndLine()
		res.Usage = res.Usage.Plus(reply.Usage)
		if reply.Text != "" {
			res.Content = text.Valid(reply.Text)
		}
		// A busy outcome would run the step from its start, and pay for the work
		// again, so a repair waits here.
		if e, ok := errors.AsType[*workflow.Error](err); ok && e.Outcome == schemas.OutcomeBusy && len(misses) > 0 &&
			waits < maxWaits && e.RetryAfter <= longestWait {
			t.Output.Line(fmt.Sprintf("%v; waiting to ask for the repair again.", err))
			select {
			case <-ctx.Done():
				return res, ctx.Err()
			case <-time.After(max(e.RetryAfter, time.Second<<waits) + rand.N(time.Second/2)):
			}
			waits++
			continue
		}
		switch {
		case err != nil:
			return res, err
		case strings.TrimSpace(reply.Text) == "":
			return res, fmt.Errorf("%s ended with no final answer", r.Name)
		case t.Format == nil:
			return res, nil
		}
		content, meta, err := t.Format.Read(res.Content)
		if err == nil {
			res.Content, res.Meta = content, json.RawMessage(meta)
			return res, nil
		}
		if len(misses) == Repairs {
			return res, fmt.Errorf("%s: the answer does not fit the schema after %d repairs: %w", r.Name, Repairs, err)
		}
		misses = append(misses, Miss{res.Content, err})
		t.Output.Line(fmt.Sprintf("The answer does not fit the schema (%v); asking for a repair.", err))
	}
}

// withoutKeys keeps only the error's words and outcome, since what it wraps may
// hold a whole request.
func withoutKeys(err error, keys secret.Keys) error {
	clean := errors.New(text.Ends(keys.Message(err.Error()), maxError))
	if e, ok := errors.AsType[*workflow.Error](err); ok {
		return &workflow.Error{Outcome: e.Outcome, RetryAfter: e.RetryAfter, Err: clean}
	}
	return clean
}
