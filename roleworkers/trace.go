package roleworkers

import (
	"context"

	"github.com/rondo/rondo/internal/tracing"
	"github.com/rondo/rondo/schemas"
)

// trace returns the role's context, under its attempt's span. Until ended is called, the calls
// of models and tools that the role records become spans.
func (j *job) trace(req *Request) (ctx context.Context, ended func()) {
	ctx, req.Traceparent = tracing.Within(j.ctx, j.signal.Traceparent)
	calls := j.w.bus.Tracer().Calls(ctx, j.id.thread, j.w.bus.Now())
	if record := req.Record; calls != nil {
		req.Record = func(e schemas.Entry) {
			record(e)
			calls.Add(e)
		}
	}
	return ctx, calls.Close
}
