package client

import (
	"context"
	"slices"

	routes "github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/decide/replay/stored"
	"github.com/rondo/rondo/schemas"
)

// Graph returns the routes of a thread's workflow: those of its pinned file, or
// those that its Go workflow declared. A moderator function declares none, so it
// gives the edges that the thread has taken. A script has none.
func (c *Client) Graph(ctx context.Context, id string) ([]schemas.Edge, error) {
	log, state, err := stored.Read(ctx, c.store, id)
	if err != nil {
		return nil, err
	}
	if state.Kind == schemas.KindFile {
		source, err := log.Fetch(ctx, state.Start.Source.Text)
		if err != nil {
			return nil, err
		}
		if file, err := routes.Parse(state.Start.Source.Path, source); err == nil {
			return file.Graph(), nil
		}
	}
	edges, from := []schemas.Edge{}, schemas.START
	for e := range log.Events {
		if e.Message != nil {
			from = e.Message.Role
		}
		if e.Type != schemas.Decided {
			continue
		}
		d := e.Decision
		edges = append(edges, d.Graph...)
		// New code may take a route that was not declared when the thread began.
		if !slices.ContainsFunc(edges, func(e schemas.Edge) bool { return e.From == from && e.To == d.To && e.Fail == d.Fail }) {
			edges = append(edges, schemas.Edge{From: from, To: d.To, Fail: d.Fail, Condition: d.Condition})
		}
	}
	return distinct(edges), nil
}

// distinct drops repeats: a thread that is resumed in round 0 records its routes again.
func distinct(edges []schemas.Edge) []schemas.Edge {
	seen := map[schemas.Edge]bool{}
	return slices.DeleteFunc(edges, func(e schemas.Edge) bool {
		defer func() { seen[e] = true }()
		return seen[e]
	})
}
