package httpapi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

func TestWhatAStepWasAskedAndTheInbox(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	prompt := func(id string, step int) string {
		return *fetch[client.StepDetail](s, "GET", fmt.Sprintf("/api/threads/%s/steps/%d", id, step), nil).Prompt
	}
	mended := must(client.Parse("review.yaml", strings.NewReplacer("coder: {}", "coder: {prompt: Code.}", "**ready**", "mended").Replace(review)))

	// Log format 1 recorded no prompt with a step.
	tx := thread.New(store.NewID()).Begin(s.bus.Now().UnixMilli())
	tx.Create(mended.Pin(), "", schemas.Limits{}, schemas.SharedRoute(schemas.KindFile, mended.Name))
	tx.Inherit(schemas.Call{Role: "coder", Kind: schemas.RoleRemote}, schemas.Blob{}, schemas.Blob{})
	tx.Cancel()
	must(store.New(s.bus).Append(t.Context(), tx))
	if got := prompt(tx.ID, 1); got != "Code." {
		t.Errorf("a step of format 1 has the prompt %q", got)
	}

	id := s.waiting("first")
	must(s.client.Repin(t.Context(), id, mended))
	if done, open := prompt(id, 1), prompt(id, 2); done != "" || open != "Is it mended?" {
		t.Errorf("after a repin the prompts are %q and %q", done, open)
	}

	paused := s.stopped(s.post("", object{"file": review, "limits": object{"maxRounds": 1}}).ID, schemas.Paused).ID
	box := fetch[inbox](s, "GET", "/api/inbox", nil)
	if box.Total != 2 || box.Threads[0].Prompt != "first" || *box.Threads[0].Asks.Prompt != "Is it mended?" || box.Threads[1].ID != paused {
		t.Errorf("the inbox is %+v", box)
	}
}
