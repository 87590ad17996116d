package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// Get returns a thread as it stands.
func (c *Client) Get(ctx context.Context, id string) (*Thread, error) {
	return c.look(ctx, c.newHistory(id), atOnce)
}

var errEnough = errors.New("read far enough")

// At returns a thread as it stood when it had that many results, with what was
// decided on the last of them.
func (c *Client) At(ctx context.Context, id string, round int) (*Thread, error) {
	h := c.newHistory(id)
	err := c.store.Read(ctx, id, 0, func(rec *schemas.Record) error {
		results := h.state.Round
		for i, e := range rec.Events {
			if e.Type != schemas.StepFinished && e.Type != schemas.StepCaught {
				continue
			}
			if results++; results > max(round, 0) {
				rec.Events = rec.Events[:i]
				return cmp.Or(h.add(ctx, rec), errEnough)
			}
		}
		return h.add(ctx, rec)
	})
	switch {
	case err != nil && !errors.Is(err, errEnough):
		return nil, err
	case h.state.Absent():
		return nil, notFound(id)
	case round < 0:
		return nil, thread.Refuse("there is no round %d; rounds count from 0", round)
	case round > h.state.Round:
		return nil, thread.Refuse("thread %s has no round %d; its rounds are 0 to %d", id, round, h.state.Round)
	case err == nil:
		return c.look(ctx, h, atOnce)
	}
	t := h.thread(true)
	for _, st := range h.flights {
		t.Steps[st.Number-1].Status = StepRunning
	}
	return t, nil
}

// Step returns one step of a thread in full.
func (c *Client) Step(ctx context.Context, id string, number int) (*StepDetail, error) {
	h := c.newHistory(id)
	t, err := c.look(ctx, h, atOnce)
	if err != nil {
		return nil, err
	}
	st := h.step(number)
	if st == nil {
		return nil, thread.Refuse("thread %s has no step %d; it has %d", id, number, len(h.steps))
	}
	d := &StepDetail{Step: t.Steps[number-1], Round: st.round, History: append([]schemas.Attempt{}, st.attempts...)}
	if st.decision >= 0 && h.decisions[st.decision].Round == st.round {
		d.Decision = new(h.decisions[st.decision].withWholeValues(h.messages, schemas.MaxContent))
	}
	if st.Message > 0 {
		d.Result = &h.messages[st.Message]
	}
	if err := h.describeMember(ctx, st, t, d); err != nil {
		return nil, err
	}
	options := st.call.Options
	blobs := []*schemas.Blob{&options}
	for i := range d.History {
		blobs = append(blobs, &d.History[i].RefusedContent, &d.History[i].RefusedMeta)
	}
	for _, blob := range blobs {
		whole, err := c.store.Fetch(ctx, id, *blob)
		if err != nil && blob == &options { // A result may have been refused for being unreadable.
			return nil, err
		}
		*blob = schemas.Inline(whole)
	}
	d.Options = json.RawMessage(text.ValidJSON(options.Text))
	if err := h.describe(ctx, st.call, &d.Step); err != nil {
		return nil, err
	}
	*d.Prompt = cmp.Or(*d.Prompt, h.unrecordedPrompt(ctx, st.call))
	return d, nil
}

// Records returns a thread's log. Large content stays a reference; see Content.
func (c *Client) Records(ctx context.Context, id string) ([]schemas.Record, error) {
	var records []schemas.Record
	sum := thread.Summary{ID: id}
	err := c.store.Read(ctx, id, 0, func(rec *schemas.Record) error {
		if sum.Add(rec); len(rec.Events) > 0 {
			records = append(records, *rec)
		}
		return nil
	})
	if err == nil && (sum.Workflow == "" || sum.Deleted) {
		err = notFound(id)
	}
	return records, err
}

// Revision returns a number that changes whenever a thread's log does. It reads one record.
func (c *Client) Revision(ctx context.Context, id string) (uint64, error) {
	rec, err := c.store.Last(ctx, id)
	if err != nil {
		return 0, err
	}
	return rec.Seq, nil
}

// Content returns the text of a Blob in one of a thread's records.
func (c *Client) Content(ctx context.Context, id string, blob schemas.Blob) (string, error) {
	return c.store.Fetch(ctx, id, blob)
}

// Source returns the text of the workflow file or script that a thread has pinned.
func (c *Client) Source(ctx context.Context, id string) (string, error) {
	state, err := c.store.Load(ctx, id)
	switch {
	case err != nil || state.Absent():
		return "", cmp.Or(err, notFound(id))
	case state.Kind == schemas.KindGo:
		return "", thread.Refuse("thread %s runs a Go workflow, which has no file", id)
	}
	return c.store.Fetch(ctx, id, state.Start.Source.Text)
}
