package httpapi

import (
	"net/http"
	"strings"
	"testing"

	"github.com/rondo/rondo/schemas"
)

func TestAPostedFileTakesInputsAndNamesNoPath(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const double = "{name: double, inputs: {n: integer}, roles: {}, routes: {START: END}, output: {n: inputs.n * 2}}"
	id := s.post("", object{"file": double, "args": object{"n": 21}}).ID
	if output := s.stopped(id, schemas.Completed).Output; string(output) != `{"n":42}` {
		t.Errorf("the output is %s", output)
	}
	for want, body := range map[string]object{
		"needs the input":       {"file": double},
		"does not fit its type": {"file": double, "args": object{"n": "21"}},
		"only saved":            {"file": "{name: w, roles: {a: {workflow: ./child.yaml}}, routes: {START: a, a: END}}"},
	} {
		if r := s.send("POST", "/api/threads", body); r.status/100 != http.StatusBadRequest/100 || !strings.Contains(r.body, want) {
			t.Errorf("got %d %s, want %s", r.status, r.body, want)
		}
	}
}
