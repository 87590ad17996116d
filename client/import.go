package client

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// Import stores an exported thread under its own ID, and returns that. It starts
// nothing: a thread that was running is interrupted until it is resumed.
//
// The whole export is checked first; an error in it matches ErrRefused and names
// its line. If the thread is here already, only what it lacks is added, so an
// import can always be repeated.
func (c *Client) Import(ctx context.Context, from io.Reader) (string, error) {
	log, err := export.Read(from)
	if err != nil {
		return "", err
	}
	// A caller goes last, so that it is never here without the results of its children.
	for _, one := range slices.Backward(append([]*export.Log{log}, log.Children...)) {
		for err = bus.ErrConflict; errors.Is(err, bus.ErrConflict); {
			err = c.importRest(ctx, one)
		}
		if err != nil {
			return "", err
		}
	}
	if start := log.Start(); start.Key != "" {
		_, err = c.store.Claim(ctx, start.Workflow, start.Key, log.ID) // A key that is bound here stays so.
	}
	if err != nil {
		return "", err
	}
	return log.ID, nil
}

// importRest appends the events of log that the bus lacks. It compares events
// and not records, since a store may split those.
func (c *Client) importRest(ctx context.Context, log *export.Log) error {
	sum, theirs := thread.Summary{ID: log.ID}, slices.Collect(log.Events)
	shared, ahead := 0, false
	err := c.store.Read(ctx, log.ID, 0, func(rec *schemas.Record) error {
		sum.Add(rec)
		for i := range rec.Events {
			ahead = ahead || shared == len(theirs) || fingerprint(&rec.Events[i]) != fingerprint(theirs[shared])
			if !ahead {
				shared++
			}
		}
		return nil
	})
	switch {
	case err != nil && !errors.Is(err, ErrNotFound):
		return err
	case sum.Deleted:
		if err := c.store.Finish(ctx, store.Unfinished{ID: sum.ID, First: sum.First, Seq: sum.Seq}); err != nil { // Its removal was cut short.
			return err
		}
		return bus.ErrConflict
	case shared == len(theirs) && sum.Partial:
		return thread.Refuse("a later export of thread %s was partly imported; import that one again, or first: rondo rm %[1]s", log.ID)
	case shared == len(theirs):
		return nil
	case ahead && shared == 0:
		return thread.Refuse("a different thread with the ID %s is here already; import into another data folder, or first: rondo rm %[1]s", log.ID)
	case ahead:
		return thread.Refuse("thread %s is here already, and has gone another way than in the export; "+
			"see how with rondo diff, and import into another data folder, or first: rondo rm %[1]s", log.ID)
	}
	if running, err := c.running(ctx, &sum, patiently); err != nil {
		return err
	} else if running {
		return thread.Refuse("thread %s is running here, so the later events of the export cannot be added; import into another data folder", log.ID)
	}
	copied := map[string]bool{}
	for i, rec := range log.Records {
		n := min(shared, len(rec.Events))
		if rec.Events, shared = rec.Events[n:], shared-n; len(rec.Events) == 0 {
			continue
		}
		rec.Partial = i < len(log.Records)-1
		if err := c.copy(ctx, log, &sum, rec, copied); err != nil {
			return err
		}
	}
	return nil
}

// fingerprint is the same for an event wherever its Blobs, or a child's first files, are kept.
func fingerprint(e *schemas.Event) [sha256.Size]byte {
	if e.Start != nil && e.Start.Workspace != nil && e.Start.Workspace.Thread != "" {
		w := e.Start.Workspace
		defer func(was schemas.Workspace) { *w = was }(*w)
		w.Base, w.Changes = nil, nil
	}
	blobs := e.Blobs()
	for _, blob := range blobs {
		defer func(was schemas.Blob) { *blob = was }(*blob)
		*blob = schemas.Inline(blob.Hash())
	}
	data, _ := json.Marshal(e) // Only a cost that is not a number fails, and no log has one.
	return sha256.Sum256(data)
}
