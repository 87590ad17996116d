package client

import (
	"context"
	"io"

	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// Export writes a thread as it stands, with its pinned file, all its content and its children,
// as JSON Lines. If there is no such thread it writes nothing.
func (c *Client) Export(ctx context.Context, id string, to io.Writer) error {
	log, state, err := c.wholeLog(ctx, id)
	if err == nil {
		err = c.addCallersFiles(ctx, log)
	}
	if err == nil {
		err = c.addChildren(ctx, log, state)
	}
	if err != nil {
		return err
	}
	c.dropDamagedTranscripts(ctx, log)
	return export.Write(ctx, to, log)
}

// addCallersFiles puts into a child's start the files that it only names, since the export lacks its caller.
func (c *Client) addCallersFiles(ctx context.Context, log *export.Log) error {
	w := log.Start().Workspace
	if w == nil || w.Thread == "" {
		return nil
	}
	files, err := c.store.ReadFiles(ctx, log.ID)
	if err != nil {
		return err
	}
	w.Base, w.Changes, log.Fetch = files.Base, files.Changes[:files.Inherited], files.Fetch
	for _, change := range w.Changes {
		change.Paths = nil // They could make the record too large, and only the caller's moderator reads them.
	}
	return nil
}

// wholeLog reads a thread to make a copy of, which must not pass for whole if it is not.
func (c *Client) wholeLog(ctx context.Context, id string) (*export.Log, *thread.State, error) {
	log, state, err := c.store.ReadLog(ctx, id)
	if err == nil && state.Partial {
		err = errPartial(id)
	}
	return log, state, err
}

func errPartial(id string) error {
	return thread.Refuse("thread %s is only part of a copy, since its import or fork has not finished; "+
		"repeat that command, or remove the thread with: rondo rm %[1]s", id)
}

// copy appends a copied record to a thread, after the stored content that it
// names in from. Copied holds the hashes of what the thread has already.
func (c *Client) copy(ctx context.Context, from *export.Log, to *thread.Summary, rec schemas.Record, copied map[string]bool) error {
	for i := range rec.Events {
		for _, blob := range rec.Events[i].Blobs() {
			if !blob.Stored() || copied[blob.SHA256] {
				continue
			}
			text, err := from.Fetch(ctx, *blob)
			if err != nil {
				return err
			}
			*blob = schemas.Inline(text)
			if err := c.store.PutApart(ctx, to.ID, blob); err != nil {
				return err
			}
			copied[blob.SHA256] = true
		}
	}
	rec.Copied = true
	_, err := c.store.Write(ctx, to, rec)
	return err
}
