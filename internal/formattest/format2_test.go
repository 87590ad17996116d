package formattest

import (
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/schemas"
)

// lookAtFormat2 reads the stored content that facts leave out, and checks that the fixture
// holds what format 2 added.
func (f *fixture) lookAtFormat2(t *testing.T, c *client.Client) {
	edit := must(c.Get(t.Context(), f.threads["edit-waiting"].ID))(t)
	if len(edit.Notes) != 1 || edit.Notes[0].Text != note || edit.Notes[0].By != author {
		t.Errorf("the notes are %+v", edit.Notes)
	}
	entries := must(c.Transcript(t.Context(), edit.ID, 1, ""))(t).Entries
	if len(entries) < len(transcript) ||
		!slices.EqualFunc(entries[:len(transcript)], transcript, func(got client.TranscriptEntry, want schemas.Entry) bool { return got.Entry == want }) {
		t.Errorf("the transcript is %+v", entries)
	}
	checkDiff(t, c, edit.ID, " first\n+coder\n")

	ship := must(c.Get(t.Context(), f.threads["ship-waiting"].ID))(t)
	if got := factsOf(ship); got.Inputs != shipInputs || !slices.Equal(got.Caught, []string{"preview failed"}) || !ship.Steps[len(ship.Steps)-1].AwaitsEvent() {
		t.Errorf("ship-waiting shows %+v", got)
	}
}

// lookAtTheEndsOfFormat2 checks that later steps built on what the fixture stored.
func (f *fixture) lookAtTheEndsOfFormat2(t *testing.T, c *client.Client) {
	for _, name := range []string{"edit-completed", "edit-waiting"} {
		checkDiff(t, c, f.threads[name].ID, " first\n+coder\n+polish\n")
	}
	for _, name := range []string{"ship-completed", "ship-waiting", "ship-running"} {
		checkShipped(t, must(c.Get(t.Context(), f.threads[name].ID))(t), `{"built":[{"area":"api"},{"area":"web"}],"green":true}`)
	}
}

func checkDiff(t *testing.T, c *client.Client, id, end string) {
	t.Helper()
	testenv.Need(t, "git")
	var diff strings.Builder
	check(t, c.Changes(t.Context(), id, client.Work{Folder: t.TempDir()}, false, &diff))
	if !strings.HasSuffix(diff.String(), end) {
		t.Errorf("the changes of %s are\n%s\nwant them to end with\n%s", id, &diff, end)
	}
}

func checkShipped(t *testing.T, got *client.Thread, output string) {
	t.Helper()
	if last := got.Steps[len(got.Steps)-1]; got.Status != schemas.Completed || string(got.Output) != output || !last.Finally || last.Status != client.StepDone {
		t.Errorf("want the output %s and a finally step that is done, got %+v", output, factsOf(got))
	}
}

// useRegistry reads each kind of entry, and runs the registered workflow with its child.
// It needs the services of goOn.
func useRegistry(t *testing.T, c *client.Client) {
	ctx := t.Context()
	if all := must(c.Workflows(ctx))(t); len(all) != 1 || all[0].By != author || len(all[0].Versions) != 1 || len(all[0].Triggers) != 1 ||
		all[0].Triggers[0].Cron != "0 7 * * 1-5" || all[0].Triggers[0].Timezone != "Europe/Berlin" || all[0].Triggers[0].Next < all[0].RegisteredAt {
		t.Errorf("the registered workflows are %+v", all)
	}
	if all := must(c.Tokens(ctx))(t); len(all) != 1 || all[0].Name != "ci" || all[0].Can != client.CanAnswer || all[0].By != author {
		t.Errorf("the tokens are %+v", all)
	}
	if all := must(c.Pools(ctx))(t); !slices.ContainsFunc(all, func(p client.Pool) bool { return p.Name == "models" && p.Limit == 3 && p.By == author }) {
		t.Errorf("the pools are %+v", all)
	}
	ship, limits, err := c.Registered(ctx, "ship", client.Limits{})
	if check(t, err); limits.MaxCost != 50 {
		t.Errorf("the registered limits are %+v", limits)
	}
	id := must(c.Start(ctx, ship, "ship it", client.StartOptions{Limits: limits}))(t)
	checkShipped(t, finish(t, c, id), `{"built":[{"area":"docs"}],"green":true}`)
}
