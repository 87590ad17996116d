package roleworkers

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/rondo/rondo/workflow"
)

// Handle has fn play a role of a Go workflow. It is given what the role sees of the chain,
// and workflow.StepFrom tells it its thread, step and attempt.
func Handle[W, M any](w *Worker, role workflow.Role[W, M], fn func(context.Context, []workflow.Message) (workflow.Result[M], error)) {
	Play(w, role, HandlerFunc(func(ctx context.Context, req *Request) (Response, error) {
		result, err := fn(ctx, req.Messages)
		resp := Response{Content: result.Content, Usage: result.Usage}
		if err != nil {
			return resp, err
		}
		if resp.Meta, err = json.Marshal(&result.Meta); err != nil {
			return resp, fmt.Errorf("its meta cannot be written as JSON: %w", err)
		}
		return resp, nil
	}))
}

// Play has any Handler play a role of a Go workflow, in the pool that the role names, if any.
func Play[W, M any](w *Worker, role workflow.Role[W, M], h Handler) {
	if role.Pool() != "" {
		h = InPool(h, slices.Repeat([]string{role.Pool()}, max(len(PoolsOf(h)), 1))...)
	}
	w.Role(role.Workflow(), role.Name(), h)
}
