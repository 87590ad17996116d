package workflow_test

import (
	"strings"
	"testing"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

type listFlow struct {
	workflow.Typed[listFlow, fileList, struct{}]
	Reader workflow.Role[listFlow, struct{}] `role:"reader"`
}

type fileList struct {
	Files []string `json:"files"`
}

func TestOnlyLongInputsAreShared(t *testing.T) {
	flow := workflow.Declare[listFlow]("list")
	long := strings.Repeat("x", schemas.MaxInline)
	for name, shared := range map[string]bool{"short": false, "a" + long: true, "b" + long: true} {
		ctx := workflow.WithStep(t.Context(), workflow.Step{Inputs: flow.Args(fileList{[]string{name}})})
		first, _ := flow.InputsFrom(ctx)
		second, err := flow.InputsFrom(ctx)
		if err != nil || second.Files[0] != name || (&first.Files[0] == &second.Files[0]) != shared {
			t.Errorf("%.10s: got %.10q, %v", name, second.Files, err)
		}
	}
}
