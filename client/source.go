package client

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/internal/textfile"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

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

// pinnedPath returns where this machine has a thread's pinned file, or "". The thread
// may have been started from text, or on another machine.
func pinnedPath(start *schemas.Start) string {
	path := start.Source.Path
	if !filepath.IsAbs(path) {
		path = filepath.Join(start.Cwd, path)
	}
	if !disk.IsFile(path) {
		return ""
	}
	pinned := func(text string) bool { return schemas.Inline(text).Hash() == start.Source.Text.Hash() }
	if found, err := textfile.Read(path, schemas.MaxSource); err == nil && pinned(found) {
		return path
	}
	if w, err := Load(path); err == nil && pinned(w.Source) { // It was pinned without its secrets.
		return path
	}
	return ""
}
