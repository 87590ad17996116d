package agent

import (
	"context"

	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/internal/fault"
	"github.com/rondo/rondo/roleworkers/internal/secret"
)

// choices are a role's agents, in the order in which they are tried. Each has a dispatch of
// its own, so its cost, transcript and edits stay apart from the next one's.
type choices []choice

type choice struct {
	spec string
	roleworkers.Handler
}

func (c choices) Handle(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
	last := len(c) - 1
	at := min(max(req.Fallback, 0), last)
	res, err := c[at].Handle(ctx, req)
	res.Agent = secret.Known().Message(c[at].spec)
	if err != nil && at < last && ctx.Err() == nil {
		res.Fallback = fault.Unavailable(err)
	}
	return res, err
}
