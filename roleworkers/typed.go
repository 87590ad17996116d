package roleworkers

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/rondo/rondo/workflow"
)

// Handle has fn play a role of a Go workflow. It is given the whole chain, and
// workflow.StepFrom tells it its thread, step and attempt.
func Handle[W, M any](w *Worker, role workflow.Role[W, M], fn func(context.Context, []workflow.Message) (workflow.Result[M], error)) {
	w.Role(role.Workflow(), role.Name(), HandlerFunc(func(ctx context.Context, req *Request) (Response, error) {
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
