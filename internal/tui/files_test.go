package tui

import (
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

func TestChangedFiles(t *testing.T) {
	var out strings.Builder
	rounds, script := review(3), audit(5)
	rounds.Workspace, rounds.Steps[0].Changes = true, &client.Changes{Count: 250, Paths: []string{"a.go", "new\nline", "\x1b[2Jc.go", "d.go"}}
	rounds.Steps[1].Changes = &client.Changes{}
	out.WriteString(drawn(rounds, 120, 22))
	rounds.Status, rounds.Steps = schemas.Completed, rounds.Steps[:2]
	Thread(&out, rounds)

	for i := range 4 {
		script.Steps[i].Status, script.Steps[i].Changes = client.StepDone, &client.Changes{Count: 1, Paths: []string{"notes"}}
	}
	script.Steps[1].Branch = "rondo-ID-2"
	script.Steps[2].Status, script.Steps[2].Error, script.Steps[2].Changes.Discarded = client.StepFailed, "it conflicts", true
	script.Steps[3].Status, script.Steps[3].Merging = client.StepQueued, true
	out.WriteString(drawn(script, 120, 22))
	script.Status = schemas.Cancelled
	Follow(&out, FollowOptions{}).Close(script)
	golden(t, "files", out.String())
}
