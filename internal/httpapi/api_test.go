package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

func TestAThreadFromStartToFork(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	start := object{"file": review, "prompt": "add a flag", "key": "once", "limits": object{"maxRounds": 2}}
	id := s.post("", start).ID
	if again := s.post("", start).ID; again != id {
		t.Errorf("one key gave %s and %s", id, again)
	}
	s.stopped(id, schemas.Waiting)
	s.post("/"+id+"/answer", `{"content": "not yet", "meta": {"approved": false, "ticket": 12345678901234567890}}`)
	s.stopped(id, schemas.Paused)
	s.post("/"+id+"/resume", object{"limits": object{"maxRounds": 9}})
	s.stopped(id, schemas.Waiting)
	s.post("/"+id+"/cancel", nil)

	path := "/api/threads/" + id
	if now := fetch[client.Thread](s, "GET", "/api/threads/"+strings.ToLower(id[16:]), nil); now.Status != schemas.Cancelled || now.Round != 3 || now.MaxRounds != 9 {
		t.Errorf("now: %+v", now.Summary)
	}
	if then := fetch[client.Thread](s, "GET", path+"?at=1", nil); len(then.Messages) != 2 || then.Messages[1].Content != "add a flag" {
		t.Errorf("at round 1: %+v", then.Messages)
	}
	if m := fetch[workflow.Message](s, "GET", path+"/messages/2", nil); !strings.Contains(string(m.Meta), "12345678901234567890") {
		t.Errorf("message 2 has the meta %s", m.Meta)
	}
	if d := fetch[client.StepDetail](s, "GET", path+"/steps/3", nil); !slices.Equal(d.Decision.Rejected, []string{"meta.approved"}) || len(d.History) != 1 {
		t.Errorf("step 3: %+v", d)
	}
	if edges := fetch[[]schemas.Edge](s, "GET", path+"/graph", nil); len(edges) != 4 || edges[2].Condition != "meta.approved" {
		t.Errorf("graph: %+v", edges)
	}
	var export strings.Builder
	if err := s.client.Export(t.Context(), id, &export); err != nil {
		t.Fatal(err)
	}
	if r := s.send("GET", path+"/export", nil); r.body != export.String() || !strings.Contains(r.header.Get("Content-Disposition"), id+".jsonl") {
		t.Errorf("export: %v %.200s", r.header, r.body)
	}

	fork := s.post("/"+id+"/fork", object{"at": 2, "content": "fine after all", "meta": object{"approved": true}})
	if got := s.stopped(fork.ID, schemas.Completed); got.Parent != id || fork.Command != "" {
		t.Errorf("fork: %+v %+v", fork, got.Summary)
	}
	if result := fetch[string](s, "GET", "/api/threads/"+fork.ID+"/result", nil); result != "fine after all" {
		t.Errorf("result %q", result)
	}
}

func TestAnAnswerThatComesSecondGoesToNoOtherQuestion(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.post("", object{"script": `export const meta = { name: 'two', description: 'Asks' }
return [await ask('First?'), await ask('Second?')]`}).ID
	seen := s.stopped(id, schemas.Waiting)
	s.post("/"+id+"/answer", object{"content": "one"})
	s.stopped(id, schemas.Waiting)
	if r := s.send("POST", "/api/threads/"+id+"/answer", object{"step": 1, "content": "again"}); r.status != 400 {
		t.Errorf("a retry that names its step: %d %s", r.status, r.body)
	}
	// A request with no step that read the thread before the first answer was recorded.
	if _, err := (&server{client: s.client}).runner().Answer(t.Context(), seen, client.Answer{Content: "late"}); !errors.Is(err, client.ErrRefused) {
		t.Errorf("an answer with no step: %v", err)
	}
	s.post("/"+id+"/answer", object{"content": "two"})
	if got := s.stopped(id, schemas.Completed).Result.Text; got != `["one","two"]` {
		t.Errorf("the script was given %s", got)
	}
}

func TestScriptsAndServices(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.post("", object{"script": fanOut, "args": 2}).ID
	s.stopped(id, schemas.Waiting)
	s.post("/"+id+"/steps/3/cancel", nil)
	s.stopped(id, schemas.Completed)
	if result := fetch[json.RawMessage](s, "GET", "/api/threads/"+id+"/result", nil); string(result) != `{"count":2,"answer":null}` {
		t.Errorf("result %s", result)
	}
	testenv.Until(t, "the roll call", func() bool {
		services := fetch[client.Services](s, "GET", "/api/services", nil)
		return len(services.Moderators) == 1 && len(services.Queues) == 2
	})
}

func TestAPostedScriptReadsNoFileOfTheServer(t *testing.T) {
	t.Parallel()
	const meta = "export const meta = { name: 'n', description: 'd' }\n"
	s, path := newSite(t), filepath.Join(t.TempDir(), "private.js")
	if err := os.WriteFile(path, []byte(meta+"return 'secret'"), 0o600); err != nil {
		t.Fatal(err)
	}
	id := s.post("", object{"script": meta + fmt.Sprintf("return workflow({ scriptPath: %q })", path), "dialect": "pi"}).ID
	s.stopped(id, schemas.Failed)
	for _, id := range []string{id, s.post("/"+id+"/fork", object{}).ID} {
		thread, log := s.stopped(id, schemas.Failed), string(must(json.Marshal(must(s.client.Records(t.Context(), id)))))
		if !strings.Contains(thread.Error, "only saved workflows") || strings.Contains(log, "secret") || !strings.Contains(log, `"dialect":"pi"`) {
			t.Errorf("%s\n%s", thread.Error, log)
		}
	}
}

func TestListIsFilteredAndPaged(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var ids []string
	for range 4 {
		ids = slices.Insert(ids, 0, s.post("", object{"workflow": "compiled"}).ID)
	}
	waiting := s.waiting("")
	var got []string
	pages := 0
	for next := ""; pages == 0 || next != ""; pages++ {
		page := fetch[listing](s, "GET", "/api/threads?workflow=compiled&limit=2&before="+next, nil)
		for _, thread := range page.Threads {
			got = append(got, thread.ID)
		}
		next = page.Next
	}
	if !slices.Equal(got, ids) || pages != 2 {
		t.Errorf("%d pages gave %v, want %v", pages, got, ids)
	}
	if page := fetch[listing](s, "GET", "/api/threads?status=waiting", nil); len(page.Threads) != 1 || page.Threads[0].ID != waiting {
		t.Errorf("waiting: %+v", page)
	}
}

// private leaves a review waiting as "rondo run" does when it has no terminal.
func (s *site) private() string {
	s.t.Helper()
	host := runner.NewHost(s.bus, nil, 1)
	defer host.Close()
	host.Worker.Role("review", "coder", roleworkers.HandlerFunc(s.code))
	if err := host.Open(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
	run := must(runner.Runner{Client: s.client, Host: host}.Start(s.t.Context(), must(client.Parse("review.yaml", review)), "mine", client.StartOptions{}))
	return must(run.Follow(s.t.Context(), nil)).ID
}

func TestAThreadOfOneProcessIsNeverHandedToTheServices(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.private()
	answered := s.post("/"+id+"/answer", object{"meta": object{"approved": false}})
	if r := s.send("POST", "/api/threads/"+id+"/resume", nil); r.status != 409 || !strings.Contains(r.body, "rondo resume "+id) {
		t.Errorf("resume: %d %s", r.status, r.body)
	}
	for _, o := range []outcome{answered, s.post("/"+id+"/fork", nil)} {
		got := fetch[update](s, "GET", "/api/threads/"+o.ID+"?brief=true", nil)
		if o.Command != "rondo resume "+o.ID || got.Reason != schemas.ReasonInterrupted || !got.Private || got.Round != 2 {
			t.Errorf("%+v: %+v", o, got.Summary)
		}
	}
}

func TestBadRequestsSayWhatIsWrongAndChangeNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.waiting("")
	thread, missing := "/api/threads/"+id, "/api/threads/01ARZ3NDEKTSV4RRFFQ69G5FAV"
	before := s.send("GET", "/api/threads", nil).body
	for _, c := range []struct {
		method, path string
		body         any
		status       int
		says         string
	}{
		{"GET", "/api/nothing", nil, 404, "http-api.md"},
		{"DELETE", "/api/threads", nil, 405, "GET or POST"},
		{"GET", thread + "/cancel", nil, 405, "takes POST"},
		{"GET", "/api/threads?status=asleep", nil, 400, "no status"},
		{"GET", "/api/threads?limit=0", nil, 400, "1 to 1000"},
		{"GET", "/api/threads?before=>", nil, 404, "thread"},
		{"GET", "/api/events?status=asleep", nil, 400, "no status"},
		{"GET", "/api/threads/*", nil, 404, "thread"},
		{"GET", missing, nil, 404, "01ARZ3"},
		{"GET", missing + "/events", nil, 404, "01ARZ3"},
		{"GET", missing + "/export", nil, 404, "01ARZ3"},
		{"POST", missing + "/fork", nil, 404, "01ARZ3"},
		{"GET", thread + "?at=9", nil, 400, "0 to 1"},
		{"GET", thread + "?at=-1", nil, 400, "whole number"},
		{"GET", thread + "/messages/2", nil, 400, "0 to 1"},
		{"GET", thread + "/steps/0", nil, 400, "no step 0"},
		{"GET", thread + "/result", nil, 409, "waiting"},
		{"GET", thread + "/events?until=dawn", nil, 400, "stopped"},
		{"POST", "/api/threads", nil, 400, "give one of"},
		{"POST", "/api/threads", `{"workflow": "a"`, 400, "unexpected EOF"},
		{"POST", "/api/threads", `{"workflow": "a"} {}`, 400, "more follows"},
		{"POST", "/api/threads", `[]`, 400, "JSON object"},
		{"POST", "/api/threads", `{"workflow": "a", "promt": ""}`, 400, "promt"},
		{"POST", "/api/threads", `{"workflow": "a", "limits": {"maxRounds": "9"}}`, 400, "limits.maxRounds"},
		{"POST", "/api/threads", `{"workflow": "a", "limits": {"maxRounds": -1}}`, 400, "above zero"},
		{"POST", "/api/threads", `{"workflow": "a", "args": 1}`, 400, "must be a JSON object"},
		{"POST", "/api/threads", object{"workflow": "review.yaml"}, 400, "reads no file"},
		{"POST", "/api/threads", object{"file": "review.yaml"}, 400, "text of a workflow file"},
		{"POST", "/api/threads", object{"file": review, "workflow": "a"}, 400, "give one of"},
		{"POST", "/api/threads", object{"file": review, "script": fanOut}, 400, "not both"},
		{"POST", "/api/threads", object{"script": fanOut + "Date.now()"}, 400, "workflow.js:7"},
		{"POST", "/api/threads", `{"args":` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + `,"script":` + string(must(json.Marshal(fanOut))) + "}", 400, "200 levels"},
		{"POST", thread + "/answer", object{"meta": object{"approved": "yes"}}, 400, "goes on waiting"},
		{"POST", thread + "/cancel", object{"step": 2}, 400, "step"},
		{"POST", thread + "/steps/2/cancel", nil, 400, "not a script"},
		{"POST", thread + "/fork", object{"at": 5}, 400, "no round 5"},
	} {
		r := s.send(c.method, c.path, c.body)
		var got errorBody
		if json.Unmarshal([]byte(r.body), &got) != nil || r.status != c.status || !strings.Contains(got.Error, c.says) {
			t.Errorf("%s %s %.60v: %d %s, want %d and %q", c.method, c.path, c.body, r.status, r.body, c.status, c.says)
		}
	}
	if after := s.send("GET", "/api/threads", nil).body; after != before {
		t.Errorf("the threads were\n%s\nand are\n%s", before, after)
	}
}
