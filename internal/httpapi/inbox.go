package httpapi

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// An inbox is the threads that cannot go on without a person.
type inbox struct {
	Threads []inboxThread `json:"threads"`
	// Total also counts the threads past the limit.
	Total int `json:"total"`
}

type inboxThread struct {
	client.Summary
	// Prompt is the beginning of the thread's prompt, or else of its inputs.
	Prompt string `json:"prompt"`
	// Asks is the first of the open questions, with the beginning of its prompt and no schema.
	Asks *client.Step `json:"asks,omitempty"`
}

const inboxText = 300

// inbox takes from before what it has of the threads that have not changed.
func (s *server) inbox(ctx context.Context, limit int, before inbox) (inbox, error) {
	all, err := s.client.Inbox(ctx)
	if err != nil {
		return inbox{}, err
	}
	known := map[string]inboxThread{}
	for _, t := range before.Threads {
		known[t.ID] = t
	}
	box := inbox{Threads: []inboxThread{}, Total: len(all)}
	for _, summary := range all[:min(len(all), limit)] {
		entry := known[summary.ID]
		if entry.UpdatedAt != summary.UpdatedAt || !slices.Equal(entry.Questions, summary.Questions) {
			if entry, err = s.inboxThread(ctx, summary.ID); errors.Is(err, client.ErrNotFound) {
				continue
			} else if err != nil && summary.Reason != schemas.ReasonDamaged && !errors.Is(err, schemas.ErrNewer) {
				return inbox{}, err
			}
		}
		entry.Summary = summary
		box.Threads = append(box.Threads, entry)
	}
	return box, nil
}

func (s *server) inboxThread(ctx context.Context, id string) (entry inboxThread, err error) {
	t, err := s.client.Get(ctx, id)
	if err != nil {
		return entry, err
	}
	entry.Prompt = text.Head(cmp.Or(t.Messages[0].Content, string(t.Inputs)), inboxText)
	if len(t.Questions) > 0 {
		asks := t.Steps[t.Questions[0]-1]
		asks.Prompt, asks.Schema = new(text.Head(*cmp.Or(asks.Prompt, new("")), inboxText)), nil
		entry.Asks = &asks
	}
	return entry, nil
}

func (s *server) getInbox(r *request) (inbox, error) {
	limit, err := r.limit(0)
	if err != nil {
		return inbox{}, err
	}
	return s.inbox(r.Context(), limit, inbox{})
}

func (s *server) inboxEvents(r *request) error {
	limit, err := r.limit(0)
	if err != nil {
		return err
	}
	return sendChanges(s, r, "inbox", func(ctx context.Context, before inbox) (inbox, error) { return s.inbox(ctx, limit, before) })
}
