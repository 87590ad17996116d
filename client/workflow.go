package client

import (
	"context"

	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/schemas"
)

// A Workflow is something to start: a workflow file, a script, or the name of a Go
// workflow that a moderator hosts. Get one from Load, Parse or Named.
type Workflow = decide.Workflow

// Named returns the Go workflow of that name.
func Named(name string) Workflow { return decide.Named(name) }

// Load reads and checks a workflow file (.yaml, .yml, .json) or a script (.js,
// .mjs). Any other ref is the name of one that is saved in the nearest
// .rondo/workflows, .claude/workflows or .pi/workflows folder. If there is no
// such thing, the error wraps fs.ErrNotExist.
func Load(ref string) (Workflow, error) { return decide.Load(ref) }

// Parse checks the text of a workflow file or a script. It reads no file: path
// gives the kind by its extension, and is the name that errors show.
func Parse(path, source string) (Workflow, error) { return decide.Parse(path, source) }

// KindOf returns the kind of workflow that a file's name stands for, and
// schemas.KindGo if it stands for none.
func KindOf(path string) schemas.Kind { return decide.KindOf(path) }

// Graph returns the routes of a thread's workflow: those of its pinned file, or
// those that its Go workflow declared. A moderator function declares none, so it
// gives the edges that the thread has taken. A script's thread is refused.
func (c *Client) Graph(ctx context.Context, id string) ([]schemas.Edge, error) {
	log, state, err := c.store.ReadLog(ctx, id)
	if err != nil {
		return nil, err
	}
	deciders := decide.New(c.store, nil)
	defer deciders.Close()
	return deciders.Graph(ctx, log, state)
}
