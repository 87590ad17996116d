package agent_test

import (
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	mock "github.com/rondo/rondo/internal/testkit/mockmodel"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/agent"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
	"github.com/rondo/rondo/workflow/local"
)

// testSession has an agent read the middle of a long message, and then go on with that
// conversation: in the same folder, in another, and where it is gone.
func (a realAgent) testSession(t *testing.T) {
	var log strings.Builder
	for line := range 20_000 {
		fmt.Fprintf(&log, "line-%d.\n", line+1)
	}
	const middle = "line-9000."
	var server *mock.Server
	server = mock.Start(t, func(r mock.Request) mock.Reply {
		path := "here.txt"
		switch n := len(server.Requests()); n {
		case 1:
			path = regexp.MustCompile(`/[\w/.-]+/message-\w+\.txt`).FindString(r.Body)
		case 4:
		default:
			return mock.Reply{Text: fmt.Sprintf("answer-%d", n)}
		}
		return mock.Reply{Text: "I will read it.", Tool: a.read.Tool, Args: fmt.Sprintf(a.read.Args, path)}
	})
	server.Configure(t, a.name)
	opts := agent.Options{Dir: t.TempDir(), Access: agent.Read, Session: true}
	req := roleworkers.Request{Messages: []workflow.Message{chain[0], {Role: "tests", Content: log.String()}}}
	got := a.call(t, opts, req)
	if sent := server.Requests(); got.err != nil || got.Session == "" || sent[0].Says(middle) || !sent[1].Says(middle) {
		t.Fatalf("got %v, with the session %q", got, got.Session)
	}
	var calls []string
	for _, e := range got.entries {
		if e.Type == schemas.EntryModelCall && e.Usage.OutputTokens == mock.OutputTokens && e.Name == a.model && e.StartedAt <= e.Time ||
			e.Type == schemas.EntryToolCall && strings.Contains(e.Text, "message-") || e.Type == schemas.EntryText ||
			e.Type == schemas.EntryToolResult && (strings.Contains(e.Text, middle) || a.name == "gemini") {
			calls = append(calls, string(e.Type))
		}
	}
	if slices.Sort(calls); fmt.Sprint(calls) != "[model_call model_call text text tool_call tool_result]" {
		t.Errorf("the transcript is %.300v", got.entries)
	}

	// next plays another round, and returns what the model was sent.
	next := func(news string) mock.Request {
		t.Helper()
		req.Session = roleworkers.Session{ID: got.Session, Messages: len(req.Messages) + 1}
		req.Messages = append(req.Messages, workflow.Message{Role: "reviewer", Content: got.Content}, workflow.Message{Role: "tests", Content: news})
		earlier, before := got.Content, len(server.Requests())
		got = a.call(t, opts, req)
		sent := server.Requests()[len(server.Requests())-1]
		if replies := len(server.Requests()) - before; got.err != nil || got.Session == "" || got.Usage.OutputTokens != int64(replies*mock.OutputTokens) {
			t.Fatalf("after %q got %v", news, got)
		}
		for _, once := range []string{chain[0].Content, earlier, news} {
			if n := strings.Count(sent.Body, once); n != 1 {
				t.Errorf("%q was sent %d times; got %v", once, n, got)
			}
		}
		return sent
	}
	if !next("ask @someone").Says(middle) {
		t.Errorf("the session did not go on: %v", got)
	}
	opts.Dir = t.TempDir()
	write(t, filepath.Join(opts.Dir, "here.txt"), strings.Repeat("of the new folder\n", 9001))
	if sent := next("in another folder"); !sent.Says(middle) || !sent.Says("folder is now "+opts.Dir) || !sent.Says("of the new folder") {
		t.Errorf("the session did not move: %v", got)
	}
	server.Configure(t, a.name) // A new home.
	if next("on another machine").Says(middle) || !strings.Contains(got.output, "starting afresh") {
		t.Errorf("got %v", got)
	}
}

func (a realAgent) testFallback(t *testing.T) {
	down := httptest.NewServer(nil)
	down.Close()
	(&mock.Server{URL: down.URL}).Configure(t, a.name)
	t.Setenv("OPENAI_BASE_URL", mock.Start(t, mock.Script(mock.Reply{Text: `{"content":"fine","meta":{"approved":true}}`})).URL+"/v1")
	flow := workflow.Declare[review]("review")
	def, err := flow.Routes(flow.Start.Then(flow.Judge), flow.Judge.Then(flow.End))
	if err != nil {
		t.Fatal(err)
	}
	engine, err := local.Open(t.Context(), def, func(w *roleworkers.Worker) {
		if err := agent.Handle(w, flow.Judge, a.name+":"+a.model, agent.Options{Dir: t.TempDir(), Fallback: []string{"openai:spare"}}); err != nil {
			t.Error(err)
		}
	}, local.Options{Bus: bus.Options{Data: t.TempDir()}})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	thread, err := engine.Run(t.Context(), "add a flag", client.StartOptions{})
	if err != nil || thread.Result.Text != "fine" || thread.Steps[0].Agent != "openai:spare" || thread.Steps[0].Attempts != 1 {
		t.Errorf("got %+v and %v", thread, err)
	}
}
