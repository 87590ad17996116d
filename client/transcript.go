package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// A page of a transcript takes no further part once it has this much text.
const transcriptPage = 1 << 20

// A Transcript is a page of all that a step's role said and did.
type Transcript struct {
	Entries []TranscriptEntry `json:"entries"`
	// Next is where the next page begins.
	Next string `json:"next"`
	// More says that the next page is there already. Running says that the step may yet add to it.
	More    bool `json:"more"`
	Running bool `json:"running"`
}

// A TranscriptEntry is one thing that a role said or did.
type TranscriptEntry struct {
	// Run counts the step's dispatches from 1.
	Run int `json:"run"`
	schemas.Entry
}

// A place is one among a step's transcripts. What a worker has not stored yet goes into its next
// part, or into later ones if it came while that was being stored. So entry may count on past its part.
type place struct{ run, part, entry int }

// Transcript returns a page of a step's transcript: the first, or the one that from, the
// Next of another page, names. It includes what a running role has done so far.
func (c *Client) Transcript(ctx context.Context, id string, step int, from string) (*Transcript, error) {
	var at place
	if _, err := fmt.Sscanf(from, "%d.%d.%d", &at.run, &at.part, &at.entry); from != "" && (err != nil || min(at.run, at.part, at.entry) < 0) {
		return nil, thread.Refuse("%.60q is no place in a transcript; give the next of an earlier page, or nothing", from)
	}
	return c.transcriptPage(ctx, c.newHistory(id), step, &at)
}

// ReadTranscript gives each the whole of a step's transcript, a page's entries at a time. With
// follow it goes on for as long as the step may add to it.
func (c *Client) ReadTranscript(ctx context.Context, id string, step int, follow bool, each func([]TranscriptEntry)) error {
	h, at := c.newHistory(id), place{}
	return c.follow(ctx, id, "*", func() (time.Duration, error) {
		page, err := c.transcriptPage(ctx, h, step, &at)
		if err != nil {
			h = c.newHistory(id) // It may have stopped inside a record.
			return 0, err
		}
		switch each(page.Entries); {
		case page.More:
			return time.Nanosecond, nil
		case page.Running && follow:
			return watchPoll, nil
		}
		return 0, nil
	})
}

// transcriptPage reads a page, and moves from to its end.
func (c *Client) transcriptPage(ctx context.Context, h *history, step int, from *place) (*Transcript, error) {
	running, err := c.refresh(ctx, h, atOnce)
	if err != nil {
		return nil, err
	}
	st := h.step(step)
	if st == nil {
		return nil, thread.Refuse("thread %s has no step %d; it has %d", h.state.ID, step, len(h.steps))
	}
	dispatches := slices.Collect(maps.Keys(st.ended))
	for dispatch, flying := range h.flights {
		if flying == st {
			dispatches = append(dispatches, dispatch)
		}
	}
	slices.Sort(dispatches)
	page, at, size := &Transcript{Entries: []TranscriptEntry{}, Running: running && !st.settled}, *from, 0
	// add takes the entries of the place's part that are new.
	add := func(run int, entries []schemas.Entry) {
		for ; at.entry < len(entries); at.entry++ {
			page.Entries, size = append(page.Entries, TranscriptEntry{run, entries[at.entry]}), size+len(entries[at.entry].Text)
		}
	}
	for ; at.run < len(dispatches); at = (place{run: at.run + 1}) {
		dispatch := dispatches[at.run]
		parts, err := c.transcriptParts(ctx, h, st, dispatch)
		for ; err == nil && at.part < len(parts) && !page.More; at.part++ {
			var entries []schemas.Entry
			if entries, err = c.store.Transcript(ctx, h.state.ID, parts[at.part]); errors.Is(err, store.ErrContent) {
				entries, err = []schemas.Entry{{Type: schemas.EntryNotice, Time: st.OpenedAt, Text: "A part of the transcript is missing or damaged here."}}, nil
				at.entry = 0
			}
			if add(at.run+1, entries); !parts[at.part].Stored() {
				break
			}
			at.entry, page.More = at.entry-len(entries), size >= transcriptPage
		}
		if err != nil {
			return nil, err
		}
		i, ended := st.ended[dispatch]
		if !ended || page.More {
			break
		}
		if a := &st.attempts[i]; len(parts) == 0 && a.Output != "" {
			add(at.run+1, []schemas.Entry{{Type: schemas.EntryOutput, Time: a.EndedAt, Text: a.Output}})
		}
	}
	if at.run == len(dispatches) && st.Status == StepDone && !st.resultInTranscript() {
		result := h.messages[st.Message]
		if st.result != nil {
			if result, err = c.store.Message(ctx, h.state.ID, st.result); err != nil {
				return nil, err
			}
		}
		add(max(len(dispatches), 1), []schemas.Entry{{Type: schemas.EntryText, Time: st.EndedAt, Text: result.Content}})
	}
	*from, page.Next = at, fmt.Sprintf("%d.%d.%d", at.run, at.part, at.entry)
	return page, nil
}

// transcriptParts returns the parts of a dispatch's transcript: as its worker reported them,
// as that holds them now, or else as far as it had stored them.
func (c *Client) transcriptParts(ctx context.Context, h *history, st *stepHistory, dispatch int) ([]schemas.Blob, error) {
	i, ended := st.ended[dispatch]
	if ended && (st.attempts[i].Worker != "" || len(st.attempts[i].Transcript) > 0) {
		return st.attempts[i].Transcript, nil
	}
	if parts, err := c.queue.Transcript(ctx, h.state.ID, dispatch); err != nil || len(parts) > 0 {
		return parts, err
	}
	return c.store.ListedTranscript(ctx, h.state.ID, dispatch)
}

// resultInTranscript is true for an agent or a model, whose answer is its last words, and
// for a check, whose result is its output.
func (st *stepHistory) resultInTranscript() bool {
	return st.Agent != "" && !strings.HasPrefix(st.Agent, "exec:") || st.call.Kind == schemas.RoleCheck && len(st.attempts) > 0
}

// dropDamagedTranscripts leaves out of a log, and its children's, the parts that cannot be
// read. They must not keep the thread's results from being exported.
func (c *Client) dropDamagedTranscripts(ctx context.Context, log *export.Log) {
	for e := range log.Events {
		if e.Attempt == nil {
			continue
		}
		e.Attempt.Transcript = slices.DeleteFunc(e.Attempt.Transcript, func(part schemas.Blob) bool {
			_, err := log.Fetch(ctx, part)
			if !errors.Is(err, store.ErrContent) {
				return false
			}
			c.bus.Logger().Warn("a damaged part of a transcript is left out", "thread", log.ID, "step", e.Step)
			return true
		})
	}
	for _, child := range log.Children {
		c.dropDamagedTranscripts(ctx, child)
	}
}
