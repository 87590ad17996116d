package client

import (
	"context"
	"fmt"
	"time"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// Result waits for a thread to stop, and returns what it gave back, or else
// ErrIncomplete. Unlike Wait it does not gather the thread's messages and steps, so
// it suits a program that waits for many threads, or for long ones. Of a completed
// thread it reads the last record alone, and so does not notice damage to earlier ones.
func (c *Client) Result(ctx context.Context, id string) (Result, error) {
	var last *schemas.Record
	var seen uint64
	state := thread.New(id)
	err := c.follow(ctx, id, "stopped", func() (_ time.Duration, err error) {
		if last, err = c.store.Last(ctx, id); err != nil {
			return 0, err
		} else if answer, _ := answerIn(last); answer != nil {
			return 0, nil
		}
		// Only the whole log says who runs the thread, and that matters only once it stands still.
		running := last.Seq != seen && underWay(last)
		if seen = last.Seq; !running && last.Seq != state.Seq {
			err = c.store.Read(ctx, id, state.Seq, state.Apply)
		}
		if err == nil && !running {
			running, err = c.running(ctx, &state.Summary, atOnce)
		}
		if !running {
			return 0, err
		}
		return c.waitPoll(), nil
	})
	if err != nil {
		return Result{}, err
	}
	if answer, isJSON := answerIn(last); answer != nil {
		var result Result
		if result.Text, err = c.store.Fetch(ctx, id, *answer); err == nil && isJSON {
			err = result.UnmarshalJSON([]byte(result.Text))
		}
		return result, err
	}
	t, err := c.Wait(ctx, id)
	if err != nil {
		return Result{}, err
	} else if t.Status != schemas.Completed {
		return Result{}, fmt.Errorf("%w: the status of %s is %s%s", ErrIncomplete, id, t.Status, text.Why(string(t.Reason), t.Error))
	}
	return t.Result, nil
}

// answerIn returns a thread's result, if the record both completes it and holds that:
// a script's value, or the message on which a moderator ended.
func answerIn(rec *schemas.Record) (answer *schemas.Blob, isJSON bool) {
	events, n := rec.Events, len(rec.Events)
	if n == 0 || events[n-1].Type != schemas.ThreadStopped {
		return nil, false
	}
	switch stop := events[n-1].Stop; {
	case stop == nil || stop.Status != schemas.Completed:
	case !stop.Result.IsZero():
		return &stop.Result, true
	case n >= 3 && events[n-2].Type == schemas.Decided && events[n-3].Message != nil:
		return &events[n-3].Message.Content, false
	}
	return nil, false
}

// underWay reports whether a thread's last record leaves it with work to do.
func underWay(rec *schemas.Record) bool {
	if len(rec.Events) == 0 || rec.Copied {
		return false
	}
	last := rec.Events[len(rec.Events)-1].Type
	return last == schemas.ThreadStarted || last == schemas.StepDispatched
}
