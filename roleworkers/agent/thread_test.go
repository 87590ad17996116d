package agent_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	mock "github.com/rondo/rondo/internal/testkit/mockmodel"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/agent"
	"github.com/rondo/rondo/workflow"
	"github.com/rondo/rondo/workflow/local"
)

type judgement struct {
	Approved bool     `json:"approved"`
	Files    []string `json:"files,omitempty"`
}

type review struct {
	workflow.Of[review]
	Judge workflow.Role[review, judgement] `role:"judge"`
}

func TestAGoRoleOutlastsEachOfAProvidersErrors(t *testing.T) {
	server := mock.Start(t, mock.Script(
		mock.Reply{Status: 401}, mock.Reply{NoCredit: true}, mock.Reply{Status: 429},
		mock.Reply{Text: `{"content":"looks good","meta":{"approved":true,"files":null}}`},
	))
	t.Setenv("OPENAI_BASE_URL", server.URL+"/v1")
	t.Setenv("OPENAI_API_KEY", mock.Key)
	flow := workflow.Declare[review]("review")
	def, err := flow.Routes(flow.Start.Then(flow.Judge), flow.Judge.Then(flow.End))
	if err != nil {
		t.Fatal(err)
	}
	engine, err := local.Open(t.Context(), def, func(w *roleworkers.Worker) {
		if err := agent.Handle(w, flow.Judge, "openai:m", agent.Options{Prompt: "Judge it."}); err != nil {
			t.Error(err)
		}
	}, local.Options{Bus: bus.Options{Data: t.TempDir()}})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()

	thread, err := engine.Run(t.Context(), "add a flag", client.StartOptions{})
	for i, want := range []string{"set OPENAI_API_KEY", `"reason":"quota"`, `"result":"looks good"`} {
		if i > 0 {
			thread, err = engine.Resume(t.Context(), thread.ID, client.Limits{})
		}
		if shown, _ := json.Marshal(thread); !strings.Contains(string(shown), want) || strings.Contains(string(shown), mock.Key) {
			t.Fatalf("want %s and no key in %s; the error is %v", want, shown, err)
		}
	}
	if err != nil || thread.Usage.OutputTokens != mock.OutputTokens {
		t.Errorf("usage is %+v, and the error %v", thread.Usage, err)
	}
	if format := server.Requests()[0].Get("response_format.json_schema"); !format.Get("strict").Bool() {
		t.Errorf("a Go type's schema was sent as %s", format)
	}
}
