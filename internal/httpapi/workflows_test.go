package httpapi

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
)

func TestARegisteredWorkflowIsStartedAndCalledByItsName(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	w := must(client.Parse("w.yaml", `{name: double, inputs: {n: integer}, roles: {}, routes: {START: END}, output: {n: 2 * inputs.n},
  triggers: [{webhook: github, secret: hush-hush, with: {n: body.n}}], notify: [{when: failed, url: "http://127.0.0.1:1/hush-hush"}]}`))
	must(s.client.Register(t.Context(), w, client.RegisterOptions{}))
	if r := s.send("GET", "/api/workflows", nil); !strings.Contains(r.body, `"path":"/hooks/double"`) || strings.Contains(r.body, "hush") {
		t.Errorf("the list is %s", r.body)
	}
	if missing, wrong := s.send("GET", "/api/workflows/triple", nil), s.send("POST", "/api/threads", object{"workflow": "double"}); missing.status != 404 || wrong.status != 400 {
		t.Errorf("an unknown name gets %d, and a start without its input %d", missing.status, wrong.status)
	}
	for _, body := range []object{
		{"workflow": "double", "args": object{"n": 21}},
		{"file": "{name: caller, roles: {a: {workflow: double, with: {n: 21}}}, routes: {START: a, a: END}, output: {n: last.a.n}}"},
	} {
		var started outcome
		if r := s.send("POST", "/api/threads", body); json.Unmarshal([]byte(r.body), &started) != nil || r.status != 201 {
			t.Fatalf("%v: %d %s", body, r.status, r.body)
		}
		if thread := must(s.client.Wait(t.Context(), started.ID)); string(thread.Output) != `{"n":42}` || thread.By != "web" {
			t.Errorf("%v gives %s, by %q", body, thread.Output, thread.By)
		}
	}
}
