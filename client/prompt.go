package client

import (
	"context"

	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/schemas"
)

// repin gives the steps that are open what a repin has them ask.
func (h *history) repin(ctx context.Context) error {
	h.repinned = true
	for _, st := range h.steps {
		call := h.state.OpenCall(st.Number)
		if call == nil {
			continue
		}
		if st.call = call; st.Prompt != nil {
			if err := h.describe(ctx, call, &st.Step); err != nil {
				return err
			}
		}
	}
	return nil
}

// unrecordedPrompt returns the prompt that the pinned file gives a step's role, if the step
// is of log format 1, which recorded none. After a repin that file is another.
func (h *history) unrecordedPrompt(ctx context.Context, call *schemas.Call) string {
	if h.state.Kind != schemas.KindFile || h.repinned || !call.Prompt.IsZero() || call.Runs != "" || !call.Kind.Dispatched() {
		return ""
	}
	f, err := decide.FileOf(ctx, h.store, h.state)
	if err != nil { // The rest of the step can still be shown.
		return ""
	}
	if pinned, _ := f.Call(call.Role); !pinned.Template {
		return pinned.Prompt.Text
	}
	return ""
}
