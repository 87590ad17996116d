package moderator_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
	"github.com/rondo/rondo/workflow/workflowtest"
)

type Polish struct {
	workflow.Of[Polish]
	Editor workflow.Role[Polish, struct{}] `role:"editor"`
}

func TestReplayOfAGoWorkflow(t *testing.T) {
	ctx, b, flow := t.Context(), testbus.New(t), workflow.Declare[Polish]("polish")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	endingAt := func(last, panicsAt int) *workflow.Definition {
		def, err := flow.Moderate(func(_ workflow.Signal[Polish], round, _ int) workflow.Next[Polish] {
			switch round {
			case panicsAt:
				panic("a bug")
			case last:
				return flow.End
			}
			return flow.Editor
		})
		check(err)
		return def
	}
	w, c := roleworkers.New(b, roleworkers.Options{}), client.New(b)
	roleworkers.Handle(w, flow.Editor, func(context.Context, []workflow.Message) (r workflow.Result[struct{}], err error) { return r, nil })
	testbus.Run(t, w.Run)

	// The thread meets a bug in round 2, and is resumed on mended code.
	stop := testbus.Run(t, moderator.New(b, moderator.Options{Workflow: endingAt(3, 2)}).Run)
	id, err := c.Start(ctx, client.Named("polish"), "", client.StartOptions{})
	check(err)
	_, err = c.Wait(ctx, id)
	check(err)
	stop()
	testbus.Run(t, moderator.New(b, moderator.Options{Workflow: endingAt(3, -1)}).Run)
	check(c.Resume(ctx, id, client.ResumeOptions{}))
	_, err = c.Wait(ctx, id)
	check(err)
	_, err = c.Start(ctx, client.Named("another"), "", client.StartOptions{})
	check(err)

	path := filepath.Join(t.TempDir(), "polish.jsonl")
	file, err := os.Create(path)
	check(err)
	check(errors.Join(c.Export(ctx, id, file), file.Close()))

	for now, def := range map[string]*workflow.Definition{"": endingAt(3, -1), schemas.END: endingAt(1, -1), "a bug": endingAt(3, 1)} {
		for _, ids := range [][]string{nil, {id}} {
			report, err := moderator.Replay(ctx, b, def, ids...)
			check(err)
			if d := report.Diverged; report.Threads != 1 || (len(d) == 0) != (now == "") ||
				now != "" && (d[0].ID != id || d[0].Round != 1 || d[0].Recorded != "editor" || !strings.HasSuffix(d[0].Now, now)) {
				t.Errorf("want %q now, got %+v", now, report)
			}
		}
		if err := workflowtest.Replay(ctx, def, path); (err == nil) != (now == "") ||
			err != nil && (!errors.Is(err, workflowtest.ErrDiverged) || !strings.Contains(err.Error(), now)) {
			t.Errorf("want %q now from the export, got %v", now, err)
		}
	}

	edges, err := c.Graph(ctx, id)
	check(err)
	if want := []schemas.Edge{{From: schemas.START, To: "editor"}, {From: "editor", To: "editor"}, {From: "editor", To: schemas.END}}; !slices.Equal(edges, want) {
		t.Errorf("the edges taken are %v", edges)
	}
}
