package model_test

import (
	"strings"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	mock "github.com/rondo/rondo/internal/testkit/mockmodel"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
	"github.com/rondo/rondo/workflow/local"
)

type approval struct {
	OK bool `json:"ok"`
}

type review struct {
	workflow.Of[review]
	Judge workflow.Role[review, approval] `role:"judge"`
}

func TestAThreadPaysOnceAndCountsAllThatItSpent(t *testing.T) {
	server := mock.Start(t, mock.Script(mock.Reply{Text: "the first answer"}, mock.Reply{NoCredit: true}, mock.Reply{Text: `{"content":"fine","meta":{"ok":true}}`}))
	flow := workflow.Declare[review]("review")
	def, err := flow.Routes(flow.Start.Then(flow.Judge), flow.Judge.Then(flow.End))
	if err != nil {
		t.Fatal(err)
	}
	engine, err := local.Open(t.Context(), def, func(w *roleworkers.Worker) { w.Role("review", "judge", role(t, "openai", server.URL)) },
		local.Options{Bus: bus.Options{Data: t.TempDir()}})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()

	t.Setenv("RONDO_PRICES", "")
	thread, _ := engine.Run(t.Context(), "add a flag", client.StartOptions{Limits: client.Limits{MaxCost: 1000}})
	if thread.Status != schemas.Paused || len(server.Requests()) != 2 {
		t.Fatalf("after %d requests got %+v", len(server.Requests()), thread.Summary)
	}
	thread, _ = engine.Resume(t.Context(), thread.ID, client.Limits{})
	if thread.Reason != schemas.ReasonBudget || !strings.Contains(thread.Error, "RONDO_PRICES='m=") || len(server.Requests()) != 2 {
		t.Fatalf("with no price, after %d requests got %+v", len(server.Requests()), thread.Summary)
	}
	t.Setenv("RONDO_PRICES", "m=0/1000000")
	thread, err = engine.Resume(t.Context(), thread.ID, client.Limits{})
	want := once.Plus(once)
	want.CostUSD = 2 * mock.OutputTokens
	if requests := server.Requests(); err != nil || thread.Usage != want || len(thread.Logs) > 0 || len(requests) != 3 || !requests[2].Says("the first answer") {
		t.Errorf("with a price, after %d requests got %+v, logs %q, %v", len(requests), thread.Summary, thread.Logs, err)
	}
}
